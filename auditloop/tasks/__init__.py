"""The stages of a run, as plain functions that return a value or raise."""
