"""Reconciliation with the logged scores, by Spearman's rank correlation."""

from dataclasses import dataclass

import numpy as np

from auditloop.core import values
from auditloop.core.outcomes import Score
from auditloop.imports import ONE_AT_A_TIME
from auditloop.models.validation import messages
from auditloop.models.validation.logged_amounts import check_logged_amounts
from auditloop.models.validation.scored_rows import NEAR_EXACT, CheckResult, CheckStatus, ScoredRows, as_shown

MIN_CORRELATION = 0.99  # as a share of the highest attainable
SAME_SCORES = 0.999  # the same, to show that it is the model that decided
MIN_SCORES = 10


@dataclass(frozen=True)
class RankCorrelation:
    rho: float
    attainable: float  # a score that was logged in a few bands has ties, and cannot follow any order perfectly


@dataclass(frozen=True)
class ScoreReconciliation:
    result: CheckResult | None = None  # None if there are no scores to compare
    has_same_scores: bool = False


def rank_correlation(first: np.ndarray, second: np.ndarray) -> RankCorrelation | None:
    """Spearman's (1904) rho, and its highest value for these two sets of values. None if too few of them differ."""
    if len(first) < MIN_SCORES:
        return None
    if not np.ptp(first) or not np.ptp(second):
        return None
    with ONE_AT_A_TIME:
        from scipy.stats import spearmanr

    observed = spearmanr(first, second)
    comonotone = spearmanr(np.sort(first), np.sort(second))
    return RankCorrelation(
        rho=float(observed.statistic),
        attainable=float(comonotone.statistic),
    )


def check_scores(scored: ScoredRows) -> ScoreReconciliation:
    role = _comparable_score(scored)
    if scored.model.amount_end:
        return _of_amounts(scored, role)
    if role is None:
        return ScoreReconciliation()
    logged = values.numbers(scored.frame[role.column])
    if role.favourable == "low":
        logged = -logged
    is_logged = ~np.isnan(logged)
    correlation = rank_correlation(scored.favourability[is_logged], logged[is_logged])
    if correlation is None:
        result = CheckResult("scores", "undetermined", messages.too_few_scores())
        return ScoreReconciliation(result)

    rho = correlation.rho
    says = messages.score_correlation(column=role.column, rho=as_shown(rho))
    status: CheckStatus = "ok"
    has_same_scores = False
    if rho >= MIN_CORRELATION * correlation.attainable:
        is_complete = is_logged.mean() >= NEAR_EXACT
        has_same_scores = is_complete and rho >= SAME_SCORES * correlation.attainable
    elif scored.reconciles(min_agreement=NEAR_EXACT):
        says = says.then(messages.column_is_another_score())
    else:
        status = "warn"
        says = says.then(messages.scores_differ())
    result = CheckResult(
        check="scores",
        status=status,
        says=says,
        value=rho,
        unit="number",
        column=role.column,
    )
    return ScoreReconciliation(result, has_same_scores)


def _of_amounts(scored: ScoredRows, role: Score | None) -> ScoreReconciliation:
    """An amount's size is audited, so the same order is not enough."""
    if role is not None:
        logged = values.numbers(scored.frame[role.column])
        if np.isfinite(logged).sum() >= MIN_SCORES:
            result, has_same_amounts = check_logged_amounts(scored, role.column, logged)
            return ScoreReconciliation(result, has_same_amounts)
    says = messages.amounts_unchecked(is_challenger=scored.model.challenger)
    return ScoreReconciliation(CheckResult("amounts", "undetermined", says))


def _comparable_score(scored: ScoredRows) -> Score | None:
    role = scored.roles.score
    if role is None or role.column not in scored.frame:
        return None
    has_figures = scored.score is not None or scored.model.amount_end
    if not has_figures or scored.model.challenger:
        return None
    if role.column in scored.model.features:
        return None  # what the model takes in is not what it gave out
    if not values.is_numeric(scored.frame[role.column]):
        return None
    return role
