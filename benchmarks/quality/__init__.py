"""The synthetic cases of `image_quality.py`."""
