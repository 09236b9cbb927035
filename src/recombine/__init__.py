"""Measure how models fail on unseen combinations, and train models that fail less."""
