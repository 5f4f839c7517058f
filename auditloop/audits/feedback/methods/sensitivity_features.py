"""Which columns say that two cases are alike. One that was filled in after the decision cannot."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from auditloop.models.fitting.design import KNOT_QUANTILES, MAX_LEVELS
from auditloop.models.fitting.encoding import Encoder

_NEARLY_ALL = 0.99
_LEAK = 0.1  # of the rate of the rarer outcome
_MAX_TERMS = 300


class FeatureChoice(NamedTuple):
    used: list[str]
    after_decision: list[str]


def choose_features(
    frame: pd.DataFrame, candidates: list[str], reference: np.ndarray, target: np.ndarray, bad: np.ndarray
) -> FeatureChoice:
    """`reference` and `target` are masks of the labelled and the unlabelled rows that are compared."""
    choice = FeatureChoice([], [])
    for name in candidates:
        encoder = Encoder.fit(frame, [name])
        column = encoder.transform(frame)[:, 0]
        n_values = len(pd.unique(column))
        is_identifier = encoder.categorical and n_values > len(frame) / 2
        if is_identifier or n_values < 2:
            continue
        if _is_of_one_side(column, reference, target) or _gives_outcome_away(column, reference, target, bad):
            choice.after_decision.append(name)
        else:
            choice.used.append(name)
    return choice


def additive_features(encoder: Encoder) -> list[str]:
    """The first features that make no more than _MAX_TERMS terms. The trees get all."""
    names = []
    n_terms = 0
    for name in encoder.features:
        if name in encoder.categories:
            n_terms += min(len(encoder.categories[name]) + 1, MAX_LEVELS)
        else:
            n_terms += len(KNOT_QUANTILES) + 2
        if n_terms <= _MAX_TERMS:
            names.append(name)
    return names


def _is_of_one_side(column: np.ndarray, reference: np.ndarray, target: np.ndarray) -> bool:
    """As a loan's interest rate is, or the reason for a decline."""
    is_missing = np.isnan(column)
    fewer, more = sorted([is_missing[reference].mean(), is_missing[target].mean()])
    return bool(more >= _NEARLY_ALL and fewer < 0.5)


def _gives_outcome_away(column: np.ndarray, reference: np.ndarray, target: np.ndarray, bad: np.ndarray) -> bool:
    """As days in arrears do: the unlabelled all have one value, and the labelled who share it have one outcome."""
    codes, _ = pd.factorize(column, use_na_sentinel=False)
    has_commonest = codes == np.bincount(codes[target]).argmax()
    alike = reference & has_commonest
    if has_commonest[target].mean() < _NEARLY_ALL or not alike.any():
        return False
    rate = bad[reference].mean()
    rate_if_alike = bad[alike].mean()
    return bool(rate_if_alike < _LEAK * rate or 1 - rate_if_alike < _LEAK * (1 - rate))
