"""Scenes with flicker, packet loss, point sources, unequal thresholds and fast motion."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from evsnn_core import Events
from evsnn_core.arrays import Bytes, Floats, Integers
from quality.clips import FRAME_PERIOD_US, Clip, simulate_clip
from quality.metrics import (
    AFTER_WARM_UP,
    Case,
    compute_correlation,
    compute_pearson,
    compute_ssim,
)
from quality.rendering import HEIGHT, WIDTH, Variant, blend, create_orbit, draw_disc

_DISC_RADIUS = 14
_LED_RATES_HZ = 1.9, 3.1, 4.7
_SLOWDOWN = 8


def create_flicker(
    variant: Variant, photograph: int, seed: int, hz: float, amplitude: float, *, stops: bool
) -> Case:
    """Mains lighting. If the camera stops, scoring starts 0.5 s after that."""
    speed = variant.vary_speed(60 if stops else 80)
    render = create_orbit(variant.load_photograph(photograph), speed, 0.8 if stops else np.inf)
    duration_s = 2 if stops else 1
    create_control = partial(
        simulate_clip, render, duration_s, variant.vary_seed(seed), step_us=500
    )
    create_clip = partial(
        create_control, log_illumination=lambda t_s: amplitude * np.sin(2 * np.pi * hz * t_s)
    )
    selection = np.s_[40:] if stops else AFTER_WARM_UP
    return Case(create_clip, partial(compute_correlation, selection=selection), create_control)


def create_packet_loss(variant: Variant) -> Case:
    """15% of the time is lost, in gaps of 10 to 60 ms. Frames inside a gap are not scored."""
    seed = variant.vary_seed(4)
    render = create_orbit(variant.load_photograph(8), variant.vary_speed(80))
    create_control = partial(simulate_clip, render, 2.1, seed)
    rng = np.random.default_rng(seed)
    gaps_us = rng.permutation(np.linspace(10_000, 60_000, 9))
    starts_us = np.arange(9) * 230_000 + rng.uniform(30_000, 170_000, 9)
    edges_us = np.column_stack([starts_us, starts_us + gaps_us]).ravel()

    def is_delivered(times_us: Integers) -> np.ndarray:
        return np.asarray(np.searchsorted(edges_us, times_us) % 2 == 0)

    def create_clip() -> Clip:
        clip = create_control()
        return clip._replace(events=clip.events[is_delivered(clip.events.t_ns // 1000)])

    def compute_metric(frames: Bytes, truth: Bytes) -> float:
        indices = np.arange(len(frames))[AFTER_WARM_UP]
        return compute_ssim(frames, truth, indices[is_delivered((indices + 1) * FRAME_PERIOD_US)])

    return Case(create_clip, compute_metric, create_control)


def create_leds(variant: Variant, seed: int, side: int) -> Case:
    """LEDs blink in front of a static camera. The metric is the worst correlation over time."""
    seed = variant.vary_seed(seed)
    room = create_orbit(variant.load_photograph(11) * 0.3, 0)(0)
    rng = np.random.default_rng(seed)
    count = len(_LED_RATES_HZ)
    columns = np.linspace(20, WIDTH - 30, count).astype(int) + rng.integers(10, size=count)
    rows = rng.integers(10, HEIGHT - 10, count)
    leds = [np.s_[..., y : y + side, x : x + side] for x, y in zip(columns, rows, strict=True)]
    rates_hz = list(map(variant.vary_speed, _LED_RATES_HZ))

    def render(t_s: float) -> Floats:
        image = room.copy()
        for led, hz in zip(leds, rates_hz, strict=True):
            if t_s * hz % 1 > 0.5:
                image[led] = 250
        return image

    def compute_metric(frames: Bytes, truth: Bytes) -> float:
        return min(
            compute_pearson(*(one[AFTER_WARM_UP][led].mean((1, 2)) for one in (frames, truth)))
            for led in leds
        )

    return Case(partial(simulate_clip, render, 2, seed), compute_metric)


def create_stars(variant: Variant) -> Case:
    """A sparse, moving field of points that are 1 or 2 pixels wide."""
    seed = variant.vary_seed(7)
    sky = np.full((256, 256), 5, np.float32)
    stars = np.random.default_rng(seed).integers((0, 0, 1, 80), (255, 255, 3, 256), (40, 4))
    for y, x, side, gray in stars:
        sky[y : y + side, x : x + side] = gray
    render = create_orbit(sky, variant.vary_speed(40))
    return Case(partial(simulate_clip, render, 2, seed), compute_correlation)


def _draw_crossing_disc(t_s: float, speed: float, start_s: float) -> Floats:
    return draw_disc(speed * (t_s - start_s) - _DISC_RADIUS, HEIGHT / 2, _DISC_RADIUS - 0.5)


def create_trail(variant: Variant) -> Case:
    """A fast disc crosses a plain wall, with unequal thresholds.

    The metric is the residual along its path divided by its contrast, so lower is better.
    """
    wall_gray = 150
    disc_gray = 35
    speed = variant.vary_speed(420)

    def render(t_s: float) -> Floats:
        return blend(wall_gray, disc_gray, _draw_crossing_disc(t_s, speed, 0.1))

    def compute_metric(frames: Bytes, truth: Bytes) -> float:
        is_covered = truth < (wall_gray + disc_gray) / 2
        ratios = []
        for index in range(len(frames) * 2 // 3, len(frames)):
            darkening = np.median(frames[index][~is_covered.any(0)]) - frames[index]
            is_trail = is_covered[:index].any(0) & ~is_covered[index - 1 : index + 1].any(0)
            contrast = max(darkening[is_covered[index]].mean(), 1e-9)
            ratios.append(abs(darkening[is_trail]).mean() / contrast)
        return min(float(np.mean(ratios)), 1.0)

    duration_s = 0.1 + WIDTH / speed
    seed = variant.vary_seed(8)
    create_clip = partial(simulate_clip, render, duration_s, seed, thresholds=(0.19, 0.25))
    return Case(create_clip, compute_metric)


def create_occlusion(variant: Variant) -> Case:
    """The camera stops and a disc crosses. The last three frames are scored, after it has left."""
    render_background = create_orbit(variant.load_photograph(21), variant.vary_speed(80), 0.8)
    speed = variant.vary_speed(50)
    duration_s = 1.2 + (WIDTH + 2 * _DISC_RADIUS) / speed
    seed = variant.vary_seed(9)

    def render(t_s: float) -> Floats:
        return blend(render_background(t_s), 30, _draw_crossing_disc(t_s, speed, 0.9))

    return Case(
        partial(simulate_clip, render, duration_s, seed),
        partial(compute_ssim, selection=np.s_[-3:]),
        partial(simulate_clip, render_background, duration_s, seed),
    )


def create_fast_pan(variant: Variant) -> Case:
    """A pan at 1000 pixels a second. The control is the same events, eight times slower."""
    render = create_orbit(variant.load_photograph(23), variant.vary_speed(1000))
    create_clip = partial(simulate_clip, render, 0.8, variant.vary_seed(10), step_us=250)

    def create_control() -> Clip:
        events, frames, frame_times_ns = create_clip()
        slow_events = Events(events.t_ns * _SLOWDOWN, *events.arrays[1:])
        return Clip(slow_events, frames, frame_times_ns * _SLOWDOWN)

    return Case(create_clip, compute_ssim, create_control)


ARTIFACTS: dict[str, Callable[[Variant], Case]] = {
    "flicker-stop": partial(
        create_flicker, photograph=13, seed=1, hz=120, amplitude=0.15, stops=True
    ),
    "flicker-0.25": partial(
        create_flicker, photograph=1, seed=2, hz=120, amplitude=0.25, stops=False
    ),
    "flicker-0.4": partial(
        create_flicker, photograph=5, seed=3, hz=100, amplitude=0.4, stops=False
    ),
    "packet-loss": create_packet_loss,
    "led-1x1": partial(create_leds, seed=5, side=1),
    "led-2x2": partial(create_leds, seed=6, side=2),
    "stars": create_stars,
    "trail": create_trail,
    "occlusion": create_occlusion,
    "fast-pan": create_fast_pan,
}
