"""Measurements behind the docs. `python -m benchmarks` is the speed table."""
