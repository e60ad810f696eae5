"""The live stream turns packets and the host's time into stamped frames and a health state.

It knows no ROS and reads no clock, so a test can play hours of stalls and restarts in seconds.
"""

from __future__ import annotations

import logging
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from evsnn_core.arrays import Bytes
from evsnn_core.camera.events import NS_PER_S, check_sensor_size
from evsnn_core.camera.framing import Framing
from evsnn_core.camera.packets import Packet, header_offset_ns, typical_first_ns
from evsnn_core.network.model import Model
from evsnn_core.pipeline.event_order import MAX_STEP_BACK_NS, NEVER_NS, Losses
from evsnn_core.pipeline.overload import Governor, automatic_binning
from evsnn_core.pipeline.reconstructor import Frame, Reconstructor, check_settings
from evsnn_core.pipeline.silence import HostTime, Silence, wait_after
from evsnn_core.pipeline.stamping import StampClock, Timebase
from evsnn_core.settings import Settings

DEAD_AFTER_NS = 2 * NS_PER_S
_GONE_AFTER_NS = NS_PER_S // 4
"""A publisher's last messages can come after it has left."""
_LIVE_WITHIN_NS = NS_PER_S
"""A stream is live if its stamps are this near to the host's clock."""
_FUTURE_TO_BELIEVE_NS = NS_PER_S // 2
"""Stamps that stay in the future for this long are believed."""
_MAX_UNWATCHED_GAP_NS = NS_PER_S // 2
"""A live stream gives frames for no more than this much of a leap in event time."""
_PRESENT_KNOWN_FOR_NS = NS_PER_S
_REMEMBERED_CUES = 1000
_log = logging.getLogger(__name__)


class Health(Enum):
    """The state of a camera, as the node reports it."""

    WAITING = auto()
    """No driver has been there yet."""
    ALIVE = auto()
    SILENT = auto()
    """The driver has sent nothing for `DEAD_AFTER_NS`."""
    GONE = auto()
    """The driver has left."""
    WITHHOLDING = auto()
    """The clock was set back. Frames resume when it has passed the last stamp again."""
    AHEAD = auto()
    """The clock went far back, and stamps went on rising without it."""


class Stamped(NamedTuple):
    stamp_ns: int
    frame: Frame


