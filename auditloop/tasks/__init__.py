"""The stages of a run, and the Prefect tasks that wrap them."""
