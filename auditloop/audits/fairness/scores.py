"""Which logged scores count as favourable."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditloop.core import values
from auditloop.core.errors import InputError, require_columns
from auditloop.core.findings import Doubts
from auditloop.core.partitions import Rows
from auditloop.core.roles import Roles
from auditloop.core.stats import weighted_median

MANY_TIES = 0.1  # of the weight


@dataclass(frozen=True)
class Favoured:
    of: Callable[[pd.DataFrame], np.ndarray]  # for some rows: 1.0, 0.0 or, where undecided, NaN
    meaning: str  # what 1.0 stands for
    verb: str = "gets the favourable decision"


def by_score(rows: Rows, roles: Roles, doubts: Doubts) -> Favoured:
    score = roles.score
    assert score
    name = score.column
    require_columns(rows.head, [name], "data.score")
    coarse = rows.add_up(partial(_coarse_weights, roles)) if values.is_numeric(rows.head[name]) else None
    if coarse is None or coarse.empty:
        raise InputError(f"data.score: {name!r} must hold numbers.")
    is_high, side = score.favourable == "high", "above" if score.favourable == "high" else "below"
    if score.cutoff is not None:
        passes = partial(_passes, name, np.greater_equal if is_high else np.less_equal, score.cutoff)
        return Favoured(passes, f"{name} at or {side} {values.show(score.cutoff)}", "passes the cutoff")

    median, is_better = _median(rows, roles, coarse.sort_index()), np.greater if is_high else np.less
    better, tied, everyone, n_tied = rows.add_up(partial(_round_the_median, roles, is_better, median))
    meaning = f"{name} {side} the median of {median:g}"
    favoured = Favoured(partial(_passes, name, is_better, median), meaning, "scores better than the median")
    if not better and everyone > tied * (1 + 1e-12):  # the median is itself the best score
        meaning = f"{name} at the median of {median:g}, which is the best score"
        favoured = Favoured(partial(_passes, name, np.equal, median), meaning, "has the best score")
    share_tied = tied / max(everyone, 1e-300)
    if share_tied >= MANY_TIES and n_tied > 1:
        message = (
            f"{share_tied:.0%} of the scores in {name!r} are exactly the median, so the ratios depend on which side "
            f"they are counted. Favourable was taken to be {favoured.meaning}. Set data.score.cutoff to the pass mark."
        )
        doubts.about_column("median_ties", name, message, int(n_tied))
    return favoured


def _passes(name: str, holds: np.ufunc, mark: float, frame: pd.DataFrame) -> np.ndarray:
    scores = values.numbers(frame[name])
    return np.where(np.isnan(scores), np.nan, holds(scores, mark))


def _known(roles: Roles, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The scores that are there, and their weights."""
    assert roles.score
    scores = values.numbers(frame[roles.score.column])
    return scores[~np.isnan(scores)], roles.weights(frame)[~np.isnan(scores)]


def _coarsened(scores: np.ndarray) -> np.ndarray:
    """To about four digits, which keeps their order."""
    mantissa, exponent = np.frexp(scores)
    return np.ldexp(np.floor(mantissa * 2**13), exponent - 13)


def _coarse_weights(roles: Roles, frame: pd.DataFrame) -> pd.Series:
    scores, weight = _known(roles, frame)
    return pd.Series(weight).groupby(_coarsened(scores)).sum()


def _median(rows: Rows, roles: Roles, coarse: pd.Series) -> float:
    """Exact, from a second pass that tells apart only the scores near it."""
    below = np.cumsum(coarse.to_numpy())
    ends = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-9, 1 + 1e-9])).clip(max=len(below) - 1)
    near = coarse.index[ends] if below[-1] else coarse.index[[0, -1]]
    weights = rows.add_up(partial(_fine_weights, roles, *near))
    return weighted_median(weights.index.to_numpy(), weights.to_numpy())


def _fine_weights(roles: Roles, lowest: float, highest: float, frame: pd.DataFrame) -> pd.Series:
    scores, weight = _known(roles, frame)
    coarse = _coarsened(scores)
    return pd.Series(weight).groupby(np.select([coarse < lowest, coarse > highest], [-np.inf, np.inf], scores)).sum()


def _round_the_median(roles: Roles, is_better: np.ufunc, median: float, frame: pd.DataFrame) -> np.ndarray:
    scores, weight = _known(roles, frame)
    tied = scores == median
    return np.array([weight[is_better(scores, median)].sum(), weight[tied].sum(), weight.sum(), tied.sum()])
