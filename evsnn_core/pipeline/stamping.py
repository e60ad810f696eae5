"""Gives each frame its stamp, which is its event time moved into the clock of the headers.

Events that are in wall time keep it. For others, only the headers of believed events move the
offset, which has two parts. Each camera has a *shift*, which takes the large changes at once. The
cameras of a pair share a *trim*, which follows the rest smoothly. Their `Timebase` holds it, and
gives both the same stamp for the same time.
"""

from __future__ import annotations

import threading
from collections import OrderedDict, deque

from evsnn_core.camera.events import NS_PER_MS, NS_PER_S
from evsnn_core.camera.packets import Packet, header_offset_ns, is_wall_time, typical_first_ns
from evsnn_core.pipeline.clock_offset import JITTER_NS, ClockOffset, Sighting
from evsnn_core.pipeline.event_order import MAX_STEP_BACK_NS, NEVER_NS

_SETTLE_NS = 2 * NS_PER_S
_MAX_TRIMMED_NS = NS_PER_S
_REMEMBERED_STAMPS = 4096
_MAX_UNPROVEN_MESSAGES = 4096

_LIVE_PATIENCE_NS = 10 * NS_PER_S
_REPLAY_PATIENCE_NS = NS_PER_S // 2
"""When true stamps fall back by up to this, frames are left out until their stamps are new. By
more, stamps go on rising ahead of the truth: a looping bag would never give a frame again."""

_EVT3_WRAP_NS = 1000 << 24
"""The EVT3 format counts microseconds in 24 bits."""
_MISALIGNED_NS = 2 * NS_PER_MS


