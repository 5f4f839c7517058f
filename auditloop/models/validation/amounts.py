"""The checks of a model whose answer is an amount. What would change a decision must here not change the amount."""

import copy
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.roles import Roles
from auditloop.models.validation import messages
from auditloop.models.validation.determinism import check_version
from auditloop.models.validation.input_encoding import check_input_encoding
from auditloop.models.validation.score_correlation import check_scores
from auditloop.models.validation.scored_rows import RESCORED_ROWS, CheckResult, ScoredRows, as_shown, require_order
from auditloop.models.validation.unseen_categories import check_unseen
from auditloop.stats.seeds import generator

if TYPE_CHECKING:
    from auditloop.models.decider import Decider

TOLERANCE = 1e-4  # of the largest amount: what single precision may change between batches


def check_amounts(model: "Decider", frame: pd.DataFrame, roles: Roles, seed: int) -> list[CheckResult]:
    """No logged decision bears on an amount, so only a logged score can show that this is the model that was used."""
    amounts = model.amounts(frame)
    if not np.ptp(amounts):
        raise InputError("The model gives every row the same amount, so it can show no gap. Check its inputs.")
    comparing = copy.copy(model)
    comparing.decides_by_amount = True
    scored = ScoredRows(comparing, frame, roles, decided=amounts, score=amounts, logged=np.full(len(frame), np.nan))
    scores = check_scores(scored)
    is_reconciled = scores.has_same_scores
    require_order(model, is_reconciled)
    results = [scores.result] if scores.result else []
    return [
        *results,
        *check_unseen(scored, is_reconciled, seed),
        *check_input_encoding(scored, is_reconciled),
        _check_repeatable(scored, seed),
        *check_version(scored, is_reconciled),
    ]


def _check_repeatable(scored: ScoredRows, seed: int) -> CheckResult:
    """Half of the rows at most are asked about again, in another order."""
    rng = generator(seed, "asked twice")
    n_rows = len(scored.frame)
    sample = rng.permutation(n_rows)[: min(RESCORED_ROWS, n_rows // 2)]
    again = scored.model.amounts(scored.frame.take(sample))
    change = np.abs(again - scored.decided[sample])
    share = float(np.mean(change > TOLERANCE * np.abs(scored.decided).max()))
    if share:
        return CheckResult("repeatable", "warn", messages.amounts_vary(share=as_shown(share)), share, "share")
    return CheckResult("repeatable", "ok", messages.same_amounts(), 0, "share")
