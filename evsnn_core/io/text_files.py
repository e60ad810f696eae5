"""Reads text and YAML files in the encodings that editors and spreadsheets save them in."""

from __future__ import annotations

import io
import math
from pathlib import Path
from typing import IO, Any

import charset_normalizer
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

FAILED_CELL = r"#(?:[^\s#]+[!?]|\w/\w|(?i:nv))"
"""What a spreadsheet saves for a failed formula, such as `#REF!` or `#N/A`. It is no comment."""

_SAMPLE_BYTES = 1 << 16
_ENCODINGS = ["utf_8", "utf_16", "latin_1"]
_MAX_YAML_CHARACTERS = 1 << 22
_MAX_YAML_VALUES = 100_000
_MAX_YAML_DEPTH = 32


def as_text(file: IO[bytes]) -> io.TextIOWrapper:
    """Decode a file, with every line end as a line feed. A byte-order mark may remain."""
    sample = file.read(_SAMPLE_BYTES)
    file.seek(0)
    found = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    return io.TextIOWrapper(file, found[0].encoding, errors="replace")


def read_yaml(path: Path) -> Any:
    with path.open("rb") as file:
        text = as_text(file).read(_MAX_YAML_CHARACTERS + 1)
    if len(text) > _MAX_YAML_CHARACTERS:
        raise YAMLError(f"it has over {_MAX_YAML_CHARACTERS} characters")
    # OpenCV starts its files with this, which is not YAML.
    return parse_yaml(text.replace("%YAML:1.0", "", 1))


def parse_yaml(text: str) -> Any:
    _check_expanded_size(text)
    return YAML(typ="safe").load(text)


def _check_expanded_size(text: str) -> None:
    """Refuse YAML that would be vast with its aliases written out, before building any of it."""
    sizes: dict[str | None, float] = {}
    enclosing: list[tuple[str | None, float]] = []
    """The anchor of each open list or mapping, and the count of values before it."""
    count = 0.0
    for event in YAML(typ="safe").parse(text):
        if isinstance(event, AliasEvent):
            count += sizes.get(event.anchor, 1)
        elif isinstance(event, CollectionStartEvent):
            enclosing.append((event.anchor, count))
            sizes[event.anchor] = math.inf  # Until it ends, an alias would put it inside itself.
        elif isinstance(event, CollectionEndEvent):
            anchor, before = enclosing.pop()
            count += 1
            sizes[anchor] = count - before
        else:
            count += 1
        if count > _MAX_YAML_VALUES or len(enclosing) > _MAX_YAML_DEPTH:
            raise YAMLError(
                f"with its aliases written out, it has over {_MAX_YAML_VALUES} values "
                f"or {_MAX_YAML_DEPTH} levels"
            )
