"""Scores the default model on synthetic cases and on recordings, with the effect of each stage."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

import click
from quality.artifacts import ARTIFACTS
from quality.geometry import GEOMETRY
from quality.rendering import Variant
from quality.scenes import SCENES
from quality.scoring import score_case
from tabulate import tabulate

from evsnn_core import Settings, load_model, open_recording
from evsnn_core.evaluation.contenders import Contender, FolderContender, ModelContender
from evsnn_core.evaluation.metrics import Scorer, Scores, mean_scores
from evsnn_core.evaluation.protocols import Cut
from evsnn_core.evaluation.scoring import score_sequence
from evsnn_core.io.images import PICTURE_SUFFIXES
from evsnn_core.pipeline.chain import OPTIONAL_STAGES

CASES = {**SCENES, **ARTIFACTS, **GEOMETRY}
_MIN_CASE_EFFECT = 0.03
_MIN_RECORDING_EFFECT = 0.005
_EXISTING_PATH = click.Path(exists=True, path_type=Path)


def describe_effects(scores: Sequence[float], stages: Sequence[str], min_effect: float) -> str:
    """`scores` are that with all stages, and then that without each of `stages`."""
    effects = {stage: scores[0] - score for stage, score in zip(stages, scores[1:], strict=True)}
    largest_first = sorted(effects.items(), key=lambda item: -abs(item[1]))
    return ", ".join(
        f"{stage} {effect:+.3f}" for stage, effect in largest_first if abs(effect) >= min_effect
    )


def list_photographs(directory: Path) -> tuple[Path, ...]:
    """The order is numeric for names such as 2.jpg and 10.jpg."""
    paths = [path for path in directory.iterdir() if path.suffix.lower() in PICTURE_SUFFIXES]
    if not paths:
        raise click.BadParameter(f"expected photographs in {directory}, but found none")
    return tuple(sorted(paths, key=lambda path: (len(path.stem), path.stem)))


def print_case_scores(
    names: Collection[str], photographs: tuple[Path, ...], variant_count: int, stages: Sequence[str]
) -> None:
    rows = []
    for name in names:
        configurations = [[], *([stage] for stage in stages)]
        scores = score_case(CASES[name](Variant(photographs, 0)), configurations)
        variants = [CASES[name](Variant(photographs, n)) for n in range(1, variant_count + 1)]
        varied = [score_case(case)[0] for case in variants]
        rows.append([name, scores[0], *varied, describe_effects(scores, stages, _MIN_CASE_EFFECT)])
    headers = [
        "Case",
        "Score",
        *(f"Variant {n + 1}" for n in range(variant_count)),
        "Stage effects",
    ]
    click.echo(tabulate(rows, headers, tablefmt="github", floatfmt=".2f"))


def score_recording(path: Path, contenders: Sequence[Contender], scorer: Scorer) -> list[Scores]:
    recording = open_recording(path)
    result = score_sequence(path.stem, recording, contenders, scorer, Cut(), lambda items, _: items)
    return [mean_scores(track.scored) for track in result.tracks.values()]


def print_recording_scores(
    paths: Sequence[Path], baselines: Sequence[Path], stages: Sequence[str], *, with_lpips: bool
) -> None:
    model = load_model()
    methods: list[Contender] = [ModelContender("pa-evsnn-rt", model, Settings())]
    methods += [FolderContender(directory.name, directory) for directory in baselines]
    ablations = [ModelContender(stage, model, Settings(), (stage,)) for stage in stages]
    scorer = Scorer(with_lpips=with_lpips)
    rows = []
    for path in paths:
        scores = score_recording(path, methods, scorer)
        ablated = score_recording(path, ablations, Scorer(with_lpips=False)) if stages else []
        ssims = [one.ssim for one in (scores[0], *ablated)]
        effects = describe_effects(ssims, stages, _MIN_RECORDING_EFFECT)
        for index, (method, one) in enumerate(zip(methods, scores, strict=True)):
            rows.append([path.stem, method.name, *one, "" if index else effects])
    headers = ["Recording", "Method", "MSE", "SSIM", "LPIPS", "Flicker", "Stage effects on SSIM"]
    click.echo(tabulate(rows, headers, tablefmt="github", floatfmt=".3f"))


@click.command()
@click.argument("recordings", type=_EXISTING_PATH, nargs=-1)
@click.option("--photographs", type=_EXISTING_PATH, help="Run the synthetic cases on these.")
@click.option("--case", "names", type=click.Choice(list(CASES)), multiple=True, help="Only this.")
@click.option("--variants", default=0, help="Repeats with other photographs, speeds and seeds.")
@click.option("--frames", type=_EXISTING_PATH, multiple=True, help="A baseline's frames.")
@click.option("--ablate", is_flag=True, help="Also disable each stage alone.")
@click.option("--lpips/--no-lpips", default=True)
def main(
    recordings: Sequence[Path],
    photographs: Path | None,
    names: Sequence[str],
    variants: int,
    frames: Sequence[Path],
    ablate: bool,
    lpips: bool,
) -> None:
    """A stage's effect is the score with all stages, minus the score without that one."""
    if not photographs and not recordings:
        raise click.UsageError("expected recordings, --photographs or both")
    stages = list(OPTIONAL_STAGES) if ablate else []
    if photographs:
        print_case_scores(names or CASES, list_photographs(photographs), variants, stages)
    if recordings:
        print_recording_scores(recordings, frames, stages, with_lpips=lpips)


if __name__ == "__main__":
    main()
