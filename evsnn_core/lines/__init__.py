"""Runs compiled work on pictures, a line at a time and on several threads.

An *operation* computes one line of a *plane*. A *pass* runs a few operations on each line in turn,
so that the line stays in the cache. A *program* is a list of passes, and runs without Python.
"""

from evsnn_core.lines.operations import Fixed, Operation
from evsnn_core.lines.planes import HALO, LANES, Memory, Plane, padded
from evsnn_core.lines.program import Pass, Program

__all__ = ["HALO", "LANES", "Fixed", "Memory", "Operation", "Pass", "Plane", "Program", "padded"]
