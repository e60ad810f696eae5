"""The ROS 2 side: it converts messages, calls `evsnn_core`, and publishes."""
