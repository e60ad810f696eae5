"""Where frames go: a folder of PNG files, an MP4 video, or a bag."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from evsnn_core.arrays import Bytes
from evsnn_core.atomic import SCRATCH_PREFIX, staged
from evsnn_core.camera.calibration import Calibration
from evsnn_core.errors import OutputError
from evsnn_core.io.recording import ImuSample
from evsnn_core.io.time_lists import format_seconds

Sink = Callable[[int, Bytes], None]
"""Takes a time in nanoseconds and an image."""

BAG_SUFFIXES = (".bag", ".mcap")

_ADVICE = "give a folder, an .mp4, a .bag or an .mcap"
_QUEUED_FRAMES = 8
_UNWRITTEN_SUFFIXES = (".avi", ".mkv", ".mov", ".webm", ".gif", ".png", ".db3")
"""Whoever gives one of these does not mean a folder."""
_OUR_FILES = re.compile(rf"frame_\d{{6,}}\.png|timestamps\.txt|{re.escape(SCRATCH_PREFIX)}\w+")


class Camera(NamedTuple):
    """What a bag holds beside the pictures."""

    frame_id: str = "camera"
    calibration: Calibration | None = None
    rectifies: bool = False
    imu: Iterable[ImuSample] = ()

    def calibration_of(self, image: Bytes) -> Calibration | None:
        """The calibration, if there is one and it is for pictures of this size."""
        known = self.calibration
        return known if known and (known.height, known.width) == image.shape else None

    def rectified(self, image: Bytes) -> Bytes:
        calibration = self.calibration_of(image)
        if calibration is None:
            height, width = image.shape
            raise OutputError(f"there is no calibration to rectify {width}x{height} by")
        return calibration.rectify(image)


@contextmanager
def _folder(path: Path) -> Iterator[Sink]:
    from PIL import Image

    path.mkdir()
    count = 0
    with (path / "timestamps.txt").open("w", encoding="utf-8") as stamps:

        def write(t_ns: int, image: Bytes) -> None:
            nonlocal count
            # Run-length coding is several times quicker than a full search, and no larger here.
            Image.fromarray(image).save(path / f"frame_{count:06d}.png", compress_type=3)
            print(format_seconds(t_ns), file=stamps)
            count += 1

        yield write


@contextmanager
def _video(path: Path, play_at_hz: float | None) -> Iterator[Sink]:
    from evsnn_core.io.writers.video import write_video

    with write_video(path, play_at_hz) as video:
        yield video.write


@contextmanager
def _bag(path: Path, camera: Camera) -> Iterator[Sink]:
    from evsnn_core.io.writers.bag import write_bag

    samples = iter(camera.imu)
    with write_bag(path) as bag:
        waiting = next(samples, None)

        def write_imu(until_ns: float) -> None:
            nonlocal waiting
            while waiting and waiting.t_ns <= until_ns:
                bag.imu("/evsnn/imu", waiting)
                waiting = next(samples, None)

        def write(t_ns: int, image: Bytes) -> None:
            write_imu(t_ns)
            height, width = image.shape
            info = camera.calibration_of(image) or Calibration(width, height)
            bag.image("/evsnn/image_raw", t_ns, camera.frame_id, image)
            bag.camera_info("/evsnn/camera_info", t_ns, camera.frame_id, info)
            if camera.rectifies:
                bag.image("/evsnn/image_rect", t_ns, camera.frame_id, camera.rectified(image))

        yield write
        write_imu(math.inf)


@contextmanager
def _sink_for(path: Path, camera: Camera, play_at_hz: float | None) -> Iterator[Sink]:
    """A bag holds the raw picture beside the rectified one. The others hold only one of them."""
    suffix = path.suffix.lower()
    if suffix in BAG_SUFFIXES:
        with _bag(path, camera) as write_both:
            yield write_both
        return
    pictures = _video(path, play_at_hz) if suffix == ".mp4" else _folder(path)
    with pictures as write:

        def write_rectified(t_ns: int, image: Bytes) -> None:
            write(t_ns, camera.rectified(image))

        yield write_rectified if camera.rectifies else write


def _check_output(path: Path, play_at_hz: float | None) -> None:
    suffix = path.suffix.lower()
    if play_at_hz and suffix != ".mp4":
        raise OutputError(f"only an .mp4 has a speed to play at, and {path} is none")
    if suffix in _UNWRITTEN_SUFFIXES:
        raise OutputError(f"cannot write {path.suffix}; {_ADVICE}")
    if path.is_dir() and not all(_OUR_FILES.fullmatch(one.name) for one in path.iterdir()):
        raise OutputError(f"{path} holds files other than frames; choose another name")
    if suffix not in (".mp4", *BAG_SUFFIXES) and path.is_file():
        raise OutputError(f"{path} is a file; {_ADVICE}")


@contextmanager
def open_sink(
    path: Path,
    camera: Camera | None = None,
    *,
    overwrite: bool = False,
    play_at_hz: float | None = None,
    inputs: Iterable[Path] = (),
) -> Iterator[Sink]:
    """Write on a thread of its own. The result appears at `path` only once it is whole.

    With `play_at_hz`, a video shows so many frames a second, whatever their own times.
    None of `inputs` is ever replaced.
    """
    _check_output(path, play_at_hz)
    pending: deque[Future[None]] = deque()
    with (
        staged(path, overwrite=overwrite, inputs=inputs) as draft,
        _sink_for(draft, camera or Camera(), play_at_hz) as write,
        ThreadPoolExecutor(1) as pool,
    ):

        def queue(t_ns: int, image: Bytes) -> None:
            pending.append(pool.submit(write, t_ns, image))
            if len(pending) > _QUEUED_FRAMES:
                pending.popleft().result()

        yield queue
        for future in pending:
            future.result()
