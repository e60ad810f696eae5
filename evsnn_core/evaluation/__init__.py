"""Measures reconstructions: their scores against a camera's own frames, energy and speed."""
