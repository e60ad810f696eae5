"""`python -m evsnn_ros.node` runs the node for one camera."""

import sys

from evsnn_ros.executables import run_reconstruct_node

sys.exit(run_reconstruct_node())
