"""The thread that carries one camera's messages into its live stream, and the frames out."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from rclpy.node import Node

from evsnn_core.camera.calibration import Calibration
from evsnn_core.camera.events import NS_PER_S
from evsnn_core.camera.packets import Packet
from evsnn_core.errors import RecordingError, SettingsError
from evsnn_core.io.messages.topics import IMAGE_TYPE
from evsnn_core.io.messages.wire import MessageDecoder, decode_image
from evsnn_core.pipeline.live import LiveStream, Stamped
from evsnn_core.pipeline.reconstructor import Reconstructor
from evsnn_core.pipeline.silence import HostTime
from evsnn_ros.messages import header_message
from evsnn_ros.node.inbox import Inbox, Message
from evsnn_ros.node.publishing import Publishers
from evsnn_ros.parameters import NodeSettings

_NEW_SEQUENCE_GAP = 1_000_000
"""A larger jump in a packet's number is a new publisher, not a loss."""
_IDLE_S = 0.01
"""While no message waits, the stream is told the time this often."""
_RECENT = 20_000


@dataclass
class Tally:
    """Totals since the start, and what diagnostics have not yet taken."""

    events: int = 0
    frames: int = 0
    own_frames: int = 0
    lost_messages: int = 0
    bad_messages: int = 0
    last_error: str = ""
    calibration_error: str = ""
    latencies_s: deque[float] = field(default_factory=lambda: deque(maxlen=_RECENT))
    work: deque[tuple[int, dict[str, float]]] = field(default_factory=lambda: deque(maxlen=_RECENT))
    """The steps and spike rates of frames for which the network ran."""


class Worker:
    """Only `run`'s thread touches the stream. Other threads put their calls into the `inbox`.

    They may read the public attributes, and call `present_stamp_ns`.
    """

    def __init__(
        self,
        node: Node,
        node_settings: NodeSettings,
        stream: LiveStream,
        publishers: Publishers,
        frame_id: str,
    ) -> None:
        self._node = node
        self._publishers = publishers
        self._fixed_frame_id = frame_id
        self._frame_id = frame_id
        self._decoders: dict[str, MessageDecoder] = {}
        self._given_calibration: Calibration | None = None
        self._calibrated_for: Reconstructor | None = None
        self._expected_sequence: int | None = None
        self._dropped = 0
        self.stream = stream
        self.inbox = Inbox(node_settings.queue_megabytes * 1e6, node_settings.max_lag_s)
        self.tally = Tally()
        self.calibration: Calibration | None = None
        self.has_publisher = False

    def run(self) -> None:
        ticked_s = time.monotonic()
        while not self.inbox.is_closed:
            item = self.inbox.get(_IDLE_S)
            if isinstance(item, Message) and item.type_name == IMAGE_TYPE:
                self._fuse(item)
            elif isinstance(item, Message):
                self._reconstruct(item)
            elif item:
                item()
            # Cues and frames can come so often that the wait above never runs out.
            if not self.inbox.has_messages and time.monotonic() - ticked_s >= _IDLE_S:
                ticked_s = time.monotonic()
                self._publish(self.stream.tick(self._now(), has_driver=self.has_publisher))

    def reset(self) -> None:
        self.stream.reset()

    def flush(self) -> None:
        self._publish(self.stream.flush(self._now()))

    def cue(self, stamp_ns: int) -> None:
        self._publish(self.stream.cue(stamp_ns, self._now()))

    def calibrate(self, given: Calibration | None) -> None:
        """Take the sensor's calibration, and fit it to the present crop and binning."""
        reconstructor = self.stream.reconstructor
        self._given_calibration = given
        self._calibrated_for = reconstructor
        self.calibration = None
        self.tally.calibration_error = ""
        if given and reconstructor:
            sensor = reconstructor.width, reconstructor.height
            try:
                self.calibration = given.framed(sensor, reconstructor.framing)
            except SettingsError as error:
                self.refuse_calibration(error)

    def refuse_calibration(self, error: SettingsError) -> None:
        self.calibration = None
        self.tally.calibration_error = str(error)
        self._node.get_logger().error(f"refused the calibration: {error}")

    def present_stamp_ns(self) -> int | None:
        return self.stream.present_stamp_ns(self._now())

    def _now(self, steady_s: float | None = None) -> HostTime:
        clock = self._node.get_clock()
        steady_ns = round((steady_s or time.monotonic()) * NS_PER_S)
        return HostTime(clock.now().nanoseconds, steady_ns, clock.ros_time_is_active)

    def _reconstruct(self, message: Message) -> None:
        started_s = time.monotonic()
        earlier_reconstructor = self.stream.reconstructor
        try:
            packet = self._decode(message)
            self._frame_id = self._fixed_frame_id or packet.frame_id
            published = self._publish(self.stream.push(packet, self._now(message.received_s)))
        except (RecordingError, SettingsError) as error:
            self.tally.bad_messages += 1
            self.tally.last_error = str(error)
            self._node.get_logger().error(f"skipped a message: {error}", throttle_duration_sec=5)
            return
        if self.stream.reconstructor is not earlier_reconstructor:
            self.inbox.forgive_wait()  # Setting up for a sensor takes a while on a slow machine.
        finished_s = time.monotonic()
        self.stream.note_load(message.received_s, started_s, finished_s)
        self.tally.events += len(packet.events)
        if published:
            self.tally.latencies_s.append(finished_s - message.received_s)
        self._count_lost(packet, message)
        if packet.sequence is not None:
            self._publishers.progress(packet.sequence)

    def _fuse(self, message: Message) -> None:
        try:
            self.stream.fuse(*decode_image(message.data))
            self.tally.own_frames += 1
        except RecordingError as error:
            self.stream.losses.unusable_frames += 1
            self._node.get_logger().warning(f"skipped a frame: {error}", throttle_duration_sec=5)

    def _decode(self, message: Message) -> Packet:
        if message.type_name not in self._decoders:
            self._decoders[message.type_name] = MessageDecoder(message.type_name)
        return self._decoders[message.type_name].decode(message.data)

    def _count_lost(self, packet: Packet, message: Message) -> None:
        """Count the gaps in the packets' numbers that the inbox did not cause."""
        dropped = message.dropped_before - self._dropped
        self._dropped = message.dropped_before
        if packet.sequence is None:
            return
        if self._expected_sequence is not None:
            missing = packet.sequence - self._expected_sequence - dropped
            if 0 < missing < _NEW_SEQUENCE_GAP:
                self.tally.lost_messages += missing
        self._expected_sequence = packet.sequence + 1

    def _publish(self, frames: Iterable[Stamped]) -> int:
        """Publish the frames, and give their number."""
        before = self.tally.frames
        for stamp_ns, frame in frames:
            reconstructor = self.stream.reconstructor
            assert reconstructor
            self._refit_calibration()
            header = header_message(stamp_ns, self._frame_id)
            self._publishers.frame(header, frame, self.calibration, reconstructor)
            self.tally.frames += 1
            if frame.steps:
                self.tally.work.append((frame.steps, frame.spike_rates))
        self._refit_calibration()
        return self.tally.frames - before

    def _refit_calibration(self) -> None:
        """A sensor of another size has a new reconstructor, which the calibration must fit."""
        if self.stream.reconstructor is not self._calibrated_for:
            self.calibrate(self._given_calibration)
