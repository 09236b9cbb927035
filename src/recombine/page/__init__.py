"""Summaries, figures and the HTML report, made from stored files."""
