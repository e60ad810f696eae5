"""Writes frames to folders, videos and bags, and arrays to HDF5 files."""
