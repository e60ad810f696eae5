"""The pipeline turns events into stamped frames. `reconstructor.py` joins its stages."""
