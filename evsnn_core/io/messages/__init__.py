"""Turns the bytes of ROS messages into packets and back. Bags and the node share this."""
