"""The event pixel: it fires each time log brightness moves a threshold from its reference."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from evsnn_core.arrays import Array
from evsnn_core.simulate.backend import log_uniform


class Sensor(NamedTuple):
    """How one camera's pixels behave. Arrays are [H, W] or [1, 1], or a batch of those."""

    on_threshold: Array
    off_threshold: Array
    on_noise_hz: Array
    off_noise_hz: Array
    noise_in_dark: Array
    """How much more noise dark pixels have than bright ones; negative for less."""
    noise_moves_reference: Array
    """1 for shot noise, which the pixel later undoes; 0 for leak and readout noise."""
    threshold_jitter: Array
    """The share by which a threshold varies from one time step to the next."""
    refractory_s: Array
    """How long a pixel is blind after an event."""
    lag_s: Array
    """The time constant with which the photoreceptor follows the light."""
    lag_in_dark: Array
    """How much slower dark pixels are than bright ones."""

    @classmethod
    def of(
        cls,
        rng: np.random.Generator,
        height: int,
        width: int,
        *,
        threshold: float = 0.25,
        on_off_ratio: float = 1.0,
        mismatch: float = 0.05,
        noise_hz: float = 0.2,
        noise_on_share: float = 0.5,
        hot_share: float = 1e-4,
        noise_in_dark: float = 0.0,
        noise_moves_reference: float = 0.0,
        threshold_jitter: float = 0.05,
        refractory_s: float = 1e-4,
        lag_s: float = 1e-4,
        lag_in_dark: float = 0.0,
    ) -> Sensor:
        """A sensor with these averages. The defaults are a good camera in daylight."""
        gains = np.exp(rng.normal(0, mismatch * np.sqrt(0.5), (3, height, width)))
        noise = noise_hz * np.exp(rng.normal(-0.18, 0.6, (2, height, width)))
        noise *= np.reshape([noise_on_share, 1 - noise_on_share], (2, 1, 1))
        is_hot = rng.random(noise.shape) < hot_share / 2
        noise[is_hot] = np.exp(rng.uniform(np.log(10), np.log(300), is_hot.sum()))
        shared_gain, on_gain, off_gain = gains
        on_noise_hz, off_noise_hz = noise
        balanced = cls(
            on_threshold=threshold * shared_gain * on_gain,
            off_threshold=threshold * shared_gain * off_gain,
            on_noise_hz=on_noise_hz,
            off_noise_hz=off_noise_hz,
            noise_in_dark=np.full((1, 1), noise_in_dark, float),
            noise_moves_reference=np.full((1, 1), noise_moves_reference, float),
            threshold_jitter=np.full((1, 1), threshold_jitter, float),
            refractory_s=np.full((1, 1), refractory_s, float),
            lag_s=np.full((1, 1), lag_s, float),
            lag_in_dark=np.full((1, 1), lag_in_dark, float),
        )
        return balanced.unbalanced(on_off_ratio)

    @classmethod
    def random(cls, rng: np.random.Generator, height: int, width: int) -> Sensor:
        """Anything from an ideal camera to a badly tuned one in dim light."""
        return cls.of(
            rng,
            height,
            width,
            threshold=log_uniform(rng, 0.09, 0.55),
            on_off_ratio=float(np.exp(np.clip(rng.normal(0, 0.16), -0.45, 0.45))),
            mismatch=log_uniform(rng, 0.02, 0.2),
            noise_hz=log_uniform(rng, 0.03, 1) if rng.random() < 0.6 else log_uniform(rng, 1, 9),
            noise_on_share=rng.uniform(0.1, 0.9),
            hot_share=1e-3 * rng.random() ** 2,
            noise_in_dark=rng.uniform(-0.4, 0.8),
            noise_moves_reference=float(rng.choice([0, 0, rng.random()])),
            threshold_jitter=0.3 * rng.random() ** 2,
            refractory_s=log_uniform(rng, 5e-5, 3e-3),
            lag_s=log_uniform(rng, 2e-4, 8e-3),
            lag_in_dark=rng.random(),
        )

    def unbalanced(self, on_off_ratio: float) -> Sensor:
        """The same sensor, with the ratio of its ON to its OFF threshold multiplied by this."""
        balance = np.sqrt(on_off_ratio)
        return self._replace(
            on_threshold=self.on_threshold * balance, off_threshold=self.off_threshold / balance
        )


class Pixels(NamedTuple):
    """What each pixel remembers, in log brightness [B, H, W]."""

    photoreceptor: Array
    """The brightness that the pixel sees, which lags the true one."""
    reference: Array
    """The level at its last event."""


def sense(
    xp: Any,
    sensor: Sensor,
    pixels: Pixels,
    brightness: Array,
    chance: Array,
    noise_gain: Array,
    step_s: float,
) -> tuple[Array, Pixels]:
    """Advance by `step_s`. Returns signed event counts [B, H, W]; `chance` is uniform in [0, 1)."""
    speed_hz = xp.exp(sensor.lag_in_dark * (brightness + 1)) / sensor.lag_s
    change = (brightness - pixels.photoreceptor) * (1 - xp.exp(-step_s * speed_hz))
    photoreceptor = pixels.photoreceptor + change

    contrast = photoreceptor - pixels.reference
    # The low digits of one draw serve as a second draw, which is quicker than making one.
    shifted = chance * 4096
    jitter = 2 * (shifted - xp.floor(shifted)) - 1
    threshold = xp.where(contrast > 0, sensor.on_threshold, sensor.off_threshold)
    # What the brightness does while a pixel is refractory is lost, as if the threshold were higher.
    lost = xp.abs(change) * (sensor.refractory_s / step_s)
    threshold = threshold * (1 + sensor.threshold_jitter * jitter) + lost
    counts = xp.trunc(contrast / threshold)

    exposure_s = step_s * noise_gain * xp.exp(-sensor.noise_in_dark * (photoreceptor + 1))
    has_on_noise = chance < sensor.on_noise_hz * exposure_s
    has_off_noise = 1 - chance < sensor.off_noise_hz * exposure_s
    noise = xp.astype(has_on_noise, xp.float32) - xp.astype(has_off_noise, xp.float32)

    reference = pixels.reference + (counts + noise * sensor.noise_moves_reference) * threshold
    return counts + noise, Pixels(photoreceptor, reference)
