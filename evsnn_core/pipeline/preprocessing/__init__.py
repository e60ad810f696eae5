"""The stages that turn a window of events into the voxel grid that the network reads."""
