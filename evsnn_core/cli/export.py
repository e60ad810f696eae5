"""`evsnn export` writes a model as ONNX."""

from __future__ import annotations

from pathlib import Path

import click

from evsnn_core.cli import options
from evsnn_core.cli.inputs import input_files
from evsnn_core.errors import OutputError


@click.command()
@options.model_option
@options.size_option(required=True, help="The sensor size.")
@click.option("-o", "--output", type=options.PATH, required=True, help="An .onnx file.")
@options.overwrite_option
def export(model: str, size: tuple[int, int], output: Path, overwrite: bool) -> None:
    """Write a model's network as ONNX, for one sensor size."""
    from evsnn_core.atomic import staged
    from evsnn_core.engines.export import export_onnx
    from evsnn_core.network.model import load_model

    if output.suffix != ".onnx":
        raise OutputError(f"the output must end in .onnx, and {output} does not")
    with staged(output, overwrite=overwrite, inputs=input_files()) as draft:
        export_onnx(load_model(model), *size, draft)
    click.echo(f"Wrote {output}")
