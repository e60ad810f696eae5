"""Judges one camera's health from its worker's counts, and words it as a diagnostic status."""

from __future__ import annotations

import itertools
import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from diagnostic_msgs.msg import DiagnosticStatus

from evsnn_core.camera.events import NS_PER_S
from evsnn_core.network.activity import Activity
from evsnn_core.network.energy import overall_rate
from evsnn_core.pipeline.live import DEAD_AFTER_NS, Health
from evsnn_ros.messages import key_values
from evsnn_ros.node.camera import Camera
from evsnn_ros.parameters import NodeSettings

Item = TypeVar("Item")
_STEPS_TO_JUDGE = 5
_SATURATED = 0.8
_DEAD = Health.SILENT, Health.GONE


class _Verdict(NamedTuple):
    level: bytes
    message: str
    is_worth_logging: bool


_WELL = _Verdict(DiagnosticStatus.OK, "reconstructing", is_worth_logging=False)


def _error(message: str) -> _Verdict:
    return _Verdict(DiagnosticStatus.ERROR, message, is_worth_logging=True)


def _warning(message: str) -> _Verdict:
    return _Verdict(DiagnosticStatus.WARN, message, is_worth_logging=True)


def _idle(message: str) -> _Verdict:
    """A node with nothing to do warns on /diagnostics, but does not fill the log."""
    return _Verdict(DiagnosticStatus.WARN, message, is_worth_logging=False)


def _drained(recent: deque[Item]) -> list[Item]:
    """Take the items that are there now. The worker's thread may be adding more."""
    return [recent.popleft() for _ in range(len(recent))]


