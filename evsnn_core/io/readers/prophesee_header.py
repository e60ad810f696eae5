"""Reads the `%` lines at the start of Prophesee's `.raw` and `.dat` files."""

from __future__ import annotations

import re
from pathlib import Path

from evsnn_core.camera.events import MAX_TIME_NS
from evsnn_core.errors import RecordingError
from evsnn_core.io.readers.size import Size, stated_size

_MAX_BYTES = 1 << 16
_LINES = re.compile(rb"(?:% (?!end\r?\n)[\t\x20-\x7e\x80-\xff]*\r?\n)*(?:% end\r?\n)?")
_VGA = 640, 480
_HD = 1280, 720
_SIZE_BY_PLUGIN = {"gen3": _VGA, "gen4": _HD, "imx636": _HD, "genx320": (320, 320)}
_SYSTEMS = {
    **dict.fromkeys([21, 23, 25, 28, 29, 33, 34, 35, 41, 151, 153, 161, 162], ("2.0", _VGA)),
    **dict.fromkeys([26, 31, 39], ("2.0", _HD)),
    40: ("3.0", _VGA),
    **dict.fromkeys([30, 46, 48, 49, 50], ("3.0", _HD)),
}
"""Old headers give only the number of the camera, which OpenEB maps to an encoding and a size."""
_FIRST_LITTLE_ENDIAN_SYSTEM = 55


class Header:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            head = file.read(_MAX_BYTES)
        found = _LINES.match(head)
        self.length = found.end() if found else 0
        self.following = head[self.length :]
        """The first bytes after it."""
        self._text = head[: self.length].decode("latin-1").lower()
        self._system = self.number("system_id") or 0
        known: tuple[str | None, Size | None] = _SYSTEMS.get(self._system) or (None, None)
        self._system_encoding, self._system_size = known

    def number(self, name: str) -> int | None:
        found = re.search(rf"^% {name} +(\d{{1,30}})", self._text, re.M)
        return int(found[1]) if found else None

    @property
    def origin_us(self) -> int:
        """The time that the events count from. Only faery writes one."""
        origin_us = self.number("t0") or 0
        if 1000 * origin_us >= MAX_TIME_NS:
            raise RecordingError(f"its t0 of {origin_us} cannot be a time in microseconds")
        return origin_us

    @property
    def stated_encoding(self) -> str | None:
        found = re.search(r"% (?:evt |format evt)(\d)\.?(\d?)", self._text)
        return f"{found[1]}.{found[2] or 0}" if found else None

    @property
    def encoding(self) -> str | None:
        """The version of EVT."""
        return self.stated_encoding or self._system_encoding

    @property
    def is_legacy(self) -> bool:
        """Older cameras send the halves of an EVT 2.1 word the other way round."""
        if said := re.search(r"endianness[ =](\w+)", self._text):
            return said[1] == "legacy"
        return 0 < self._system < _FIRST_LITTLE_ENDIAN_SYSTEM

    def size(self) -> tuple[Size | None, str]:
        """The sensor's size, if the header tells it, and where it is from."""
        if size := stated_size(self._text):
            return size, "file"
        if plugin := re.search(rf"% plugin_name .*?({'|'.join(_SIZE_BY_PLUGIN)})", self._text):
            return _SIZE_BY_PLUGIN[plugin[1]], "camera's name"
        return self._system_size, "camera's name"
