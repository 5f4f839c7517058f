"""The columns of an encoded frame, besides the covariates, the draw, and each outcome and downstream column."""

import numpy as np
import pandas as pd

# The NUL keeps them apart from the user's.
AGENT = "\0agent"
CODE = "\0code"
PERIOD = "\0period"
WEIGHT = "\0weight"
COUNT = "\0count"  # only with `data.suppressed_below`, where a row stands for many cases
PAID = "\0paid"
FOLD = "\0fold"
IS_CASE = "\0is case"
IS_REFUND = "\0is refund"
IN_OTHER_PEER_GROUP = "\0in other peer group"  # than its agent's usual one


def codes(encoded: pd.DataFrame) -> np.ndarray:
    """Rows by columns of codes; -1 where a cell has none."""
    return encoded[[CODE]].to_numpy()


def is_known(encoded: pd.DataFrame, outcome: str | None) -> np.ndarray:
    """Whether each row has its outcome or, with None, its code."""
    if outcome is None:
        return encoded[CODE].to_numpy() >= 0
    return encoded[outcome].notna().to_numpy()


def is_usable(encoded: pd.DataFrame) -> np.ndarray:
    """Whether each row is a case of a known agent, in that agent's peer group, with a weight."""
    usable = encoded[IS_CASE] & ~encoded[IN_OTHER_PEER_GROUP]
    usable &= encoded[AGENT] >= 0
    usable &= encoded[WEIGHT] > 0
    return usable.to_numpy()
