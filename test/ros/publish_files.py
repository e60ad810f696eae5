"""A best-effort driver that publishes each file named on its standard input as one message.

Usage: publish_files.py MESSAGE_TYPE TOPIC. Fast DDS reads its profile once per process.
"""

import sys
from pathlib import Path

import rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy

from evsnn_ros.messages import message_class

type_name, topic = sys.argv[1:]
rclpy.init()
node = rclpy.create_node("driver")
qos = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
publisher = node.create_publisher(message_class(type_name), topic, qos)
for line in sys.stdin:
    publisher.publish(Path(line.rstrip("\n")).read_bytes())
