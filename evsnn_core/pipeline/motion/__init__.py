"""The motion analysis, which is computed once for each step and which other stages read."""
