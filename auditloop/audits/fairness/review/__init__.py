"""The parts of a fair-lending review: its summary, the regressions, denial reasons and pairs of files."""
