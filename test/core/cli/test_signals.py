"""SIGINT and SIGTERM end a command during a compilation, with no traceback or partial output."""

import signal
import subprocess
import sys
import time

import pytest

from evsnn_core.atomic import SCRATCH_PREFIX
from support import ROOT, evsnn, needs_training_extra

SIGNALS_AND_STATUSES = [(signal.SIGINT, 1), (signal.SIGTERM, 143)]


def interrupt_compilation(tmp_path, signal_number, pattern, *arguments):
    """Return the exit status and stderr. The command runs in `tmp_path / "work"`."""
    (directory := tmp_path / "work").mkdir()
    marker = tmp_path / "compiling"
    script = ROOT / "test/block_compilation.py"
    command = sys.executable, script, marker, pattern, "evsnn_core.cli", *arguments
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not marker.exists():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.05)
            process.send_signal(signal_number)
            _, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    return process.returncode, stderr


@pytest.mark.parametrize(("signal_number", "expected_status"), SIGNALS_AND_STATUSES)
def test_a_signal_aborts_a_compiling_command(bag, tmp_path, signal_number, expected_status):
    arguments = "reconstruct", bag, "-o", "out.mp4"
    status, stderr = interrupt_compilation(
        tmp_path, signal_number, f"{SCRATCH_PREFIX}*", *arguments
    )
    assert status == expected_status
    assert stderr.endswith("Aborted!\n") and "Traceback" not in stderr
    assert not list((tmp_path / "work").iterdir())


@pytest.mark.parametrize(("signal_number", "expected_status"), SIGNALS_AND_STATUSES)
def test_a_signal_outside_a_compilation_unwinds_the_command(
    bag, tmp_path, monkeypatch, request, signal_number, expected_status
):
    original_handler = signal.signal(signal_number, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal_number, original_handler))
    monkeypatch.setattr("PIL.Image.Image.save", lambda *_, **__: signal.raise_signal(signal_number))
    evsnn("reconstruct", bag, "-o", tmp_path / "out", status=expected_status)
    assert not list(tmp_path.iterdir())
    assert signal.getsignal(signal_number) is signal.default_int_handler


@pytest.mark.parametrize(("step_index", "expected_status"), [(0, 143), (1, 0)])
def test_training_aborts_in_its_compiling_step_and_saves_after_it(
    tmp_path, step_index, expected_status
):
    needs_training_extra()
    script = f"""
import signal
from evsnn_core.cli import main
from evsnn_core.training.trainer import Trainer

def train_step(self, original=Trainer.train_step):
    if self.step == {step_index}:
        signal.raise_signal(signal.SIGTERM)
    return original(self)

Trainer.train_step = train_step
main()
"""
    recipe = ROOT / "test/core/training/tiny.yaml"
    command = sys.executable, "-c", script, "train", recipe, "-o", tmp_path
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == expected_status and "Traceback" not in result.stderr
    is_saved = (tmp_path / "checkpoint.pt").exists()
    assert is_saved == ("step 2 of 6" in result.stderr) == (step_index > 0)
