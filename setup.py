"""Metadata lives here because colcon cannot build from a `[project]` table."""

import os
import sys
from glob import glob
from importlib.util import find_spec

from setuptools import find_packages, setup

PACKAGE = "evsnn_ros"

# Otherwise pip would try to compile h5py. A system that has its own h5py can build with colcon.
if sys.version_info >= (3, 15) and not find_spec("h5py"):
    sys.exit(
        "evsnn_ros needs Python 3.10 to 3.14; "
        "get 3.14 with 'uv python install 3.14', 'pyenv install 3.14' or from python.org"
    )

# Apt's colcon would give the executables the system's Python, which lacks our libraries.
python = "/usr/bin/env python3"
if (venv := os.environ.get("VIRTUAL_ENV")) and " " not in venv:
    python = f"{venv}/bin/python3"
    if "develop" in sys.argv:  # That is --symlink-install, which takes no option for it.
        os.environ["__PYVENV_LAUNCHER__"] = python

setup(
    name=PACKAGE,
    version="0.2.0",
    description="Video from event cameras with spiking neural networks, in real time on a CPU.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["evsnn_core*", "evsnn_ros*"]),
    package_data={
        "evsnn_core": [
            "network/weights/*.safetensors",
            "evaluation/*.csv",
            "evaluation/*.html",
            "py.typed",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"{PACKAGE}/resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", glob("launch/*.launch.py")),
        (f"share/{PACKAGE}/config", glob("config/*.*")),
        (f"share/{PACKAGE}/config/train", glob("config/train/*.yaml")),
    ],
    install_requires=[
        "array-api-compat>=1.12",
        "av>=14",
        "charset-normalizer>=3",
        "click>=8.2.1",
        "coverage>=7.6.1",  # Numba fails to import beside the older one of apt's colcon.
        "filelock>=3.13",
        "h5py>=3.10",
        "hdf5plugin>=4",
        "lz4>=4",
        "mcap>=1.1",
        "msgspec>=0.21",
        "numba>=0.60",
        "numpy>=1.26",
        "opencv-python-headless>=4.8",
        "pillow>=10.1",
        "platformdirs>=3",
        "psutil>=5.9",
        "rosbags>=0.11",
        "ruamel.yaml>=0.17.16",
        "safetensors>=0.4",
        "scipy>=1.11",
        "tabulate>=0.9",
        "tqdm>=4.60",
        "zstandard>=0.20",
    ],
    extras_require={
        "train": [
            "huggingface-hub",
            "jinja2",
            "lpips>=0.1.4",
            "matplotlib>=3.7",
            "onnxscript",
            "scikit-image>=0.22",
            "spikingjelly>=2.0",
            "tensorboard",
            "torch>=2.11",
        ],
        "test": [
            "build",
            "flatbuffers",
            "hypothesis",
            "onnxruntime",
            "pytest>=7",
            "pytest-timeout",
        ],
    },
    entry_points={
        "console_scripts": [
            "evsnn = evsnn_core.cli:main",
            "reconstruct_node = evsnn_ros.executables:run_reconstruct_node",
            "stereo_node = evsnn_ros.executables:run_stereo_node",
            "tracker_node = evsnn_ros.executables:run_tracker_node",
            "player_node = evsnn_ros.executables:run_player_node",
        ]
    },
    options={"build_scripts": {"executable": python}},
    zip_safe=False,
)
