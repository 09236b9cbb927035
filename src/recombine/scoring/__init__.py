"""Measures on arrays, and statistics across seeds."""
