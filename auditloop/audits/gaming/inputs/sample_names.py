"""A sample's name has its series and its size. In one series, a larger sample contains every smaller one."""

import re

_NAME = re.compile(r"sample-([0-9a-f]{8})-\d+")


def sample_name(series: str, n_drawn: int) -> str:
    return f"sample-{series}-{n_drawn}"


def series_of(name: str) -> str | None:
    """None for a name that has none."""
    match = _NAME.fullmatch(name)
    return match[1] if match else None


def size_of(name: str) -> int:
    """Of a name that has a series."""
    return int(name.rpartition("-")[2])
