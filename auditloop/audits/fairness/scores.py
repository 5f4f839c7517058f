"""Which logged scores count as favourable."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.core import values
from auditloop.core.errors import InputError, require_columns
from auditloop.core.findings import Doubts
from auditloop.core.roles import Score
from auditloop.core.stats import weighted_median

MANY_TIES = 0.1  # of the weight


@dataclass(frozen=True)
class Favoured:
    rows: np.ndarray  # 1.0, 0.0 or, where undecided, NaN
    meaning: str  # what 1.0 stands for
    verb: str = "gets the favourable decision"


def by_score(frame: pd.DataFrame, score: Score, weight: np.ndarray, doubts: Doubts) -> Favoured:
    name = score.column
    require_columns(frame, [name], "data.score")
    if not values.is_numeric(frame[name]) or frame[name].isna().all():
        raise InputError(f"data.score: {name!r} must hold numbers.")
    sign, side = (1, "above") if score.favourable == "high" else (-1, "below")
    scores = values.numbers(frame[name])
    known = ~np.isnan(scores)
    if score.cutoff is not None:
        passes = np.where(known, sign * scores >= sign * score.cutoff, np.nan)
        return Favoured(passes, f"{name} at or {side} {values.show(score.cutoff)}", "passes the cutoff")

    median = weighted_median(scores[known], weight[known])
    better, tied = sign * scores > sign * median, scores == median
    favoured = Favoured(
        np.where(known, better, np.nan), f"{name} {side} the median of {median:g}", "scores better than the median"
    )
    if not weight[better].any() and weight[known & ~tied].any():  # the median is itself the best score
        meaning = f"{name} at the median of {median:g}, which is the best score"
        favoured = Favoured(np.where(known, tied, np.nan), meaning, "has the best score")
    share_tied = weight[tied].sum() / max(weight[known].sum(), 1e-300)
    if share_tied >= MANY_TIES and tied.sum() > 1:
        message = (
            f"{share_tied:.0%} of the scores in {name!r} are exactly the median, so the ratios depend on which side "
            f"they are counted. Favourable was taken to be {favoured.meaning}. Set data.score.cutoff to the pass mark."
        )
        doubts.about_column("median_ties", name, message, int(tied.sum()))
    return favoured
