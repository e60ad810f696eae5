"""`evsnn train` starts or resumes a training run."""

from __future__ import annotations

from pathlib import Path

import click

from evsnn_core.cli import options


@click.command()
@click.argument("config", type=options.FILE)
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("-o", "--output", type=options.PATH, help="The run's folder.  [default: runs/CONFIG]")
@click.option("--variant", help="One of the recipe's `variants`. It names the folder too.")
def train(
    config: Path, overrides: tuple[str, ...], output: Path | None, variant: str | None
) -> None:
    """Train a network from a recipe, or resume the run that is in the folder.

    Overrides change the recipe, as in: minutes=30 data.textures=[~/photos]
    """
    from evsnn_core.atomic import check_spared
    from evsnn_core.network.model import model_file
    from evsnn_core.training import run
    from evsnn_core.training.recipe import load_recipe

    recipe = load_recipe(config, list(overrides), variant)
    folder = output or Path("runs", variant or config.stem)
    models = [model_file(name) for name in (recipe.start_from, recipe.borrow_from) if name]
    rewritten = [folder / name for name in (run.BEST_MODEL, run.LAST_MODEL, run.CHECKPOINT)]
    check_spared([config, *models], rewritten)
    own_recipe = folder / run.RECIPE
    is_own_recipe = own_recipe.exists() and own_recipe.samefile(config)
    run.train(recipe, folder, writes_recipe=not is_own_recipe)
