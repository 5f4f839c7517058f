"""Rounding a figure so that it no longer gives away the counts behind it, and still says nothing false."""

import math


def rounded(column: str, figure: float | None, decimals: int) -> float | None:
    """An interval is widened, and a p-value raised. A figure of 10 or more keeps `decimals` + 1 digits."""
    if not figure or not math.isfinite(figure):
        return figure
    magnitude = math.floor(math.log10(abs(figure)))
    _, _, end = column.rpartition("_")
    if column in ("p_value", "raw_p_value", "q_value"):
        decimals = -max(magnitude, -300)
        end = "high"
    else:
        decimals -= max(0, magnitude)
    scale = 10.0**decimals
    scaled = round(figure * scale, 9)
    if end == "low":
        whole = math.floor(scaled)
    elif end == "high":
        whole = math.ceil(scaled)
    else:
        whole = round(scaled)
    return round(whole / scale, decimals)
