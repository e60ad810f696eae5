"""Reads a recipe: the YAML file that says what to train, on what, and for how long.

docs/training.md describes every key.
"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from ruamel.yaml.error import YAMLError

from evsnn_core.errors import SettingsError
from evsnn_core.io.text_files import parse_yaml, read_yaml
from evsnn_core.network.model import OutputScale
from evsnn_core.schema import Schema
from evsnn_core.settings import DEFAULT_MODEL

Count = Annotated[int, Meta(ge=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Share = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(ge=0.01, le=600)]
Speed = Annotated[float, Meta(ge=2, le=2000)]


class FaultShares(Schema, frozen=True):
    """The share of simulated streams that have each fault. One stream may have several."""

    lost_packets: Share = 0.0
    rate_limit: Share = 0.0
    saturation: Share = 0.0
    flicker: Share = 0.0
    row_noise: Share = 0.0
    stars: Share = 0.0
    blinking_lights: Share = 0.0
    small_objects: Share = 0.0
    fast_motion: Share = 0.0
    unequal_thresholds: Share = 0.0


class Data(Schema, frozen=True):
    """Where streams come from, and how they are cut."""

    textures: tuple[str, ...] = ()
    procedural_textures: Annotated[int, Meta(ge=0, le=4096)] = 128
    recordings: tuple[str, ...] = ()
    recorded_share: Share = 0.25
    batch: Count = 8
    crop: Annotated[int, Meta(ge=16, le=1024)] = 96
    windows: Annotated[int, Meta(ge=2, le=1024)] = 8
    stream_s: tuple[Seconds, Seconds] = (1.0, 10.0)
    speeds: tuple[Speed, Speed] = (18.0, 260.0)
    slow_share: Share = 0.38
    faults: FaultShares = FaultShares()

    def __post_init__(self) -> None:
        for name in ("stream_s", "speeds"):
            low, high = getattr(self, name)
            if low > high:
                raise ValueError(f"{name} must go from low to high")


class Loss(Schema, frozen=True):
    """What the network should give, and the weight of each term of the loss."""

    target: OutputScale = "log"
    l1: Weight = 1.0
    l2: Weight = 0.0
    ssim: Weight = 0.5
    gradient: Weight = 1.0
    lpips: Weight = 0.0
    lpips_share: Annotated[float, Meta(gt=0, le=1)] = 1.0
    lpips_crop: Annotated[int, Meta(ge=16)] = 1024
    temporal: Weight = 0.0
    temporal_from: Count = 1
    stillness: Weight = 0.0
    spike_rate: Weight = 0.0
    spike_rate_target: Share = 0.0


class Optimizer(Schema, frozen=True):
    learning_rate: Weight = 2e-3
    muon_learning_rate: Weight = 0.0
    weight_decay: Weight = 0.0
    warmup_steps: Annotated[int, Meta(ge=0)] = 50
    decay_share: Share = 0.4
    average_steps: Count = 1
    frozen_norm_share: Share = 0.0
    gradient_clip: Annotated[float, Meta(gt=0)] = 1.0


class Recipe(Schema, frozen=True):
    network: str = DEFAULT_MODEL
    network_options: dict[str, Any] = {}
    start_from: str | None = None
    borrow_from: str | None = None
    steps: Count = 10_000
    minutes: Annotated[float, Meta(gt=0)] | None = None
    total_minutes: Annotated[float, Meta(gt=0)] | None = None
    validate_every: Count = 500
    checkpoint_every_s: Weight = 60.0
    seed: Annotated[int, Meta(ge=0)] = 0
    device: str = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: bool = False
    data: Data = Data()
    validation: Data = Data(procedural_textures=16, crop=128, windows=64)
    loss: Loss = Loss()
    optimizer: Optimizer = Optimizer()


def load_recipe(
    path: Path, overrides: list[str] | None = None, variant: str | None = None
) -> Recipe:
    """Read a YAML recipe, then one of its `variants`, then overrides such as `data.crop=64`."""
    try:
        changes = _changes_in_file(path, variant)
        changes += [_change_of(override) for override in overrides or []]
        fields = msgspec.to_builtins(Recipe())
        for change in changes:
            fields = _merged(fields, change)
        return msgspec.convert(fields, Recipe, strict=False)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        on_one_line = " ".join(str(error).split())
        raise SettingsError(f"recipe {path}: {on_one_line}") from error


def plain_fields(recipe: Recipe) -> dict[str, Any]:
    """Give the recipe as JSON would hold it, with lists in place of tuples."""
    return msgspec.json.decode(msgspec.json.encode(recipe), type=dict[str, Any])


def _changes_in_file(path: Path, variant: str | None) -> list[Any]:
    """Give the file's own keys, and then those of the chosen variant."""
    own = msgspec.convert(read_yaml(path) or {}, dict[str, Any])
    variants = msgspec.convert(own.pop("variants", {}), dict[str, Any])
    if variant is None:
        return [own]
    if variant not in variants:
        known = ", ".join(variants) or "none"
        raise SettingsError(f"{path} has no variant {variant!r}; it has {known}")
    return [own, variants[variant]]


def _change_of(override: str) -> Any:
    """Turn `data.crop=64` into `{"data": {"crop": 64}}`."""
    keys, separator, text = override.partition("=")
    if not separator:
        raise SettingsError(f"{override!r} must have the form key=value")
    change = parse_yaml(text)
    for key in reversed(keys.split(".")):
        change = {key: change}
    return change


def _merged(base: Any, change: Any) -> Any:
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {key: _merged(base.get(key), value) for key, value in change.items()}
    return change
