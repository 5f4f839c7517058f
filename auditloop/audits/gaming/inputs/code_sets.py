"""Each row's set of codes, held as rows by columns of their numbers, with -1 for none."""

import numpy as np
import pandas as pd


def each_once(codes: np.ndarray) -> np.ndarray:
    """With a row's codes in descending order, and then its gaps."""
    if codes.shape[1] == 1:
        return codes
    ordered = -np.sort(-codes, axis=1)
    is_repeat = ordered[:, 1:] == ordered[:, :-1]
    ordered[:, 1:][is_repeat] = -1
    return -np.sort(-ordered, axis=1)


def set_numbers(codes: np.ndarray) -> np.ndarray:
    """By row, a number that is the same for the same codes, whichever columns they are in."""
    sets = pd.DataFrame(each_once(codes))
    return sets.groupby(list(sets), sort=False).ngroup().to_numpy()


def listings(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the code of each cell that has one."""
    rows, columns = np.nonzero(codes >= 0)
    return rows, codes[rows, columns]
