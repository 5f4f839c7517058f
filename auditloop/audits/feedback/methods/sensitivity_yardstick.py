"""A yardstick for `confounding`: how much riskier the declined look than the accepted by one logged feature.

The feature is cut into bands, and each unlabelled row gets the labelled rows' share of bad cases in its band. The odds
of their mean, against the odds among the labelled, is the factor that this feature would cause if nothing were logged.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from auditloop.audits.feedback.inputs.log import DecisionLog
from auditloop.models.fitting.encoding import Encoder

_N_BANDS = 10
_PRIOR_CASES = 10  # at the overall rate, in each band


class Yardstick(NamedTuple):
    feature: str
    factor: float


def strongest_feature(
    frame: pd.DataFrame, features: list[str], log: DecisionLog, target: np.ndarray, target_is_declined: bool
) -> Yardstick | None:
    """Each row is of the `target` or has a label. None if no feature makes the declined look riskier."""
    weight = log.sampling.weight / log.sampling.weight.mean()
    labelled_weight = np.where(target, 0, weight)
    bad_weight = labelled_weight * np.nan_to_num(log.bad)
    overall = bad_weight.sum() / labelled_weight.sum()
    yardsticks = []
    for name in features:
        band = _bands(frame, name, ~target)
        n_bad = np.bincount(band, bad_weight) + _PRIOR_CASES * overall
        n_labelled = np.bincount(band, labelled_weight) + _PRIOR_CASES
        rates = n_bad / n_labelled
        expected = np.average(rates[band[target]], weights=weight[target])
        odds_ratio = expected / (1 - expected) * (1 - overall) / overall
        yardsticks.append(Yardstick(name, odds_ratio if target_is_declined else 1 / odds_ratio))
    strongest = max(yardsticks, key=lambda yardstick: yardstick.factor)
    return strongest if strongest.factor > 1 else None


def _bands(frame: pd.DataFrame, name: str, labelled: np.ndarray) -> np.ndarray:
    """Band 0 has the missing values."""
    encoder = Encoder.fit(frame, [name])
    column = encoder.transform(frame)[:, 0]
    is_known = np.isfinite(column)
    known = column[labelled & is_known]
    if not encoder.categorical:
        edges = np.unique(known)
        if len(edges) > _N_BANDS:
            edges = np.quantile(known, np.arange(1, _N_BANDS) / _N_BANDS)
        column = np.searchsorted(edges, column)
    return np.where(is_known, column + 1, 0).astype(int)
