"""The `evsnn` command. Commands import what they need when run, so that `--help` is quick."""

from __future__ import annotations

import io
import logging
import re
import signal
import sys
import threading
from typing import Any, NoReturn

import click

from evsnn_core import __version__
from evsnn_core.cli.bench import bench
from evsnn_core.cli.convert import convert
from evsnn_core.cli.display import TerminalLog
from evsnn_core.cli.energy import energy
from evsnn_core.cli.evaluate import evaluate
from evsnn_core.cli.export import export
from evsnn_core.cli.extract import extract
from evsnn_core.cli.info import info
from evsnn_core.cli.reconstruct import reconstruct
from evsnn_core.cli.simulate import simulate
from evsnn_core.cli.study import study
from evsnn_core.cli.train import train
from evsnn_core.errors import EvsnnError
from evsnn_core.signals import STOP_SIGNALS, handle_stop_signals

_TRAIN_EXTRA = {
    "torch",
    "spikingjelly",
    "lpips",
    "skimage",
    "tensorboard",
    "huggingface_hub",
    "jinja2",
    "matplotlib",
    "onnx",
    "onnxscript",
}
_TORCH_OUT_OF_MEMORY = re.compile("can't allocate memory|out of memory")


def _get_exit_status(signal_number: int) -> int:
    """Return click's status for Ctrl-C, and the shell's convention for any other signal."""
    return 1 if signal_number == signal.SIGINT else 128 + signal_number


def _unwind_command(signal_number: int) -> NoReturn:
    if signal_number == signal.SIGINT:
        raise KeyboardInterrupt
    sys.exit(_get_exit_status(signal_number))


def _prepare_exit(signal_number: int) -> int:
    if atomic := sys.modules.get("evsnn_core.atomic"):  # Otherwise no output has been started.
        atomic.discard_partial_outputs()
    click.echo("\nAborted!", err=True)
    return _get_exit_status(signal_number)


class _Commands(click.Group):
    """Reports each error that a user can act on in one line, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        # A shell starts background jobs with SIGINT ignored, which must stay so.
        numbers = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        try:
            with handle_stop_signals(_unwind_command, _prepare_exit, numbers):
                return super().invoke(ctx)
        except (EvsnnError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except (MemoryError, RuntimeError) as error:
            # Torch has no class of its own for this on a CPU.
            if isinstance(error, RuntimeError) and not _TORCH_OUT_OF_MEMORY.search(str(error)):
                raise
            advice = "try a smaller size, model or batch"
            raise click.ClickException(f"there is too little memory; {advice}") from error
        except ModuleNotFoundError as error:
            if error.name not in _TRAIN_EXTRA:
                raise
            advice = 'in the checkout, run: pip install ".[train]"'
            advice += " (beside ROS, add: -c config/beside-ros.txt)"
            raise click.ClickException(f"this needs {error.name}; {advice}") from error


@click.group(
    cls=_Commands,
    commands=[
        info,
        reconstruct,
        bench,
        evaluate,
        energy,
        study,
        convert,
        export,
        extract,
        simulate,
        train,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__)
def main() -> None:
    """Video from event cameras with spiking networks."""
    from tqdm import tqdm

    # Its default is a named semaphore, which is reported as leaked after an exit on a signal.
    tqdm.set_lock(threading.RLock())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A path may hold any bytes.
    log = logging.getLogger("evsnn_core")
    log.setLevel(logging.INFO)
    log.handlers = [TerminalLog()]
