"""Which groups the others are compared with, where the data picks the reference."""

from dataclasses import dataclass, field

import numpy as np

MAX_ABSENCE = 2  # periods in a row without rows, after which a group is no longer compared with


@dataclass
class GroupHistory:
    """Of one question, over all its segments so far."""

    references: set[str] = field(default_factory=set)
    compared: set[str] = field(default_factory=set)  # the groups that were set against a reference


def candidate_references(
    names: list[str], n: np.ndarray, is_reference: np.ndarray, history: GroupHistory
) -> np.ndarray:
    """By group and period of a segment, as `n` and `is_reference` are. It brings the `history` up to date.

    A candidate is any group that has been the reference, and is still there. A group that was once compared may be in
    breach, and only a comparison can clear it. So if it is left as the only candidate, the largest other becomes one.
    """
    is_candidate = np.zeros(n.shape, dtype=bool)
    absence = np.full(len(names), np.inf)
    for period in np.flatnonzero(n.any(axis=0)):
        is_present = n[:, period] > 0
        absence = np.where(is_present, 0, absence + 1)
        for group in np.flatnonzero(is_reference[:, period]):
            history.references.add(names[group])
        was_reference = np.array([name in history.references for name in names])
        is_current = was_reference & (absence <= MAX_ABSENCE)

        candidates = np.flatnonzero(is_current)
        n_of_others = n[:, period] * ~is_current
        if len(candidates) == 1 and names[candidates[0]] in history.compared and n_of_others.any():
            largest = n_of_others.argmax()
            history.references.add(names[largest])
            is_current[largest] = True
        is_candidate[:, period] = is_current

        n_other_candidates = is_current.sum() - is_current
        for group in np.flatnonzero(is_present & (n_other_candidates > 0)):
            history.compared.add(names[group])
    return is_candidate
