"""The uplift of a code where a claim has several: its payment with the code less without, for like claims of peers.

Every common code gets an addition from one regression, net of the codes that it replaces. The flagged codes are then
priced again as several outcomes are, beside the codes that they replace and the dearest, so that a claim counts once.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.intervals import Z, pick, scaled
from auditloop.audits.gaming.methods.money.claim_prices import CodeAdditions, fit_additions
from auditloop.audits.gaming.methods.money.excess_cases import ScopeExcess
from auditloop.audits.gaming.methods.money.outcome_uplift import OutcomeExcesses, uplifts_by_outcome
from auditloop.audits.gaming.methods.money.peer_prices import PeerPrices, are_exclusive, priced_cases
from auditloop.audits.gaming.methods.money.price_model import PricedCases
from auditloop.audits.gaming.methods.money.uplift import Uplift
from auditloop.stats.proportions import share

MAX_PRICED = 1000  # codes of a peer group: the flagged, and then the commonest
MAX_FLAGGED_TOGETHER = 40  # codes, with the most money; any further keep their additions
MAX_REPLACED = 15
MAX_DEAREST = 10
MAX_UNPRICED_SHARE = 0.5  # of an excess; if more of it replaces codes with no listed price, its uplift is unknown


class _PricedCodes(NamedTuple):
    codes: np.ndarray  # among the scope's outcomes
    has_code: sparse.csc_array  # cases by those
    replaces: np.ndarray  # those by those
    additions: CodeAdditions


def claim_uplift(excess: ScopeExcess, table: EncodedTable) -> Uplift:
    scope = excess.scope
    rows = table.sample_of(scope)
    uplift = Uplift.flat(scope.full())
    if np.isnan(rows.paid).all():
        return uplift
    is_ever_flagged = excess.is_flagged.sum(axis=0) > 0
    codes = np.argsort(~is_ever_flagged, kind="stable")[:MAX_PRICED]
    has_code = rows.reports[:, codes]
    n_other_codes = rows.n_codes - has_code.sum(axis=1)
    priced = priced_cases(rows, excess.is_flagged, n_other_codes)
    weight = priced.weight / priced.weight.mean()
    together = (has_code.multiply(weight[:, None]).T @ has_code).toarray()
    common = _PricedCodes(
        codes=codes,
        has_code=has_code,
        replaces=are_exclusive(together, weight.sum()),
        additions=fit_additions(priced, has_code),
    )

    n_excess = np.nan_to_num(excess.cases.value[:, codes])
    uplift.set_outcomes(codes, _additive_uplift(common, n_excess))
    if is_ever_flagged.any():
        chosen = _to_price_together(common, n_excess, excess.is_flagged[:, codes])
        by_code = _together(excess, priced, common, chosen)
        for code, of_code in zip(codes[chosen], by_code, strict=True):
            if is_ever_flagged[code]:
                uplift.set_outcomes([code], of_code)
    return _without_unlisted(uplift, excess, common, n_excess)


def _replaced_mean(by_code: np.ndarray, replaces: np.ndarray, n_excess: np.ndarray) -> np.ndarray:
    """Agents by codes: over a code's excess cases, the mean of `by_code` for the code that each replaced, or of 0."""
    deficit = (-n_excess).clip(min=0)
    n_cases = np.maximum(deficit @ replaces, n_excess)
    total = (deficit * by_code) @ replaces
    return np.nan_to_num(share(total, n_cases))


def _additive_uplift(common: _PricedCodes, n_excess: np.ndarray) -> Uplift:
    additions = common.additions
    value = additions.value - _replaced_mean(additions.value, common.replaces, n_excess)
    replaced_error = _replaced_mean(additions.standard_error, common.replaces, n_excess)
    standard_error = np.hypot(additions.standard_error, replaced_error)
    uplift = Uplift.flat(value, standard_error)
    return replace(uplift, is_cheaper=(value + Z * standard_error).round(2) < 0)


def _to_price_together(common: _PricedCodes, n_excess: np.ndarray, is_flagged: np.ndarray) -> np.ndarray:
    """Positions among the priced codes."""
    additions = common.additions
    flagged_cases = (n_excess.clip(min=1) * is_flagged).sum(axis=0)
    most_worth = np.abs(additions.value) + additions.standard_error + 0.01
    flagged = _largest(flagged_cases * most_worth, MAX_FLAGGED_TOGETHER)
    is_replaced = is_flagged[:, flagged] @ common.replaces[flagged]
    deficit = (-n_excess).clip(min=0) * is_replaced
    replaced = _largest(deficit.max(axis=0), MAX_REPLACED)
    sure_addition = additions.value - Z * additions.standard_error
    dearest = _largest(sure_addition * common.has_code.sum(axis=0), MAX_DEAREST)
    return np.unique(np.concatenate([flagged, replaced, dearest]))


def _largest(values: np.ndarray, most: int) -> np.ndarray:
    """The positions of the largest that are above 0."""
    top = np.argsort(-values, kind="stable")[:most]
    return top[values[top] > 0]


def _together(excess: ScopeExcess, priced: PricedCases, common: _PricedCodes, chosen: np.ndarray) -> list[Uplift]:
    """By chosen code. What a claim's other codes add is one more control."""
    other_additions = common.additions.value.copy()
    other_additions[chosen] = 0
    controls = np.column_stack([common.has_code @ other_additions, priced.controls])
    prices = PeerPrices(
        priced=replace(priced, controls=controls),
        step=excess.scope.timeline.step_of(priced.cases.period),
        reported=common.has_code[:, chosen].toarray(),
        is_binary=np.ones(len(chosen), dtype=bool),
    )
    cells = np.s_[:, common.codes[chosen]]
    excesses = OutcomeExcesses(
        is_flagged=excess.is_flagged[cells],
        onset_step=excess.onset_step[cells],
        cases=pick(excess.cases, cells),
        unit_price=excess.payments.unit_price[cells],
    )
    return uplifts_by_outcome(prices, excesses)


def _without_unlisted(uplift: Uplift, excess: ScopeExcess, common: _PricedCodes, n_excess: np.ndarray) -> Uplift:
    """A payment from `gaming.prices` has nothing for an unlisted code, whose price is not 0 but unknown."""
    scope = excess.scope
    assert scope.encoder.codes
    listed = scope.encoder.codes.listed_payments
    if listed is None:
        return uplift
    is_unlisted = ~listed.has_price[scope.codes][common.codes]
    replaces_unlisted = _replaced_mean(is_unlisted, common.replaces, n_excess) > MAX_UNPRICED_SHARE
    is_unknown = scope.full(False)
    is_unknown[:, common.codes] = is_unlisted | replaces_unlisted
    return replace(
        uplift,
        amount=scaled(uplift.amount, np.where(is_unknown, np.nan, 1)),
        is_cheaper=uplift.is_cheaper & ~is_unknown,
    )
