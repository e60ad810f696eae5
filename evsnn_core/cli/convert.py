"""`evsnn convert` turns one of the authors' checkpoints into a model file that needs no torch."""

from __future__ import annotations

from pathlib import Path

import click

from evsnn_core.cli import options
from evsnn_core.cli.inputs import input_files
from evsnn_core.errors import OutputError


@click.command()
@click.argument("model")
@click.option("-o", "--output", type=options.PATH, required=True, help="A .safetensors file.")
@click.option("--half", is_flag=True, help="Store the synapses in half precision.")
@options.overwrite_option
def convert(model: str, output: Path, half: bool, overwrite: bool) -> None:
    """Write a model, such as the authors' EVSNN.pth, as a file that loads without torch."""
    from evsnn_core.atomic import check_spared
    from evsnn_core.network.model import load_model

    if output.suffix != ".safetensors":
        raise OutputError(f"the output must end in .safetensors, and {output} does not")
    check_spared(input_files(), [output])
    load_model(model).save(output, half=half, overwrite=overwrite)
    click.echo(f"Wrote {output}")
