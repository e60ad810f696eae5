"""Runs the kernels' property tests again, in processes that detect out-of-bounds access."""

import os
import subprocess
import sys

import pytest

from support import ROOT

VOXEL_TESTS = ["camera/test_voxel.py", "camera/test_voxel_bounds.py"]
DECODER_TESTS = [
    "io/test_wire.py",
    "io/test_damage.py",
    "io/test_number_rows.py",
    "io/test_camera_files.py::test_ecf_is_exact_and_a_cut_or_damaged_chunk_is_refused_or_harmless",
]


def run_pytest(test_ids, *options, **environment):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
    command += [f"test/core/{test_id}" for test_id in test_ids]
    result = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[:4000]


def test_decoders_and_voxel_grid_pass_with_numba_bounds_checks():
    proof = "checks_enabled.py::test_numba_checks_bounds"
    run_pytest([proof, *DECODER_TESTS, *VOXEL_TESTS], NUMBA_BOUNDSCHECK="1")


@pytest.mark.linux
def test_voxel_grid_and_sparse_engine_pass_behind_guard_pages():
    proof = "checks_enabled.py::test_guard_pages_touch_the_buffers"
    run_pytest([proof, *VOXEL_TESTS, "engines/test_engine_bounds.py"], "-p", "guard_pages")
