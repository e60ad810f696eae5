"""`python -m evsnn_core.cli`, which is also how `torchrun` starts training."""

from evsnn_core.cli import main

main(prog_name="evsnn")