class Timebase:
    """The time that a node's cameras have in common: each one's event time plus its shift."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.clocks: list[StampClock] = []
        self.trim_ns = 0
        self._latest_ns = 0
        self._stamps: OrderedDict[int, int] = OrderedDict()

    def stamp(self, shared_ns: int, error_ns: int) -> int:
        """Give the stamp of a shared time, and move the trim a part of the way by `error_ns`."""
        if shared_ns not in self._stamps:
            elapsed_ns = max(shared_ns - self._latest_ns, 0)
            self._latest_ns = shared_ns
            drift_ns = error_ns * min(elapsed_ns, _SETTLE_NS) // _SETTLE_NS
            # Stamps that are clearly ahead slow to half their pace, so that no frame is lost.
            hurry_ns = max(min(error_ns + JITTER_NS, 0), -elapsed_ns // 2)
            self.trim_ns += min(drift_ns, hurry_ns) if hurry_ns else drift_ns
            self._stamps[shared_ns] = shared_ns + self.trim_ns
            if len(self._stamps) > _REMEMBERED_STAMPS:
                self._stamps.popitem(last=False)
        return self._stamps[shared_ns]

    def forget_stamps(self) -> None:
        """Forget the stamps given, because times that come round again are other instants."""
        self._stamps.clear()


class StampClock:
    """Stamps one camera's frames. Give it to the `Reconstructor`. A pair shares a `Timebase`."""

    def __init__(self, pair: Timebase | None = None) -> None:
        self._timebase = pair or Timebase()
        self._timebase.clocks.append(self)
        self._is_paired = pair is not None
        self._last_stamp_ns = NEVER_NS
        self._shift_ns = 0
        self._reached_ns = NEVER_NS
        self._headers_after_events_ns = 0
        self.is_live = False
        """Set this while the headers are in the host's real clock."""
        self.reset()

    def reset(self) -> None:
        """Forget the offset. The next stamps are true, even if that takes them far back."""
        with self._timebase.lock:
            self._offset: ClockOffset | None = None
            self._unproven: deque[tuple[int, int]] = deque(maxlen=_MAX_UNPROVEN_MESSAGES)
            """Event and header times of the messages whose events are not yet believed."""
            self._withheld_to_ns = NEVER_NS
            self.lead_ns = 0
            """How far stamps are ahead of the truth, so as not to go back."""

    @property
    def offset_ns(self) -> int | None:
        """What to add to event time to get a stamp, or None before the first event."""
        if self._offset is None:
            return None
        return self._shift_ns + self._timebase.trim_ns - self.lead_ns

    @property
    def shared_origin_ns(self) -> int | None:
        """The event time from which a camera of a pair counts frames, so as to meet the other's."""
        return -self._shift_ns if self._is_paired else None

    @property
    def withheld_ns(self) -> int:
        """For how much longer frames are left out, after the clock was set back."""
        present_stamp_ns = self._reached_ns + (self.offset_ns or 0)
        return max(self._withheld_to_ns - present_stamp_ns, 0)

    @property
    def disputes_jump(self) -> bool:
        """Whether the latest events leapt ahead while their header did not."""
        if not self._unproven:
            return False
        t_ns, header_ns = self._unproven[-1]
        if not header_ns:
            return False
        if self._offset:
            usual_ns = self._headers_after_events_ns
        elif is_wall_time(t_ns) and is_wall_time(header_ns):
            usual_ns = 0
        else:
            return False  # The first header is in another clock, at an offset not yet known.
        leap_ns = usual_ns - (header_ns - t_ns)
        return leap_ns > 2 * MAX_STEP_BACK_NS

    def hear(self, packet: Packet) -> None:
        """Note a message's header. It counts only once its events are believed."""
        if len(packet.events):
            first_ns = typical_first_ns(packet.events.t_ns)
            self._unproven.append((first_ns, packet.header_ns))

    def follow(self, first_ns: int, last_ns: int, *, starts_epoch: bool) -> None:
        """Learn from the headers of the events between these times, which are now believed."""
        with self._timebase.lock:
            latest_header_ns = self._unproven[-1][1] if self._unproven else 0
            sightings = self._take_sightings(first_ns, last_ns)
            is_fresh = self._offset is None
            if self._offset is None or starts_epoch:
                guess = Sighting(first_ns, header_offset_ns(first_ns, latest_header_ns))
                self._offset = ClockOffset(sightings[0] if sightings else guess)
            follows_gap = not starts_epoch and first_ns - self._reached_ns > MAX_STEP_BACK_NS
            for index, sighting in enumerate(sightings):
                self._offset.observe(sighting, follows_gap=follows_gap and not index)
            present_ns = first_ns if starts_epoch or follows_gap else self._reached_ns
            self._reached_ns = last_ns
            if starts_epoch or not self._can_trim(follows_gap=follows_gap):
                self._shift_at_once(present_ns + self._offset.offset_ns, is_fresh=is_fresh)
            if starts_epoch:
                self.is_live = False
            if partner := self._partner_nearby():
                self._align_with(partner)

    def stamp(self, t_ns: int, exactly_ns: int | None = None) -> int | None:
        """Give the stamp of the frame at `t_ns`, or None if it has no true one after the last.

        `exactly_ns` is the stamp of another camera that asked for this frame.
        """
        if self.is_live and self._offset and self._offset.is_in_doubt:
            return None
        with self._timebase.lock:
            # Delays only ever add to an offset, so the lesser of a pair's is the better.
            partner = self._partner_nearby() or self
            error_ns = min(self._error_ns(), partner._error_ns())
            stamp_ns = self._timebase.stamp(t_ns + self._shift_ns, error_ns)
        if exactly_ns is not None:
            stamp_ns = exactly_ns + self.lead_ns
        if stamp_ns <= self._last_stamp_ns:
            return None
        self._last_stamp_ns = stamp_ns
        return stamp_ns

    def _take_sightings(self, first_ns: int, last_ns: int) -> list[Sighting]:
        """Take the sightings of the messages in this span. Any before them were glitches."""
        sightings = []
        settled = 0
        for number, (t_ns, header_ns) in enumerate(self._unproven, 1):
            if first_ns - MAX_STEP_BACK_NS <= t_ns <= last_ns:
                sightings.append(Sighting(t_ns, header_offset_ns(t_ns, header_ns)))
                self._headers_after_events_ns = header_ns - t_ns
                settled = number
        for _ in range(settled):
            self._unproven.popleft()
        return sightings

    def _wanted_ns(self) -> int:
        """Give what the shift and the trim should add up to."""
        return (self._offset.offset_ns if self._offset else 0) + self.lead_ns

    def _error_ns(self) -> int:
        return self._wanted_ns() - self._shift_ns - self._timebase.trim_ns

    def _can_trim(self, *, follows_gap: bool = False) -> bool:
        """Tell whether the error is small enough to trim away, so that the shift can stay.

        Shifting back loses frames, which matters more to a replay than stamps that are a little
        off.
        """
        most_ahead_ns = MAX_STEP_BACK_NS if self.is_live or follows_gap else _MAX_TRIMMED_NS
        return -most_ahead_ns <= self._error_ns() <= JITTER_NS

    def _shift_at_once(self, true_stamp_ns: int, *, is_fresh: bool) -> None:
        """Go over to the estimated offset, by which the present has `true_stamp_ns`."""
        fall_ns = self._last_stamp_ns - true_stamp_ns
        patience_ns = _LIVE_PATIENCE_NS if self.is_live and not is_fresh else _REPLAY_PATIENCE_NS
        self.lead_ns = 0
        self._withheld_to_ns = NEVER_NS
        if fall_ns <= patience_ns:
            if fall_ns > _REPLAY_PATIENCE_NS:
                self._withheld_to_ns = self._last_stamp_ns
        elif is_fresh:
            self._last_stamp_ns = NEVER_NS
        else:
            # Share the other camera's lead if it fell back alike, so that a pair stays equal.
            leads_ns = (one.lead_ns for one in self._timebase.clocks if one.lead_ns)
            alike_ns = (one for one in leads_ns if abs(one - fall_ns) <= _REPLAY_PATIENCE_NS)
            self.lead_ns = next(alike_ns, fall_ns)
        if fall_ns > 0:
            self._timebase.forget_stamps()
        self._shift_ns += self._error_ns()

    def _partner_nearby(self) -> StampClock | None:
        """Give the other camera's clock, if it is at about the same time and sure of its offset."""
        for other in self._timebase.clocks:
            if other is not self and other._offset and not other._offset.is_in_doubt:
                own_shared_ns = self._reached_ns + self._shift_ns
                others_shared_ns = other._reached_ns + other._shift_ns
                if abs(others_shared_ns - own_shared_ns) < NS_PER_S and other._can_trim():
                    return other
        return None

    def _align_with(self, partner: StampClock) -> None:
        """Set the shift so that both cameras have the same shared time at the same instant.

        Synchronised sensors agree exactly, but may have counted different numbers of wraps. Others
        are aligned as well as their headers allow.
        """
        apart_ns = self._wanted_ns() - partner._wanted_ns()
        whole_wraps_ns = round(apart_ns / _EVT3_WRAP_NS) * _EVT3_WRAP_NS
        if abs(apart_ns - whole_wraps_ns) <= JITTER_NS:
            self._shift_ns = partner._shift_ns + whole_wraps_ns
        elif abs(partner._shift_ns + apart_ns - self._shift_ns) > _MISALIGNED_NS:
            self._shift_ns = partner._shift_ns + apart_ns
