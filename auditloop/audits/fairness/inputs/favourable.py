"""Which rows count as favoured: by the logged decision, by the model's, or by the logged score."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.fairness.config import Basis, FairnessConfig
from auditloop.audits.fairness.findings.notes import note_median_at_end_of_scale
from auditloop.audits.fairness.inputs.median import coarse_histogram, exact_median, split_at_median
from auditloop.audits.fairness.inputs.scores import ScoreColumn
from auditloop.audits.fairness.inputs.tiers import require_tiers_fit
from auditloop.audits.fairness.report import cells
from auditloop.audits.fairness.report.messages import FavourableEvent
from auditloop.core import values
from auditloop.core.errors import InputError, require_columns
from auditloop.core.findings import Findings
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows
from auditloop.data.quality.outcomes import require_favourable
from auditloop.models.decider import Decider, decider

MANY_TIES = 0.1  # of the weight


@dataclass(frozen=True)
class FavourableRule:
    of: Callable[[pd.DataFrame], np.ndarray]  # for some rows: 1.0, 0.0 or, where undecided, NaN
    meaning: str  # what 1.0 stands for, as the table's column `favourable` has it
    event: FavourableEvent = "decision"
    with_ties: "FavourableRule | None" = None  # the same with the scores at the median as favourable, if those are many


def favourable_rule(
    rows: Rows, basis: Basis, config: FairnessConfig, roles: Roles, model: Any, doubts: Findings
) -> FavourableRule | None:
    """None where there are only amounts or a shortlist to audit."""
    if basis == "decision":
        return by_decision(rows, roles)
    if config.shortlist and config.basis is None and not _has_a_pass_mark(basis, roles, model):
        return None
    if basis == "model" and model is not None:
        if isinstance(model, Decider) and not model.has_decisions and config.basis is None:
            return None
        return by_model(rows, roles, model)
    if config.amounts and config.basis is None and roles.score is None:
        return None
    if basis == "model" or roles.score is None:
        raise InputError("[fairness] has nothing to audit: set data.decision or data.score, or add a [model].")
    return by_score(rows, roles, doubts)


def _has_a_pass_mark(basis: Basis, roles: Roles, model: Any) -> bool:
    """Whether the user gave one. The median, or a probability of a half, is no cut of a ranking."""
    if basis == "score":
        return roles.score is not None and roles.score.cutoff is not None
    return isinstance(model, Decider) and model.threshold_is_given


def by_decision(rows: Rows, roles: Roles) -> FavourableRule:
    if roles.tiers:
        require_tiers_fit(rows, roles)
    wanted = roles.wanted_values("decision")
    require_favourable(rows, roles, "decision")
    return FavourableRule(
        of=partial(roles.verdicts, outcome="decision"),
        meaning=cells.favourable_decision(roles.decision, wanted),
    )


def by_model(rows: Rows, roles: Roles, model: Any) -> FavourableRule:
    if not isinstance(model, Decider):
        model = decider(model, rows.whole(), roles)
    by_partition = list(rows.each(model.decide))
    decisions = np.concatenate(by_partition)
    label = roles.label if _is_favourable_label(model.wanted, roles) else None
    return FavourableRule(
        of=partial(_by_position, decisions),
        meaning=cells.favourable_prediction(model.wanted, label),
    )


def by_score(rows: Rows, roles: Roles, doubts: Findings) -> FavourableRule:
    """From the cutoff on or, with none, on the good side of the median."""
    score = roles.score
    assert score
    name = score.column
    require_columns(rows.head, [name], "data.score")
    column = ScoreColumn.of(rows, roles)
    histogram = coarse_histogram(rows, column) if column else pd.Series()
    if column is None or histogram.empty:
        raise InputError(f"data.score: {name!r} must hold numbers.")
    is_high = score.favourable == "high"
    is_better = np.greater if is_high else np.less
    is_as_good = np.greater_equal if is_high else np.less_equal
    if score.cutoff is not None:
        return FavourableRule(
            of=partial(_passes, column, is_as_good, score.cutoff),
            meaning=cells.favourable_from_cutoff(name, is_high, score.cutoff),
            event="cutoff",
        )

    median = exact_median(rows, column, histogram)
    split = rows.add_up(partial(split_at_median, column, is_better, median))
    at_or_better = partial(_passes, column, is_as_good, median)
    if split.has_worse and not split.better:
        rule = FavourableRule(
            of=at_or_better,
            meaning=cells.favourable_at_median(name, median),
            event="best_score",
        )
    else:
        rule = FavourableRule(
            of=partial(_passes, column, is_better, median),
            meaning=cells.favourable_past_median(name, is_high, median),
            event="median",
        )
    if split.share_tied < MANY_TIES or split.n_tied <= 1:
        return rule
    if split.better and split.has_worse:
        return replace(rule, with_ties=replace(rule, of=at_or_better))
    note_median_at_end_of_scale(doubts, name, split.share_tied, split.n_tied, is_best=split.has_worse)
    return rule


def _is_favourable_label(answer: Any, roles: Roles) -> bool:
    if not roles.label or not roles.states_favourable("label"):
        return False
    wanted = {values.meaning(value) for value in roles.wanted_values("label")}
    return values.meaning(answer) in wanted


def _by_position(decisions: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
    return decisions[frame.index].astype(float)


def _passes(column: ScoreColumn, holds: np.ufunc, threshold: float, frame: pd.DataFrame) -> np.ndarray:
    scores = column.read(frame)
    return np.where(np.isnan(scores), np.nan, holds(scores, threshold))
