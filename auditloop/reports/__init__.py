"""The result store, and the pages drawn from it."""
