"""The fixtures that all tests share."""

import itertools
import os
from pathlib import Path

# The checkout's own JIT cache, named so that the copies that tests install use it too.
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).parents[1] / "evsnn_core/__pycache__"))

import pytest
from hypothesis import HealthCheck, settings

from evsnn_core import load_model
from evsnn_core.simulate.motion import Pace
from support import EXCLUDED_GROUPS, small_rig, write_rig_bag

# Set before any ROS process starts, so that no test reaches a robot on the network.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(60 + os.getpid() % 25)
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"

# The training tests are tiny, and several threads only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


collect_ignore = ["ros"] if "ros" in EXCLUDED_GROUPS else []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    excluded = [item for item in items if any(map(item.get_closest_marker, EXCLUDED_GROUPS))]
    config.hook.pytest_deselected(items=excluded)
    items[:] = [item for item in items if item not in excluded]
    # Tests with a ROS graph mostly wait, so they run in a row beside all the others.
    for item in items:
        if "ros" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("ros"))


def pytest_terminal_summary(terminalreporter):
    if EXCLUDED_GROUPS:
        groups = ", ".join(EXCLUDED_GROUPS)
        terminalreporter.write_line(f"Test groups not run (EVSNN_TEST_EXCLUDE): {groups}")


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def views():
    """One second from a moving camera."""
    return [left for (left,) in itertools.islice(small_rig(Pace.steady(60)).film(), 30)]


@pytest.fixture(scope="session")
def bag(tmp_path_factory):
    """The same second as `views`, in a ROS 1 bag."""
    path = tmp_path_factory.mktemp("bags") / "moving.bag"
    rig = small_rig(Pace.steady(60))
    rig.write_bag(path, itertools.islice(rig.film(), 30))
    return path


@pytest.fixture(scope="session")
def rig_bag(tmp_path_factory):
    return write_rig_bag(tmp_path_factory.mktemp("bags") / "rig.bag")