class LiveStream:
    """One camera's stream. Run each iterator to its end, and use one thread at a time.

    A source that `waits_for_us`, as our player does, gets no guessed frames and no merging, so its
    frames depend only on its packets. With `cued`, frames come at the stamps given to `cue`.
    """

    def __init__(
        self,
        model: Model,
        settings: Settings,
        *,
        waits_for_us: bool = False,
        cued: bool = False,
        timebase: Timebase | None = None,
    ) -> None:
        self._model = model
        self._timed_by = ["cued"] if cued else []
        self.settings = check_settings(settings, model, self._timed_by)
        self._waits_for_us = waits_for_us
        self._is_cued = cued
        self._cued_stamps: OrderedDict[int, int] = OrderedDict()
        self._partner: LiveStream | None = None
        self._silence: Silence | None = None
        self._heard: HostTime | None = None
        """When the last message came, or else the driver did."""
        self._doubted: HostTime | None = None
        """When events last came that are not believed."""
        self._has_driver = True
        self._moved_steady_ns = NEVER_NS
        """When the picture last changed, by the host's steady clock."""
        self._in_future_since_ns: int | None = None
        self._last_busy_ns = NEVER_NS
        """The event time of the last frame that had events, or that was guessed."""
        self._last_frame_ns = NEVER_NS
        self._frame_gap_ns = 0
        self.clock = StampClock(timebase)
        self.governor = Governor()
        self.losses = Losses()
        self.health = Health.WAITING
        self.reconstructor: Reconstructor | None = None
        """It is made when the first packet tells the sensor's size."""

    @classmethod
    def pair(
        cls, model: Model, settings: Settings, *, waits_for_us: bool = False, cued: bool = False
    ) -> tuple[LiveStream, LiveStream]:
        """Make two streams whose frames have equal stamps. Each may have a thread of its own."""
        timebase = Timebase()
        left = cls(model, settings, waits_for_us=waits_for_us, cued=cued, timebase=timebase)
        right = cls(model, settings, waits_for_us=waits_for_us, cued=cued, timebase=timebase)
        left._partner = right
        right._partner = left
        return left, right

    def push(self, packet: Packet, now: HostTime) -> Iterator[Stamped]:
        """Take a packet that arrived at `now`. One with no events shows that the camera lives."""
        reconstructor = self._reconstructor_for(packet)
        if len(packet.events):
            yield from self._push_events(reconstructor, packet, now)
        else:
            yield from self._push_empty(reconstructor, packet, now)
        self._heard = now
        yield from self._fill_silence(now)
        self.health = self._health_at(now)

    def tick(self, now: HostTime, *, has_driver: bool = True) -> Iterator[Stamped]:
        """Call this every few milliseconds while no packet comes."""
        self._has_driver = has_driver
        if has_driver and self._heard is None and not self._waits_for_us:
            self._heard = now
        yield from self._fill_silence(now)
        self.health = self._health_at(now)

    def cue(self, stamp_ns: int, now: HostTime) -> Iterator[Stamped]:
        """Ask for a frame with exactly this stamp."""
        offset_ns = self.clock.offset_ns
        if not self.reconstructor or offset_ns is None:
            return
        t_ns = stamp_ns - offset_ns
        self._cued_stamps[t_ns] = stamp_ns
        if len(self._cued_stamps) > _REMEMBERED_CUES:
            self._cued_stamps.popitem(last=False)
        yield from self._stamped(self.reconstructor.cue(t_ns), now)

    def fuse(self, stamp_ns: int, image: Bytes) -> None:
        """Take one of the camera's own frames. This needs the setting `fuse_frames`."""
        offset_ns = self.clock.offset_ns
        if self.reconstructor and offset_ns is not None:
            self.reconstructor.fuse(stamp_ns - offset_ns, image)

    def flush(self, now: HostTime) -> Iterator[Stamped]:
        """Give the frame in progress, at the end of a stream."""
        if self.reconstructor:
            yield from self._stamped(self.reconstructor.flush(), now)

    def reset(self) -> None:
        """Forget the picture and all that was learnt about the camera's clock."""
        self._silence = None
        self._cued_stamps.clear()
        self.clock.reset()
        if self.reconstructor:
            self.reconstructor.reset()

    def configure(self, settings: Settings) -> None:
        """Change any of `LIVE_SETTINGS`."""
        self.settings = check_settings(settings, self._model, self._timed_by, self.settings)
        if self.reconstructor:
            chosen_binning = self.reconstructor.settings.binning
            self.reconstructor.configure(replace(settings, binning=chosen_binning))

    def present_stamp_ns(self, now: HostTime) -> int | None:
        """Give the true stamp of this instant, if recent events tell it. Any thread may ask."""
        silence = self._silence
        offset_ns = self.clock.offset_ns
        if silence is None or offset_ns is None:
            return None
        passed_ns = now.passed_since(silence.began)
        if passed_ns >= _PRESENT_KNOWN_FOR_NS:
            return None
        return silence.last_event_ns + offset_ns + passed_ns

    def note_load(self, received_s: float, started_s: float, finished_s: float) -> None:
        """Note when a packet came and when it was worked on, and merge frames if overloaded."""
        if self.reconstructor and not self._waits_for_us:
            frame_gap_s = self._frame_gap_ns / NS_PER_S
            merge = self.governor.update(received_s, started_s, finished_s, frame_gap_s)
            self.reconstructor.merge_windows(merge)

    def _reconstructor_for(self, packet: Packet) -> Reconstructor:
        """Give the reconstructor, which is made anew if the packet's sensor has another size."""
        sensor = packet.width, packet.height
        previous = self.reconstructor
        if previous and (previous.width, previous.height) == sensor:
            return previous
        check_sensor_size(*sensor)
        settings = self.settings
        if not settings.binning and not self._waits_for_us and settings.device == "cpu":
            whole = Framing.of(*sensor, settings.crop, 1)
            binning = automatic_binning(whole.width, whole.height, settings.threads)
            settings = replace(settings, binning=binning)
        # A count may have overruled a rate by now, which only a running stream accepts.
        by_rate = replace(settings, events_per_frame=0)
        reconstructor = Reconstructor(
            *sensor, self._model, by_rate, cued=self._is_cued, clock=self.clock, losses=self.losses
        )
        reconstructor.configure(settings)
        if previous:
            previous.count_pending_as_lost()
            self.losses.note_resize(*sensor)
        framing = reconstructor.framing
        _log.info(
            "the images are %dx%d, with binning %d", framing.width, framing.height, framing.binning
        )
        self.reconstructor = reconstructor
        self._silence = None
        return reconstructor

    def _push_events(
        self, reconstructor: Reconstructor, packet: Packet, now: HostTime
    ) -> Iterator[Stamped]:
        first_ns = typical_first_ns(packet.events.t_ns)
        last_ns = typical_first_ns(packet.events.t_ns[::-1])
        stamp_ns = last_ns + header_offset_ns(first_ns, packet.header_ns)
        is_near_host = not self._waits_for_us and abs(now.clock_ns - stamp_ns) < _LIVE_WITHIN_NS
        is_live = self.clock.is_live or (is_near_host and not now.is_simulated)
        self.clock.is_live = is_live
        if silence := self._silence:
            plausible_ns = silence.plausible_ends_ns(now)
            reconstructor.expect(plausible_ns)
            if first_ns in plausible_ns and silence.guessed_ns > silence.last_event_ns:
                # The silence was real, so give the rest of its frames.
                yield from self._guess(silence, first_ns, now)
                reconstructor.skip_to(first_ns)
        elif is_near_host:
            reconstructor.expect(range(first_ns - MAX_STEP_BACK_NS, last_ns + 1))

        before_ns = reconstructor.reached_ns
        frames = self._without_leaps(reconstructor.feed(packet), now, is_live=is_live)
        yield from self._stamped(frames, now)
        reached_ns = reconstructor.reached_ns
        if reached_ns is None or reached_ns == before_ns:
            self._doubted = now
        elif not self._waits_for_us:
            self._doubted = None
            packet_span_ns = reached_ns - (before_ns or reached_ns)
            self._silence = Silence(
                last_event_ns=reached_ns,
                began=now,
                header_ns=packet.header_ns,
                keeps_hosts_time=is_near_host or self.clock.is_live,
                wait_ns=wait_after(packet_span_ns),
                guessed_ns=reached_ns,
            )

    def _push_empty(
        self, reconstructor: Reconstructor, packet: Packet, now: HostTime
    ) -> Iterator[Stamped]:
        if silence := self._silence:
            if packet.header_ns and silence.header_ns:
                told_ns = packet.header_ns - silence.header_ns
                if told_ns - silence.told_ns < DEAD_AFTER_NS:  # Otherwise a clock was set.
                    silence.told_ns = max(told_ns, silence.told_ns)
            if not self._can_hold(silence, now):
                # The camera is back. The time in which it was away gets no frames.
                silence.guessed_ns = silence.last_event_ns + silence.length_ns(now)
        yield from self._stamped(reconstructor.feed(packet), now)

    def _without_leaps(
        self, frames: Iterable[Frame], now: HostTime, *, is_live: bool
    ) -> Iterator[Frame]:
        """Leave out frames that would fill a leap in time. A real silence had its own guessed."""
        for frame in frames:
            if frame.events:
                self._last_busy_ns = frame.t_ns
            if frame.events and frame.steps:
                self._moved_steady_ns = now.steady_ns
            if not is_live or frame.t_ns - self._last_busy_ns <= _MAX_UNWATCHED_GAP_NS:
                yield frame

    def _fill_silence(self, now: HostTime) -> Iterator[Stamped]:
        """Keep frames coming while no events do."""
        silence = self._silence
        if not silence:
            return
        # Events in doubt may soon be believed, and then their frames need these stamps.
        if self._doubted is None or now.passed_since(self._doubted) > silence.wait_ns:
            yield from self._guess(silence, silence.due_ns(now), now)

    def _guess(self, silence: Silence, until_ns: int, now: HostTime) -> Iterator[Stamped]:
        """Give the frames of a silence up to this event time, as if no more events came."""
        after_ns = silence.guessed_ns
        silence.guessed_ns = max(until_ns, after_ns)
        if self.reconstructor and until_ns > after_ns and self._can_hold(silence, now):
            self._last_busy_ns = until_ns
            yield from self._stamped(self.reconstructor.guess(after_ns, until_ns), now)

    def _can_hold(self, silence: Silence, now: HostTime) -> bool:
        """Tell whether the last picture may still pass for what the camera sees."""
        heard = self._heard or now
        if now.passed_since(heard) > DEAD_AFTER_NS or self._is_gone(now):
            return False
        # Beside a picture that moves, a frozen one would give wrong depths.
        partner_moved_ns = self._partner._moved_steady_ns if self._partner else NEVER_NS
        tolerance_ns = silence.wait_ns * 2 // 3
        return partner_moved_ns - heard.steady_ns < tolerance_ns

    def _is_gone(self, now: HostTime) -> bool:
        unheard_ns = now.steady_ns - (self._heard or now).steady_ns
        return not self._has_driver and unheard_ns > _GONE_AFTER_NS

    def _health_at(self, now: HostTime) -> Health:
        if self._heard is None:
            return Health.WAITING
        if self._is_gone(now):
            return Health.GONE
        if now.steady_ns - self._heard.steady_ns > DEAD_AFTER_NS:
            return Health.SILENT
        if self.clock.withheld_ns:
            return Health.WITHHOLDING
        return Health.AHEAD if self.clock.lead_ns else Health.ALIVE

    def _stamped(self, frames: Iterable[Frame], now: HostTime) -> Iterator[Stamped]:
        """Stamp the frames, and leave out those that can have no true stamp."""
        for frame in frames:
            self._frame_gap_ns = frame.t_ns - self._last_frame_ns
            self._last_frame_ns = frame.t_ns
            if self._is_in_future(frame, now):
                continue
            stamp_ns = self.clock.stamp(frame.t_ns, self._cued_stamps.get(frame.t_ns))
            if stamp_ns is not None:
                yield Stamped(stamp_ns, frame)

    def _is_in_future(self, frame: Frame, now: HostTime) -> bool:
        """Tell whether to drop a frame because its stamp would be ahead of the host's clock.

        One stamp from the future, such as a stale buffer's, would hold up all the true ones. If
        stamps stay in the future, the camera's computer has another time, and they are accepted.
        """
        ahead_ns = frame.t_ns + (self.clock.offset_ns or 0) - now.clock_ns
        if self._waits_for_us or now.is_simulated or ahead_ns < _LIVE_WITHIN_NS:
            self._in_future_since_ns = None
            return False
        if self._in_future_since_ns is None:
            self._in_future_since_ns = now.steady_ns
        return now.steady_ns - self._in_future_since_ns < _FUTURE_TO_BELIEVE_NS
