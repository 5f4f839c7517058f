"""One cell as text. A model's own process needs this too, and may have no Arrow."""

import unicodedata

import numpy as np


def show(value: object) -> str:
    """Whole floats lose their '.0', which only a missing cell in the column put there."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def fold(value: object) -> str:
    """What is left of a cell without letter case, padding and Unicode's several ways to write one letter."""
    return " ".join(unicodedata.normalize("NFKC", show(value)).split()).casefold()
