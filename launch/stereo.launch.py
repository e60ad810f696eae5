"""Reconstruct both cameras of a stereo pair with equal stamps, live or from `bag:=PATH`."""

from launch import LaunchDescription

from evsnn_ros.launching.description import describe


def generate_launch_description() -> LaunchDescription:
    return describe(["left", "right"])
