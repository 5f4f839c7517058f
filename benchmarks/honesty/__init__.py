"""Simulated studies of every kind of finding: how often it is false, how often its interval holds, and its power."""
