"""Upcoding by levels: a shift up each family of codes. `analysis.py` has the order of the steps."""
