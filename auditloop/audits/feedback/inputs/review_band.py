"""Which decisions send a case to manual review, and so are neither an acceptance nor a decline."""

import numpy as np
import pandas as pd

from auditloop.core import unknowns, values
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows


def review_band(rows: Rows, roles: Roles) -> tuple[str, ...]:
    """The meanings of the middle `tiers`, or else of the plain words for a review.

    Where a review is the worst that can happen to a case, it is the unfavourable decision, and no band.
    """
    if roles.tiers:
        return tuple(map(values.meaning, roles.tiers[1:-1]))
    if not roles.decision:
        return ()
    decisions = rows.counts(roles.decision).index
    verdicts = roles.judge_values(decisions, "decision")
    seen = values.meanings(decisions)
    band = set(filter(unknowns.means_reviewed, seen))
    favourable = values.meanings(decisions[verdicts == 1])
    unfavourable = values.meanings(decisions[verdicts == 0])
    if favourable <= band or unfavourable <= band:
        return ()
    return tuple(sorted(band))


def is_in_band(frame: pd.DataFrame, roles: Roles, band: tuple[str, ...]) -> np.ndarray:
    if not band:
        return np.zeros(len(frame), dtype=bool)
    return values.equals(frame[roles.decision], *band) == 1


def outright_decisions(frame: pd.DataFrame, roles: Roles, band: tuple[str, ...]) -> np.ndarray:
    """As `Roles.verdicts`, with NaN for a review: its true labels must not vouch for the filled ones of a decline."""
    return np.where(is_in_band(frame, roles, band), np.nan, roles.verdicts(frame, "decision"))
