"""The package as a whole: what it imports, its version, and its agreement with the manual."""

import re
import subprocess
import sys

import msgspec
from ruamel.yaml import YAML

import evsnn_core
from support import ROOT


def test_reconstruction_never_imports_torch_or_ros(bag, tmp_path):
    script = f"""
import sys
from evsnn_core.cli import main
main(["reconstruct", {str(bag)!r}, "-o", {str(tmp_path / "out")!r}], standalone_mode=False)
main(["simulate", "--seconds", "0.1", "-o", {str(tmp_path / "a.bag")!r}], standalone_mode=False)
assert not {{"torch", "spikingjelly", "rclpy", "h5py", "cv2"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(list((tmp_path / "out").glob("*.png"))) == 30


def test_versions_agree():
    assert f"<version>{evsnn_core.__version__}</version>" in (ROOT / "package.xml").read_text()
    assert f'version="{evsnn_core.__version__}"' in (ROOT / "setup.py").read_text()


def test_config_and_manual_hold_the_defaults():
    defaults = msgspec.to_builtins(evsnn_core.Settings())
    config = YAML(typ="safe").load(ROOT / "config/evsnn.yaml")["/**"]["ros__parameters"]
    assert defaults.items() <= config.items()
    rows = re.findall(r"^\| `(\w+)` \| `(.*?)` \|", (ROOT / "docs/node.md").read_text(), re.M)
    assert {name: YAML(typ="safe").load(value) for name, value in rows} == config


def test_the_manuals_python_example_runs(bag, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/usage.md").read_text(), re.S)[1]
    code = example.replace("recording.bag", str(bag))
    result = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, cwd=tmp_path
    )
    assert len(result.stdout.splitlines()) == 30