class HealthWatch:
    """Each status covers the time since the one before, and names only the gravest problem."""

    def __init__(self, name: str, camera: Camera, node_settings: NodeSettings) -> None:
        self._name = name
        self._camera = camera
        self._worker = camera.worker
        self._stream = camera.worker.stream
        self._node_settings = node_settings
        self._previous = self.totals()
        self._previous_s = time.monotonic()
        self._was_dead = False
        self.is_worth_logging = False
        """Whether the last status belongs in the log too."""

    @property
    def has_died_or_returned(self) -> bool:
        """Whether events have stopped or resumed since the last status."""
        return (self._stream.health in _DEAD) != self._was_dead

    def totals(self) -> dict[str, int]:
        tally = self._worker.tally
        losses = self._stream.losses
        return {
            "events": tally.events,
            "frames": tally.frames,
            "dropped_messages": self._worker.inbox.dropped,
            # Only some drivers number their messages, and only some middleware counts losses.
            "lost_messages": max(tally.lost_messages, self._camera.events.follower.lost_messages),
            "bad_messages": tally.bad_messages,
            "events_outside_sensor": losses.outside_sensor,
            "events_out_of_time": losses.out_of_time,
            "events_before_jumps": losses.before_jumps,
            "restarts": losses.restarts,
            "own_frames": tally.own_frames,
            "unusable_frames": losses.unusable_frames,
        }

    def status(self) -> DiagnosticStatus:
        totals = self.totals()
        now_s = time.monotonic()
        new = {key: total - self._previous[key] for key, total in totals.items()}
        elapsed_s = now_s - self._previous_s
        self._previous = totals
        self._previous_s = now_s
        health = self._stream.health
        self._was_dead = health in _DEAD
        activity = self._activity()
        problems = itertools.chain(self._errors(new, health), self._warnings(new, health, activity))
        verdict = next(problems, _WELL)
        self.is_worth_logging = verdict.is_worth_logging
        values = {
            "event_rate_hz": new["events"] / elapsed_s,
            "frame_rate_hz": new["frames"] / elapsed_s,
            "latency_ms": 1000 * max(_drained(self._worker.tally.latencies_s), default=0.0),
            "merged_windows": self._stream.governor.merge,
            "stamps_ahead_s": self._stream.clock.lead_ns / NS_PER_S,
            **totals,
            **self._network_values(activity, elapsed_s),
        }
        return DiagnosticStatus(
            level=verdict.level,
            name=self._name,
            message=verdict.message,
            hardware_id=self._camera.events.topic,
            values=key_values(values),
        )

    def _activity(self) -> Activity | None:
        """Sum the network's work since the last status."""
        reconstructor = self._stream.reconstructor
        if not reconstructor:
            return None
        framing = reconstructor.framing
        activity = Activity(reconstructor.model, framing.width, framing.height)
        for steps, spike_rates in _drained(self._worker.tally.work):
            activity.add(steps, spike_rates)
        return activity

    def _network_values(self, activity: Activity | None, elapsed_s: float) -> dict[str, float]:
        reconstructor = self._stream.reconstructor
        if not (activity and reconstructor):
            return {}
        rates = activity.spike_rates
        energy_mj = activity.step_energy_mj * activity.steps
        return {
            "hot_pixels": reconstructor.hot_pixels,
            "binning": reconstructor.framing.binning,
            "calibrated": int(self._worker.calibration is not None),
            "estimated_frame_energy_mj": energy_mj / max(activity.frames, 1),
            "estimated_power_mw": energy_mj / elapsed_s,
            "spike_rate/overall": overall_rate(reconstructor.model.graph, rates),
            **{f"spike_rate/{name}": rate for name, rate in rates.items()},
        }

    def _with_cure_for_loss(self, message: str) -> str:
        """Add the usual cure. The sender's shared memory overflows, which the node cannot mend."""
        if not self._camera.events.follower.is_best_effort:
            return message
        return (
            f"{message}; if messages are over 400 kB, start the driver and the node with "
            "FASTRTPS_DEFAULT_PROFILES_FILE set to evsnn_ros/config/fastdds_large_messages.xml"
        )

    def _errors(self, new: dict[str, int], health: Health) -> Iterator[_Verdict]:
        """Yield the gravest first. `new` has each total's gain since the last status."""
        tally = self._worker.tally
        topic = self._camera.events.topic
        if new["bad_messages"]:
            yield _error(f"cannot use messages: {tally.last_error}")
        if new["events_outside_sensor"] > new["events"] / 2:
            yield _error("most events lie outside the declared sensor size")
        if tally.calibration_error:
            yield _error(f"refused the calibration: {tally.calibration_error}")
        if health is Health.GONE:
            yield _error(f"no events: the publisher of {topic} is gone")
        if health is Health.SILENT:
            silent = f"no events: {topic} has been silent for over {DEAD_AFTER_NS / 1e9:g} s"
            yield _error(silent if tally.events else self._with_cure_for_loss(silent))
        if health is Health.WITHHOLDING:
            left_s = self._stream.clock.withheld_ns / NS_PER_S
            yield _error(f"the camera's clock went back; images resume in {left_s:.0f} s")

    def _warnings(
        self, new: dict[str, int], health: Health, activity: Activity | None
    ) -> Iterator[_Verdict]:
        """Yield the gravest first. `new` has each total's gain since the last status."""
        events = self._camera.events
        reconstructor = self._stream.reconstructor
        if new["dropped_messages"]:
            yield _warning(f"overloaded: dropped {new['dropped_messages']} messages; raise binning")
        merge = self._stream.governor.merge
        if merge > 1 and new["events"]:
            yield _warning(f"overloaded: merging {merge} frames into one; raise binning")
        if new["lost_messages"]:
            lost = f"{new['lost_messages']} messages were lost in transport"
            yield _warning(self._with_cure_for_loss(lost))
        if events.waiting_for:
            yield _idle(f"waiting for {events.waiting_for}")
        if not new["events"]:
            yield _idle(f"no events on {events.topic}")
        if health is Health.AHEAD:
            yield _warning("stamps are ahead of the camera's clock, which went back; call ~/reset")
        if lead_s := self._camera.imu.lead_s:
            apart = f"{abs(lead_s):.2f} s {'ahead of' if lead_s > 0 else 'behind'} the images"
            yield _warning(f"the IMU on {self._camera.imu.topic} is in another clock, {apart}")
        if self._node_settings.rectify and not self._worker.calibration:
            yield _warning("no image_rect, because there is no calibration; set `calibration`")
        if new["unusable_frames"]:
            yield _warning(
                "cannot fuse the camera's frames: they must be images of the sensor's size"
            )
        if self._stream.settings.fuse_frames and not self._worker.tally.own_frames:
            yield _warning("no frames to fuse; turn them on in the driver, or set frames_topic")
        if not new["frames"] and self._node_settings.sync_topic:
            yield _warning(
                f"no stamps on {self._node_settings.sync_topic} that match the events' time"
            )
        if not new["frames"] and reconstructor and reconstructor.settings.trigger != "none":
            yield _warning("no triggers among the events")
        rates = activity.spike_rates if activity and activity.steps >= _STEPS_TO_JUDGE else {}
        if silent := [name for name, rate in rates.items() if not rate]:
            yield _warning(
                f"silent layers: {', '.join(silent)}; the model does not suit this input"
            )
        if full := [name for name, rate in rates.items() if rate > _SATURATED]:
            yield _warning(f"saturated layers: {', '.join(full)}; lower max_events_per_pixel")
