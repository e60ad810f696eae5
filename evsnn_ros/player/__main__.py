"""`python -m evsnn_ros.player` runs the player."""

import sys

from evsnn_ros.executables import run_player_node

sys.exit(run_player_node())
