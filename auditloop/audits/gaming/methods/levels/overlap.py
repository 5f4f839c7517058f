"""A claim counts once, though both its level and one of its other codes are flagged.

A false complication pays by lifting a stay to a higher tier, and that money is in the flag on levels already. So for
an agent with both flags, the code's uplift is lowered by what the code adds to the level's price among peers.
"""

from dataclasses import replace

import numpy as np

from auditloop.audits.gaming.inputs.level_cases import LevelCases
from auditloop.audits.gaming.inputs.scope_rows import ScopeRows
from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.intervals import scaled
from auditloop.audits.gaming.methods.levels.analysis import LevelAnalysis
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.stats.proportions import share


def net_of_levels(result: ScopeResult, levels: LevelAnalysis, table: EncodedTable) -> ScopeResult:
    scope = result.scope
    codes = table.encoder.codes
    has_level_money = levels.test.is_flagged[scope.agents] & (levels.payment.value[scope.agents] > 0)
    has_both = result.flags.is_flagged & has_level_money[:, None]
    if not (codes and codes.are_claims and has_both.any()):
        return result
    sample = table.sample_of(scope)
    peers = sample.take(np.flatnonzero(~has_level_money[sample.agent]))
    outcomes = np.flatnonzero(has_both.any(axis=0))
    through_level = scope.full(0.0)
    through_level[:, outcomes] = _effects_on_score(peers, outcomes, levels) * levels.uplift.value[scope.agents, None]
    money = result.money
    factor = 1 - np.nan_to_num(share(through_level, money.uplift.amount.value)).clip(0, 1)
    factor = np.where(has_both, factor, 1)
    uplift = replace(money.uplift, amount=scaled(money.uplift.amount, factor))
    return replace(result, money=replace(money, uplift=uplift, payment=scaled(money.payment, factor)))


def _effects_on_score(claims: ScopeRows, outcomes: np.ndarray, levels: LevelAnalysis) -> np.ndarray:
    """By least squares, given the covariates. A claim's score is counted from its families' lowest levels."""
    frame = claims.frame.reset_index(drop=True)
    cases = LevelCases.of(levels.encoder, claims.basis, frame, np.ones(len(frame), dtype=bool))
    scores = levels.prices.scores
    above_lowest = scores[cases.family, cases.level] - scores[cases.family, 0]
    score = np.bincount(cases.frame.index, above_lowest, len(frame))
    x = np.column_stack([claims.reports[:, outcomes].toarray(), claims.cases.design.terms, np.ones(len(frame))])
    slopes, *_ = np.linalg.lstsq(x, score, rcond=None)
    return slopes[: len(outcomes)]
