"""Reconstruct video from a live event topic, or from a recording given as `bag:=PATH`."""

from launch import LaunchDescription

from evsnn_ros.launching.description import describe


def generate_launch_description() -> LaunchDescription:
    return describe([""])
