"""The reconstructor takes one camera's events through every stage, and gives frames.

The node, the command line and evaluation all use it. The way leads through event order, framing,
the step schedule, and then the stages that turn each window into a picture.
"""

from __future__ import annotations

import bisect
import logging
import os
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evsnn_core.arguments import check_integer, check_time_ns, check_type, describe_value
from evsnn_core.arrays import Bytes
from evsnn_core.camera.events import MAX_TIME_NS, NS_PER_S, Events, check_sensor_size, to_array
from evsnn_core.camera.framing import Framing
from evsnn_core.camera.packets import Packet
from evsnn_core.errors import RecordingError, SettingsError
from evsnn_core.network.model import Model, load_model
from evsnn_core.pipeline.chain import OPTIONAL_STAGES
from evsnn_core.pipeline.event_input import EventInput
from evsnn_core.pipeline.event_order import NEVER_NS, EventOrder, Losses, Run
from evsnn_core.pipeline.event_tally import EventTally
from evsnn_core.pipeline.frame_feed import FrameFeed
from evsnn_core.pipeline.frame_times import (
    Cued,
    FrameTimes,
    check_one_source,
    check_rising,
    choose_frame_times,
)
from evsnn_core.pipeline.fusion import FIRST_FRAME_LEAD_NS
from evsnn_core.pipeline.memory import check_memory
from evsnn_core.pipeline.mistakes import Mistakes
from evsnn_core.pipeline.schedule import Schedule, Window
from evsnn_core.pipeline.stages import Stages
from evsnn_core.pipeline.stamping import StampClock
from evsnn_core.schema import checked
from evsnn_core.settings import DEFAULT_MODEL, LIVE_SETTINGS, Settings

_REMEMBERED_CUES = 4096
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Frame:
    """A finished 8-bit picture of one instant, with the work that went into it."""

    t_ns: int
    """The instant that it shows, in the events' clock."""
    image: Bytes
    """Gray levels [height, width]. They are read-only, because held frames share one array."""
    events: int
    """The count of events since the frame before."""
    steps: int
    """Network steps since the frame before, look-aheads included; 0 if the picture was held."""
    spike_rates: dict[str, float]
    """For each spiking layer, the share of its neurons that fired in a step."""
    _event_signs: NDArray[np.int8] = field(repr=False)


def check_settings(
    settings: Settings, model: Model, timed_by: Sequence[str], before: Settings | None = None
) -> Settings:
    """Refuse bad values, and settings that would have no effect.

    `timed_by` names what else times the frames. `before` are the settings of a running stream.
    """
    check_type("settings", settings, Settings)
    settings = checked(settings)
    check_one_source(settings, timed_by, before)
    if settings.every_bin and model.steps_per_window == 1:
        raise SettingsError("every_bin would have no effect: this model takes all bins in one step")
    if settings.fuse_frames and not model.keeps_log_brightness:
        raise SettingsError("fuse_frames would have no effect: this model has no image neurons")
    for name in set(settings.__struct_fields__) - set(LIVE_SETTINGS):
        if before and getattr(settings, name) != getattr(before, name):
            raise SettingsError(f"{name} cannot change while a stream runs")
    return settings


