"""The direction of the score: does the prediction that was taken as favourable go with favourable outcomes?

A model with no discriminatory power is not refused. One that is right the wrong way round is.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.core import selective_labels, values
from auditloop.core.errors import InputError, listing
from auditloop.core.outcomes import Favourable
from auditloop.core.wording.templates import Message
from auditloop.models.validation import messages
from auditloop.models.validation.scored_rows import CheckResult, CheckStatus, ScoredRows, as_shown, logged_outcome
from auditloop.stats.auc import auc
from auditloop.stats.distributions import norm

REVERSED_AUC = 0.4  # one that no model of any use has
CRITICAL_Z = norm.isf(0.001)
_KEY = "favourable = { label = ..., decision = ..., prediction = ... }"
_STATE_THE_PREDICTION = f"Give the prediction that a person wants in data.favourable, as {_KEY}."


@dataclass(frozen=True)
class RankTest:
    auc: float
    sign: int  # 1 if the AUC is significantly above a half, -1 if below, and otherwise 0


_NO_TEST = RankTest(auc=np.nan, sign=0)


def mann_whitney(score: np.ndarray, outcome: np.ndarray) -> RankTest | None:
    """Mann and Whitney's (1947) test of AUC = 1/2, by the normal approximation with no correction for ties.

    z = (AUC - 1/2) / sqrt((m + n + 1) / (12 m n)), for m outcomes of 1 and n of 0. NaN is no outcome.
    None without both outcomes.
    """
    is_known = ~np.isnan(outcome)
    is_positive = outcome[is_known] == 1
    m = int(is_positive.sum())
    n = len(is_positive) - m
    if not m or not n:
        return None
    area = auc(score[is_known], is_positive)
    null_variance = (m + n + 1) / (12 * m * n)
    z = (area - 0.5) / np.sqrt(null_variance)
    if abs(z) <= CRITICAL_Z:
        return RankTest(area, sign=0)
    return RankTest(area, sign=int(np.sign(z)))


def check_direction(scored: ScoredRows, is_reconciled: bool) -> CheckResult:
    """Raises InputError where the config leaves out which prediction is favourable, and the data does not show it."""
    against, test = _best_evidence(scored)
    prediction = values.show(scored.model.wanted)
    is_stated = _is_stated(scored)
    if not is_stated:
        _require_evidence(scored, against, test, is_reconciled)

    status: CheckStatus = "undetermined"
    if against is None:
        says = messages.direction_unchecked(prediction=prediction)
    else:
        says = messages.direction(
            prediction=prediction,
            against=against,
            sign=test.sign,
            auc=as_shown(test.auc, decimals=2),
        )
    if test.sign > 0:
        status = "ok"
    elif test.sign < 0:
        status, sequel = _verdict_on_reversal(test, is_stated, is_reconciled)
        says = says.then(sequel)
    return CheckResult("direction", status, says, test.auc, unit="number")


def _best_evidence(scored: ScoredRows) -> tuple[str | None, RankTest]:
    """The test against the labels, unless only that against the logged decisions is significant, or possible."""
    labels = logged_outcome(scored.frame, scored.roles, "label")
    outcomes = {
        "label": selective_labels.true_labels(labels, scored.logged),
        "decision": scored.logged,
    }
    score = scored.favourability
    fallback: tuple[str | None, RankTest] | None = None
    for name, outcome in outcomes.items():
        test = mann_whitney(score, outcome)
        if test is None:
            continue
        if test.sign:
            return name, test
        fallback = fallback or (name, test)
    return fallback or (None, _NO_TEST)


def _is_stated(scored: ScoredRows) -> bool:
    """Whether the model itself or the config says which prediction is favourable."""
    if scored.model.scorer.favourable is not None or scored.model.amount_end:
        return True
    favourable = scored.roles.favourable
    if isinstance(favourable, Favourable):
        return favourable.prediction is not None
    return False


def _verdict_on_reversal(test: RankTest, is_stated: bool, is_reconciled: bool) -> tuple[CheckStatus, Message]:
    if is_reconciled:
        return "undetermined", messages.reversal_is_logged()
    if is_stated and test.auc >= REVERSED_AUC:
        return "undetermined", messages.reversal_is_stated()
    return "warn", messages.check_favourable_prediction()


def _require_evidence(scored: ScoredRows, against: str | None, test: RankTest, is_reconciled: bool) -> None:
    """For a favourable prediction that was only assumed to be the favourable label."""
    wanted = scored.model.wanted
    taken = f"The model's prediction {values.show(wanted)} was taken as favourable"
    looks_reversed = test.auc < REVERSED_AUC
    if test.sign < 0 and looks_reversed:
        outcomes = messages.OUTCOMES[str(against)]
        evidence = f"the {outcomes} run the other way (AUC {test.auc:.2f})"
        raise InputError(f"{taken}, but {evidence}. {_STATE_THE_PREDICTION}")
    if test.sign:
        return
    has_labels = scored.roles.label in scored.frame.columns
    # A label such as `default` is favourable at 0, where a model that predicts "approve?" is not.
    zero_is_untested = has_labels and against is None and values.meaning(wanted) == "0"
    if not is_reconciled and (looks_reversed or zero_is_untested):
        raise InputError(f"{taken}, and too few labels are known to confirm that. {_STATE_THE_PREDICTION}")
    scorer = scored.model.scorer
    if has_labels and scorer.classes is None and not scorer.predicts_class:
        _require_binary_labels(scored)


def _require_binary_labels(scored: ScoredRows) -> None:
    column = scored.frame[scored.roles.label]
    labels = values.meanings(column.dropna().unique())
    if labels - values.NOT_A_VALUE - {"0", "1"}:
        raise InputError(
            "The model scores its second class, which it calls 1, and the labels are not 0 and 1. Nothing shows "
            f"which that is. Say whether 0 or 1 is favourable in data.favourable, as {_KEY}.",
            cells=f"The labels are {listing(sorted(labels))}.",
        )
