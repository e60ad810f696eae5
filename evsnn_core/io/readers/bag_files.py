"""Opens the files of a ROS 1 or ROS 2 bag, and gives them as topics of undecoded messages."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path, PurePath
from typing import Any

from rosbags import rosbag1, rosbag2

from evsnn_core.errors import RecordingError
from evsnn_core.io.text_files import read_yaml

_METADATA = "metadata.yaml"
_INFORMATION = "rosbag2_bagfile_information"
_SUFFIX_BY_SIGNATURE = {b"#ROSBA": ".bag", b"\x89MCAP0": ".mcap", b"SQLite": ".db3"}
_UP_TO_SUFFIXES = re.compile(r".*?((\.[a-z0-9]+){0,2})$", re.DOTALL)
"""Its first group is the last two suffixes of a name, such as `.mcap.zstd`."""


def _kind_of(part: Path) -> str:
    """The suffix that the file's first bytes call for; empty if they are not a bag's."""
    with part.open("rb") as file:
        return _SUFFIX_BY_SIGNATURE.get(file.read(6), "")


def _link_or_copy(target: Path, link: Path) -> None:
    """On Windows a symbolic link needs a privilege, and a hard link needs the same volume."""
    for create_link in (link.symlink_to, link.hardlink_to):
        with suppress(OSError):
            create_link(target)
            return
    shutil.copyfile(target, link)


class BagFiles:
    """Opening parses a whole index, which can take seconds, so readers are kept for reuse."""

    def __init__(self, path: Path) -> None:
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)
        self._idle: list[list[Any]] = []
        self._salvaged: dict[Path, Any] = {}
        self._compressed: Path | None = None
        self._parts = [path]
        self.paths = self._parts
        if path.is_dir() or path.name == _METADATA:
            self._find_parts(path if path.is_dir() else path.parent)
        self.is_ros1 = _kind_of(self._parts[0]) == ".bag"
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        readers = self._open()
        self._idle.append(readers)
        connections = [one for reader in readers for one in reader.connections]
        for connection in connections:
            if connection.msgcount:
                self.types[connection.topic] = connection.msgtype
                self.counts[connection.topic] += connection.msgcount
        if self._salvaged and not self.counts:
            raise RecordingError("it is cut short before its first whole message")

    def messages(
        self, topic: str, start_ns: int | None = None
    ) -> Generator[tuple[int, bytes], None, None]:
        """Each message of the topic, after the time at which it was recorded."""
        try:
            readers = self._idle.pop()
        except IndexError:
            readers = self._open()
        try:
            for reader in readers:
                if connections := [one for one in reader.connections if one.topic == topic]:
                    for _, t_ns, data in reader.messages(connections, start_ns):
                        yield t_ns, data
        finally:
            self._idle.append(readers)

    def _find_parts(self, bag_directory: Path) -> None:
        """The metadata is needed only to list the files, and to say how they are compressed."""
        if (bag_directory / _METADATA).exists():
            information = read_yaml(bag_directory / _METADATA)[_INFORMATION]
            names = information["relative_file_paths"]
            self._parts = [bag_directory / PurePath(name).name for name in names]
            if str(information.get("compression_mode")).lower() in ("file", "message"):
                self._compressed = self._linked_folder(information)
        else:
            parts = (one for one in bag_directory.iterdir() if one.suffix in (".mcap", ".db3"))
            self._parts = sorted(parts, key=lambda one: (len(one.name), one.name))  # _9, then _10.
        if not self._parts:
            raise RecordingError("it holds no .mcap, .db3, events.txt or columns as .npy files")
        self.paths = [bag_directory / _METADATA, *self._parts]

    def _links(self, targets: dict[str, Path]) -> Path:
        """A temporary folder of links with plain names.

        Rosbags goes by suffixes, and gives SQLite a path as a URI without quoting it.
        """
        directory = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # For Windows.
        bag_directory = Path(self._stack.enter_context(directory))
        for name, target in targets.items():
            _link_or_copy(target.resolve(strict=True), bag_directory / name)
        return bag_directory

    def _linked_folder(self, information: dict[str, Any]) -> Path:
        """A copy of a compressed bag's folder, made of links with plain names."""
        targets = {}
        for number, part in enumerate(self._parts):
            suffixes = _UP_TO_SUFFIXES.sub(r"\1", part.name, count=1)
            targets[f"{number}{suffixes}"] = part
        bag_directory = self._links(targets)
        renamed = {_INFORMATION: information | {"relative_file_paths": list(targets)}}
        (bag_directory / _METADATA).write_text(json.dumps(renamed), "utf-8")
        return bag_directory

    def _open(self) -> list[Any]:
        if self._compressed:
            return [self._stack.enter_context(rosbag2.Reader(self._compressed))]
        return [self._salvaged.get(part) or self._open_part(part) for part in self._parts]

    def _open_part(self, part: Path) -> Any:
        kind = _kind_of(part)
        if not kind and part.stat().st_size:
            raise RecordingError(f"{part.name} does not start as a bag does")
        is_plain = part.suffix == kind and re.fullmatch(r"(\w:)?[\w/. -]+", part.as_posix())
        path = part
        if kind != ".bag" and not is_plain:
            path = self._links({f"bag{kind}": part}) / f"bag{kind}"
        open_reader: Any = rosbag1.Reader if kind == ".bag" else rosbag2.Reader
        try:
            return self._stack.enter_context(open_reader(path))
        except Exception:  # Only rosbags' code runs here, and a bad index can raise any type.
            if kind == ".db3":
                raise
        from evsnn_core.io.readers.salvage import SalvagedBag

        self._salvaged[part] = SalvagedBag(part, is_ros1=kind == ".bag")
        return self._salvaged[part]
