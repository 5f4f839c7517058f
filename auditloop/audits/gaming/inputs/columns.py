"""The columns of an encoded frame, besides the covariates, the draw, and each outcome and downstream column."""

import numpy as np
import pandas as pd

# The NUL keeps them apart from the user's.
AGENT = "\0agent"
CODE = "\0code"  # the first column of codes; any further have a number after it
PERIOD = "\0period"
WEIGHT = "\0weight"
COUNT = "\0count"  # only with `data.suppressed_below`, where a row stands for many cases
PAID = "\0paid"
FOLD = "\0fold"
IS_CASE = "\0is case"
IS_REFUND = "\0is refund"
COUNTS_FOR_CODES = "\0counts for codes"  # a line that has a code, or any claim
LACKS_A_PRICE = "\0lacks a price"  # only where payments come from `gaming.prices`
IN_OTHER_PEER_GROUP = "\0in other peer group"  # than its agent's usual one


def codes(encoded: pd.DataFrame) -> np.ndarray:
    """Rows by columns of codes; -1 where a cell has none. A row has each code once."""
    names = [name for name in encoded if name.startswith(CODE)]
    return encoded[names].to_numpy()


def of_codes(numbers: np.ndarray) -> dict[str, np.ndarray]:
    """The columns from which `codes` gives these back."""
    names = [CODE, *(f"{CODE}{position}" for position in range(1, numbers.shape[1]))]
    return dict(zip(names, numbers.T, strict=True))


def is_known(encoded: pd.DataFrame, outcome: str | None) -> np.ndarray:
    """Whether each row has its outcome or, with None, its code. A claim counts though it has none."""
    if outcome is None:
        return encoded[COUNTS_FOR_CODES].to_numpy()
    return encoded[outcome].notna().to_numpy()


def is_usable(encoded: pd.DataFrame) -> np.ndarray:
    """Whether each row is a case of a known agent, in that agent's peer group, with a weight."""
    usable = encoded[IS_CASE] & ~encoded[IN_OTHER_PEER_GROUP]
    usable &= encoded[AGENT] >= 0
    usable &= encoded[WEIGHT] > 0
    return usable.to_numpy()
