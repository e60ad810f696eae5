"""Scores the trajectories that SLAM systems recovered from the folders of slam.py."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np
from slam_euroc import TRUTH

from evsnn_core.arrays import Doubles
from evsnn_core.camera.events import NS_PER_S

TRUE_FRAMES = "true-frames"
_SLOT_S = 0.25
"""A slot of time counts as tracked if it has a pose. COLMAP's images are 0.13 s apart."""
_LEAST_TRACKED = 0.9
"""A run must track this share of the time from its first pose to the end."""
_LATEST_START_S = 1.5
_LATEST_MONO_START_S = 4.5
"""One camera must move some way before it can start a map."""
_MOST_ERROR = 0.1
"""A run has diverged if its error is more than this share of the path's length."""
_LATEST_TIME_S = 1e12
"""A larger time must be in nanoseconds."""
_LEAST_SPREAD = 1e-30


def read_positions(path: Path) -> Doubles:
    """Read seconds, x, y and z [N, 4] from lines that begin with a time and a position."""
    lines = (line.replace(",", " ").split() for line in path.read_text().splitlines())
    rows = [line[:4] for line in lines if line and not line[0].startswith("#")]
    table = np.array(rows, float).reshape(-1, 4)
    is_in_ns = table[:, 0] > _LATEST_TIME_S
    table[is_in_ns, 0] /= NS_PER_S
    return table


def _fit_error_m(estimate: Doubles, truth: Doubles, *, is_metric: bool) -> float:
    """Give the RMS error after Umeyama's fit of a rotation, a shift and, unless metric, a scale."""
    estimate = estimate - estimate.mean(0)
    truth = truth - truth.mean(0)
    left, strengths, right = np.linalg.svd(truth.T @ estimate)
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
    rotation = left * signs @ right
    spread = max(np.square(estimate).sum(), _LEAST_SPREAD)
    scale = 1 if is_metric else strengths @ signs / spread
    errors = scale * estimate @ rotation.T - truth
    return float(np.sqrt(np.square(errors).sum(1).mean()))


def score(estimate: Doubles, truth: Doubles, system: str) -> float:
    """Give the RMS distance in metres, or infinity for a run that was lost.

    Both paths are as `read_positions` gives them. Words in the system's name say what it can know.
    """
    start_s, end_s = truth[[0, -1], 0]
    is_usable = np.isfinite(estimate).all(1) & (estimate[:, 0] >= start_s)
    estimate = estimate[is_usable & (estimate[:, 0] < end_s)]
    latest_s = start_s + (_LATEST_MONO_START_S if "mono" in system else _LATEST_START_S)
    if not len(estimate) or estimate[:, 0].min() > latest_s:
        return np.inf
    slots = np.unique((end_s - estimate[:, 0]) // _SLOT_S)
    if len(slots) < _LEAST_TRACKED * (slots.max() + 1):
        return np.inf
    true_positions = np.column_stack(
        [np.interp(estimate[:, 0], truth[:, 0], axis) for axis in truth.T[1:]]
    )
    is_metric = "stereo" in system or "inertial" in system
    error_m = _fit_error_m(estimate[:, 1:], true_positions, is_metric=is_metric)
    length_m = np.linalg.norm(np.diff(truth[:, 1:], axis=0), axis=1).sum()
    return error_m if error_m <= _MOST_ERROR * length_m else np.inf


def _in_mm(error_m: float) -> str:
    return f"{1000 * error_m:.1f}" if np.isfinite(error_m) else "lost"


def _cell(runs: Sequence[float]) -> str:
    if not runs:
        return ""
    lost = np.isinf(runs).sum()
    note = f" ({lost} of {len(runs)} lost)" if 0 < lost < len(runs) else ""
    return _in_mm(float(np.median(runs))) + note


def _row_order(row: tuple[str, str]) -> tuple[str, bool, bool, str]:
    """Sort by system. Within one, the true frames come first, then ours, then the peers'."""
    system, pictures = row
    return system, pictures != TRUE_FRAMES, pictures != "ours", pictures


def table(folder: Path) -> Iterator[str]:
    """Give Markdown lines for each `SCENE/PICTURES/paths/SYSTEM.txt`, or `SYSTEM.N.txt`."""
    runs: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(folder.glob("*/*/paths/*.txt")):
        scene, pictures = path.relative_to(folder).parts[:2]
        system = path.name.split(".")[0]
        truth = read_positions(folder / scene / pictures / "mav0" / TRUTH)
        runs[system, pictures][scene].append(score(read_positions(path), truth, system))
    if not runs:
        raise click.ClickException(f"{folder} has no SCENE/PICTURES/paths/SYSTEM.txt")
    scenes = sorted({scene for by_scene in runs.values() for scene in by_scene})
    yield f"| System | Pictures | {' | '.join(scenes)} | Median |"
    yield "|---" * (len(scenes) + 3) + "|"
    for row in sorted(runs, key=_row_order):
        median_m = float(np.median([np.median(repeats) for repeats in runs[row].values()]))
        cells = [*row, *(_cell(runs[row].get(scene, [])) for scene in scenes), _in_mm(median_m)]
        yield f"| {' | '.join(cells)} |"


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Print the RMS error in millimetres of every trajectory under FOLDER."""
    click.echo("\n".join(table(folder)))


if __name__ == "__main__":
    main()
