"""Models that read `Cells`."""
