"""One process of a run under `torchrun`, which lists its threads during the run and after it."""

import gc
import os
import sys
from pathlib import Path

from torch.optim.optimizer import register_optimizer_step_post_hook

from evsnn_core.training.recipe import load_recipe
from evsnn_core.training.run import train

recipe, folder = map(Path, sys.argv[1:])


def list_threads(moment):
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    (folder / f"{moment}-{os.environ['RANK']}.txt").write_text("".join(names))


gc.disable()  # A lucky collection must not be what ends the threads.
register_optimizer_step_post_hook(lambda *_: list_threads("during"))
trainer = train(load_recipe(recipe, ["steps=1"]), folder)
list_threads("after")
