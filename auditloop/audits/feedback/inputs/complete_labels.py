"""A replay needs true labels for declined and accepted rows alike."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from auditloop.audits.feedback.config import FeedbackConfig
from auditloop.audits.feedback.inputs.history import CaseHistory, require_a_period
from auditloop.audits.feedback.inputs.review_band import is_in_band, review_band
from auditloop.core.errors import InputError
from auditloop.core.roles import Roles
from auditloop.core.selective_labels import MAX_UNLABELLED, LabelCounts, SideCounts
from auditloop.data.engine.partitions import Rows
from auditloop.stats.proportions import newcombe_interval

MIN_FILLED = 10  # declined rows; fewer change no replay, whatever their labels are
# Bad outcomes are reported sooner than good ones, so while labels are immature the accepted lack somewhat more.
MAX_UNLABELLED_ACCEPTED = 0.25
MISSING_ALPHA = 0.001
_WAY_OUT = 'For such a log, set feedback.mode = "observed".'


def history_to_replay(frame: pd.DataFrame, config: FeedbackConfig, roles: Roles) -> CaseHistory:
    history = CaseHistory.of(frame, config, roles)
    require_a_period(history.periods)
    if "per_group" in config.thresholds:
        roles.require_protected("feedback")
    if roles.decision:
        _require_labels_of_log(history, roles)
    return history


def require_labels_of_replay(history: CaseHistory, accepted: Mapping[int, np.ndarray]) -> None:
    """Where no decision is logged, the replay's own decisions, by period, show whether labels are missing by risk."""
    side = _side_lacking_labels(history, accepted)
    if side:
        raise InputError(
            f"A replay needs true labels for all rows, but they are missing most where it has {side} a row. "
            f"{_WAY_OUT} That needs data.decision."
        )


def _require_labels_of_log(history: CaseHistory, roles: Roles) -> None:
    accepted = roles.is_favourable(history.frame, "decision")
    is_mature = roles.is_mature(history.frame)
    is_reviewed = is_in_band(history.frame, roles, review_band(Rows.of(history.frame), roles))
    accepted = np.where(is_mature & ~is_reviewed, accepted, np.nan)
    by_period = {}
    for period in range(len(history.periods)):
        by_period[period] = accepted[history.rows(period)]
    side = _side_lacking_labels(history, by_period)
    if side:
        raise InputError(f"A replay needs true labels for all rows, but many {side} rows have none. {_WAY_OUT}")
    counts = LabelCounts.of(1 - history.bad, accepted)
    side = side_with_filled_labels(counts)
    if side:
        raise InputError(
            f"A replay needs true labels for all rows, but all or nearly all of the {side} rows have the same label, "
            f"so it was filled in and not observed. {_WAY_OUT}"
        )


def side_with_filled_labels(counts: LabelCounts) -> str | None:
    if counts.refused.labelled >= MIN_FILLED and counts.refused_are_filled:
        return "declined"
    if counts.accepted_are_filled:
        return "accepted"
    return None


def _side_lacking_labels(history: CaseHistory, accepted: Mapping[int, np.ndarray]) -> str | None:
    periods = []
    for period, decisions in accepted.items():
        label = 1 - history.bad[history.rows(period)]
        periods.append(LabelCounts.of(label, decisions))
    return side_lacking_labels(periods)


def side_lacking_labels(periods: Sequence[LabelCounts]) -> str | None:
    """Labels that are missing whatever the decision, as those of a recent period are, bias no rate."""
    for counts in periods:
        if _lacks_more(counts.refused, counts.accepted, MAX_UNLABELLED):
            return "declined"
    counts = LabelCounts.total(periods)
    declined_lack_more = _lacks_more(counts.refused, counts.accepted, MAX_UNLABELLED)
    if declined_lack_more and not counts.accepted.lacks_labels:
        return "declined"
    if _lacks_more(counts.accepted, counts.refused, MAX_UNLABELLED_ACCEPTED):
        return "accepted"
    return None


def _lacks_more(side: SideCounts, other: SideCounts, margin: float) -> bool:
    """Whether its unlabelled share exceeds the other's by significantly more than `margin`."""
    low, _ = newcombe_interval(
        count=side.unlabelled,
        n=side.n,
        other=other.unlabelled,
        other_n=other.n,
        alpha=MISSING_ALPHA,
    )
    return bool(low > margin)
