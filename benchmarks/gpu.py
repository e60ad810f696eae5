"""Times the dense engine on a GPU beside eager PyTorch on the same card, transfers included."""

from __future__ import annotations

import statistics
import time

import click
import numpy as np
import torch
from eager import eager_step

from evsnn_core.engines import create_engine
from evsnn_core.network.model import load_model, shipped_models

SIZES = ((240, 180), (346, 260), (640, 480), (1280, 720))
_ROUNDS = 4
_STEPS_PER_ROUND = 15


@click.command()
@click.argument("models", nargs=-1)
def main(models: tuple[str, ...]) -> None:
    """Print the median milliseconds of a step. Dense work does not depend on the input."""
    click.echo(torch.cuda.get_device_name())
    for name in models or shipped_models():
        model = load_model(name)
        for size in SIZES:
            width, height = (side + -side % model.graph.size_multiple for side in size)
            torch.compiler.reset()
            shape = height, width, model.graph.input_channels
            voxels = np.random.default_rng(0).normal(size=shape).astype(np.float32)
            steps = {
                "ours": create_engine(model, height, width, device="cuda", exact=False).step,
                "eager": eager_step(model, height, width, "cuda"),
            }
            times: dict[str, list[float]] = {who: [] for who in steps}
            for who in list(steps) * _ROUNDS:
                for _ in range(_STEPS_PER_ROUND):
                    start = time.perf_counter()
                    steps[who](voxels)
                    times[who].append(1000 * (time.perf_counter() - start))
            ours, eager = map(statistics.median, times.values())
            click.echo(
                f"{name} {size[0]}x{size[1]}: {ours:.2f}; eager {eager:.2f}; {eager / ours:.1f}x"
            )


if __name__ == "__main__":
    main()
