"""What the mono and stereo launch files share.

`ros2 launch` runs on the system's Python, so nothing here may import our libraries.
"""