class Reconstructor:
    """Turns events into frames, which do not depend on how the events are cut into calls.

    Frames come at the times `at_ns` if given, at those given to `cue` if `cued`, and otherwise as
    `settings` say. A rate's frames are counted from `origin_ns`, or else from the first event.
    With `steps_at_frames`, the network takes all events between two frames as one window.
    A `clock` is told of the stream as it goes, so that it can stamp the frames.
    `disabled_stages` is for benchmarks that measure the effect of one stage.
    Use one instance from one thread at a time.
    """

    def __init__(
        self,
        width: int,
        height: int,
        model: Model | Path | str = DEFAULT_MODEL,
        settings: Settings | None = None,
        *,
        at_ns: Sequence[int] | None = None,
        origin_ns: int | None = None,
        cued: bool = False,
        steps_at_frames: bool = False,
        clock: StampClock | None = None,
        losses: Losses | None = None,
        disabled_stages: Collection[str] = (),
    ) -> None:
        if unknown := set(disabled_stages) - OPTIONAL_STAGES.keys():
            raise SettingsError(
                f"disabled_stages must be among {list(OPTIONAL_STAGES)}, not {sorted(unknown)}"
            )
        self._disabled_stages = disabled_stages
        if not isinstance(model, Model | str | os.PathLike):
            hint = "; pass it as settings=" if isinstance(model, Settings) else ""
            raise SettingsError(
                f"model must be a Model, a name or a path, not {describe_value(model)}{hint}"
            )
        self.model = model if isinstance(model, Model) else load_model(model)
        self._timed_by = [] if at_ns is None else ["at_ns"]
        if cued:
            self._timed_by.append("cued")
        self.settings = check_settings(
            Settings() if settings is None else settings, self.model, self._timed_by
        )
        self.losses = losses or Losses()
        self._times_left = None
        if at_ns is not None:
            check_type("at_ns", at_ns, Iterable)
            self._times_left = [check_time_ns("at_ns", t_ns, MAX_TIME_NS) for t_ns in at_ns]
        check_rising(self._times_left or [])
        if origin_ns is not None:
            origin_ns = check_time_ns("origin_ns", origin_ns, MAX_TIME_NS)
        self._origin_ns = origin_ns
        self._is_cued = cued
        self._steps_at_frames = steps_at_frames
        self._clock = clock
        self._merge = 1
        self._frame_feed = FrameFeed()
        self._times: FrameTimes
        self._schedule: Schedule | None = None
        self.resize(width, height)

    @property
    def hot_pixels(self) -> int:
        """The count of pixels that are masked as hot."""
        return self.stages.chain.data.hot_pixel_count

    @property
    def reached_ns(self) -> int | None:
        """The time of the last event that was believed."""
        return None if self._order.reached_ns == NEVER_NS else self._order.reached_ns

    def resize(self, width: int, height: int) -> None:
        """Start afresh on a sensor of this size."""
        width = check_integer("width", width)
        height = check_integer("height", height)
        check_sensor_size(width, height)
        framing = Framing.of(width, height, self.settings.crop, self.settings.binning or 1)
        try:
            if self.settings.device == "cpu":
                check_memory(self.model.graph, framing.width, framing.height)
            # The size changes only after this succeeds, so that it always matches the buffers.
            self.stages = Stages(self.model, self.settings, framing, self._disabled_stages)
            self.width = width
            self.height = height
            self._whole_sensor = Framing(left=0, top=0, width=width, height=height, binning=1)
            self.framing = framing
            self.reset()
        except MemoryError:
            size = f"{framing.width}x{framing.height}"
            raise SettingsError(
                f"there is too little memory for this model at {size}; set binning or crop"
            ) from None

    def configure(self, settings: Settings) -> None:
        """Change any of `LIVE_SETTINGS`, keeping the picture."""
        self.settings = check_settings(settings, self.model, self._timed_by, self.settings)
        self.stages.configure(self.settings)
        if not isinstance(self._times, Cued):  # It holds the cues, and no setting changes it.
            self._times = choose_frame_times(self.settings, self._times_left, cued=False)
        if self._schedule:
            self._schedule.times = self._times
            self._schedule.capacity = self.stages.chain.capacity

    def reset(self) -> None:
        """Forget the membrane potentials, the time, and any events not yet in a frame."""
        self._order = EventOrder(self.width, self.height, self.losses)
        self._input = EventInput()
        self._mistakes = Mistakes(self.width, self.height)
        self._recent_cues_ns: deque[int] = deque(maxlen=_REMEMBERED_CUES)
        self._start_epoch()

    def push(self, events: Events | NDArray[Any]) -> list[Frame]:
        """Take `Events`, a structured array or an N x 4 array. Return the completed frames."""
        return list(self.stream(events))

    def stream(self, events: Events | NDArray[Any]) -> Iterator[Frame]:
        """Do as `push` does, one frame at a time, so that memory stays flat. Run it to its end."""
        yield from self._process_batch(self._input.convert_batch(events))

    def feed(self, packet: Packet) -> Iterator[Frame]:
        """Do as `stream` does for a driver's packet, and heed its size, header and triggers."""
        packet.events.validate()
        if (packet.width, packet.height) != (self.width, self.height):
            self.count_pending_as_lost()
            self.losses.note_resize(packet.width, packet.height)
            self.resize(packet.width, packet.height)
        if self._clock:
            self._clock.hear(packet)
            self._order.doubts_start = self._clock.disputes_jump
        edge = self.settings.trigger
        if edge != "none":
            for trigger in packet.triggers:
                if trigger.is_rising == (edge == "rising"):
                    yield from self.cue(trigger.t_ns)
        yield from self._follow(self._order.push(packet.events))

    def cue(self, t_ns: int) -> list[Frame]:
        """Ask for a frame at this time, up to half a second after the events of that time came."""
        if not isinstance(self._times, Cued):
            raise SettingsError("only a reconstructor made with cued=True takes cues")
        t_ns = check_time_ns("t_ns", t_ns)
        self._recent_cues_ns.append(t_ns)
        passed_ns = self._schedule.position.passed_ns if self._schedule else NEVER_NS
        self._times.add(t_ns, passed_ns)
        return list(self._reach(NEVER_NS))

    def fuse(self, t_ns: int, image: Bytes) -> None:
        """Take one of the camera's own frames for fusing, up to 0.3 s after its events."""
        fusion = self.stages.chain.fusion
        if not fusion:
            raise SettingsError("only a reconstructor with the setting fuse_frames takes frames")
        t_ns = check_time_ns("t_ns", t_ns)
        image = to_array("image", image)
        if image.dtype != np.uint8:
            raise RecordingError(f"a frame must hold uint8 gray levels, not {image.dtype}")
        if image.shape == (self.height, self.width):
            fusion.add(t_ns, self.framing.apply_to_frame(image))
        else:
            self.losses.unusable_frames += 1

    def fuse_from(self, frames: Iterable[tuple[int, Bytes]]) -> None:
        """Fuse each of these pairs of a stamp and an image when the events get near it."""
        check_type("frames", frames, Iterable)
        self._frame_feed = FrameFeed(frames)

    def advance_to(self, t_ns: int) -> list[Frame]:
        """Give the frames up to `t_ns`. Events that then come late join the next window."""
        t_ns = check_time_ns("t_ns", t_ns, MAX_TIME_NS)
        frames = list(self._process_batch(self._input.take_pending()))
        return [*frames, *self._follow(self._order.advance_to(t_ns)), *self._reach(t_ns)]

    def flush(self) -> list[Frame]:
        """End the stream: give the last, partly filled frame, and any times still asked for."""
        frames = list(self._process_batch(self._input.take_pending(), is_end=True))
        if self._clock and self._schedule and self._clock.disputes_jump:
            self._order.drop_suspects()
        frames += self._follow(self._order.flush())
        if self._times_left and not self._schedule:
            self._schedule = self._new_schedule(self._times_left[-1])
        if self._schedule:
            frames += self._render(self._schedule.flush())
        return frames

    def event_signs(self, frame: Frame) -> NDArray[np.int8]:
        """Give each pixel 1 if more of the frame's events were ON, -1 if OFF, and otherwise 0."""
        check_type("frame", frame, Frame)
        return frame._event_signs

    # The rest of the public methods are for a live stream, which also knows the host's time.

    def merge_windows(self, count: int) -> None:
        """Give one frame in place of `count`. Steps grow longer once no look-ahead is left."""
        self._merge = count
        if self._schedule:
            self._schedule.position.merge = count

    def expect(self, times_ns: range) -> None:
        """Believe at once a silence that ends within these times."""
        self._order.expected_ns = times_ns

    def guess(self, after_ns: int, until_ns: int) -> Iterator[Frame]:
        """Give the frames between these times as if no more events came. Any that do are used."""
        if self._schedule:
            yield from self._render(self._schedule.guess(after_ns, until_ns))

    def skip_to(self, t_ns: int) -> None:
        """Give no more frames up to this time."""
        if self._schedule:
            self._schedule.skip_to(t_ns)

    def count_pending_as_lost(self) -> None:
        """Count the events that are in no frame yet, before the stream is given up."""
        self._order.drop_suspects()
        if self._schedule:
            self.losses.before_jumps += self._schedule.unshown

    def _process_batch(self, events: Events, *, is_end: bool = False) -> Iterator[Frame]:
        self._mistakes.check_times(events.t_ns)
        self._mistakes.check_coordinates(events, is_end=is_end)
        yield from self._follow(self._order.push(events))

    def _start_epoch(self) -> None:
        """Forget the picture and the schedule, as at the start or after a jump in time."""
        if self._times_left and self._schedule:
            last_frame_ns = self._schedule.position.last_frame.t_ns
            del self._times_left[: bisect.bisect_right(self._times_left, last_frame_ns)]
        self._times = choose_frame_times(self.settings, self._times_left, cued=self._is_cued)
        self._schedule = None
        self._tally = EventTally(self.framing.width, self.framing.height)
        self.stages.reset()

    def _restart(self, first_ns: int) -> None:
        _log.warning("event times jumped to %.3f s; starting afresh", first_ns / NS_PER_S)
        if self._schedule:
            self.losses.before_jumps += self._schedule.unshown
        self._start_epoch()
        if isinstance(self._times, Cued):
            # These came while the jump was still in doubt.
            for t_ns in self._recent_cues_ns:
                if first_ns < t_ns < first_ns + NS_PER_S:
                    self._times.add(t_ns, first_ns)

    def _new_schedule(self, first_ns: int, clocks_origin_ns: int | None = None) -> Schedule:
        origins_ns = (clocks_origin_ns, self._origin_ns, first_ns)
        origin_ns = next(one for one in origins_ns if one is not None)
        schedule = Schedule(
            self._times,
            first_ns,
            origin_ns,
            self.stages.chain.capacity,
            steps_at_frames=self._steps_at_frames,
        )
        schedule.position.merge = self._merge
        return schedule

    def _follow(self, runs: Iterable[Run]) -> Iterator[Frame]:
        """Frame the events that are believed, and give the frames that they complete."""
        for events, starts_epoch in runs:
            first_ns = int(events.t_ns[0])
            last_ns = int(events.t_ns[-1])
            if starts_epoch:
                self._restart(first_ns)
            origin_ns = None
            if self._clock:
                self._clock.follow(first_ns, last_ns, starts_epoch=not self._schedule)
                origin_ns = self._clock.shared_origin_ns
            if not self._schedule:
                self._schedule = self._new_schedule(first_ns, origin_ns)
            elif origin_ns is not None:
                self._schedule.position.origin_ns = origin_ns
            if self._times_left and self.stages.shown_ns >= self._times_left[-1]:
                continue  # Every listed time has had its frame.
            if self.settings.invert_polarity:
                events = events.inverted()
            if self.framing != self._whole_sensor:
                events = self.framing.apply(events)
            yield from self._render(self._schedule.push(events, last_ns))

    def _reach(self, t_ns: int) -> Iterator[Frame]:
        """Give the frames that are due, knowing that all events before `t_ns` have come."""
        windows = self._schedule.push(Events.allocate(), t_ns) if self._schedule else ()
        return self._render(windows)

    def _render(self, windows: Iterable[Window]) -> Iterator[Frame]:
        """Run the stages on each window, and give each picture with the count of its events."""
        order = self._order
        for window in windows:
            offset_ns = (self._clock and self._clock.offset_ns) or 0
            fuse_before_ns = window.end_ns + offset_ns + FIRST_FRAME_LEAD_NS
            for stamp_ns, own_frame in self._frame_feed.up_to(fuse_before_ns):
                self.fuse(stamp_ns - offset_ns, own_frame)
            fresh = window.events[window.shown :]
            for t_ns, image, steps, spike_rates in self.stages.run(window):
                is_bin = t_ns < window.end_ns
                count = int(np.searchsorted(fresh.t_ns, t_ns)) if is_bin else len(fresh)
                self._tally.add(fresh[:count])
                fresh = fresh[count:]
                events, signs = self._tally.take()
                yield Frame(t_ns, image, events, steps, spike_rates, signs)
                if self._order is not order:
                    # The remaining events were validated for the previous size and time.
                    raise SettingsError("cannot resume a frame iterator after a reset or a resize")
            self._tally.add(fresh)
            if self._schedule:
                self._schedule.capacity = self.stages.chain.capacity
