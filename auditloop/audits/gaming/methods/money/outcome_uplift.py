"""The uplift of an outcome: the price with it less the price without, for similar cases of unflagged peers.

An agent's flags are priced together, so that a claim counts once and outcomes that replace each other are netted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.intervals import Z, scaled
from auditloop.audits.gaming.methods.money.excess_cases import ScopeExcess
from auditloop.audits.gaming.methods.money.peer_prices import PeerPrices, peer_prices
from auditloop.audits.gaming.methods.money.price_model import PricedCases, PriceModel, gram_inverse
from auditloop.audits.gaming.methods.money.uplift import ROUNDING, Uplift, row_sums
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import share

WHOLE_SERVICE = 0.9  # of the price; an uplift this large is taken to move with each case's own price
MIN_IN_SAMPLE = 1 / 3  # of an agent's excess, for the sample to price its flags together


class _UpliftEstimates(NamedTuple):
    value: np.ndarray
    standard_error: np.ndarray


class OutcomeExcesses(NamedTuple):
    """Agents by the outcomes of `PeerPrices`."""

    is_flagged: np.ndarray
    onset_step: np.ndarray
    cases: Estimate
    unit_price: np.ndarray  # what the agent was paid for a case with the outcome


def outcome_uplifts(group: Sequence[ScopeExcess], table: EncodedTable) -> list[Uplift]:
    """For the scopes of one peer group, which have the same agents and one outcome each."""
    cases = [of_scope.cases for of_scope in group]
    excesses = OutcomeExcesses(
        is_flagged=np.hstack([of_scope.is_flagged for of_scope in group]),
        onset_step=np.hstack([of_scope.onset_step for of_scope in group]),
        cases=Estimate(*np.concatenate(cases, axis=2)),
        unit_price=np.hstack([of_scope.payments.unit_price for of_scope in group]),
    )
    prices = peer_prices(group, table, excesses.is_flagged)
    if prices is None:
        unknown = Uplift.flat(group[0].scope.full())
        return [unknown] * len(group)
    return uplifts_by_outcome(prices, excesses)


def uplifts_by_outcome(prices: PeerPrices, excesses: OutcomeExcesses) -> list[Uplift]:
    is_flagged = excesses.is_flagged
    excess = np.nan_to_num(excesses.cases.value)
    estimates = _one_at_a_time(prices, excess)
    is_cheaper = _is_cheaper(prices, estimates)
    is_costly = ~is_cheaper & (excess > 0)
    estimates = _flags_together(
        prices,
        alone=estimates,
        to_price=is_flagged & is_costly,
        excess=excess,
        first_step=np.nan_to_num(excesses.onset_step),
    )

    excess_margin = np.nan_to_num(excesses.cases.high - excess)
    excess_error = excess_margin / Z
    deficit_error = excess_error * ~is_flagged
    flagged_excess = excess * is_flagged
    uplifts = []
    for outcome in range(excess.shape[1]):
        column = np.s_[:, [outcome]]
        netting_error = _netting_error(prices, outcome, deficit_error)
        per_case = share(netting_error, flagged_excess[column])
        per_case = np.nan_to_num(per_case)
        standard_error = np.hypot(estimates.standard_error[column], per_case)
        level_step = _level_step(prices, outcome)
        uplift = replace(
            Uplift.flat(estimates.value[column], standard_error),
            is_cheaper=is_cheaper[column],
            level_step=np.full(standard_error.shape, level_step),
        )
        uplift = _at_own_prices(uplift, prices, outcome, excesses.unit_price[column])
        uplifts.append(uplift)
    return uplifts


def _one_at_a_time(prices: PeerPrices, excess: np.ndarray) -> _UpliftEstimates:
    """Agents by outcomes: the additive uplift, less that of the agent's deficits that it replaces."""
    values = []
    errors = []
    is_fitted = prices.priced.weight > 0
    for outcome in range(excess.shape[1]):
        in_model, additive, _ = prices.models_of([outcome])
        is_itself = in_model == outcome
        contrast = is_itself - _replaced_shares(prices, outcome, in_model, excess)
        value = contrast @ additive.slopes
        reported = prices.reported[is_fitted, outcome]
        if not np.ptp(reported):
            value[:] = np.nan
        values.append(value)
        errors.append(additive.standard_error(contrast))
    return _UpliftEstimates(
        value=np.column_stack(values),
        standard_error=np.column_stack(errors),
    )


def _replaced_shares(prices: PeerPrices, outcome: int, in_model: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """Agents by the outcomes in the model: the share of the excess of this outcome that each one's deficit makes."""
    deficit = -excess[:, in_model]
    is_replaced = prices.replaces[outcome, in_model]
    replaced = deficit.clip(min=0) * is_replaced
    own_excess = excess[:, [outcome]]
    n_cases = np.maximum(row_sums(replaced), own_excess)
    return np.nan_to_num(share(replaced, n_cases))


def _is_cheaper(prices: PeerPrices, estimates: _UpliftEstimates) -> np.ndarray:
    priced = prices.priced
    mean_price = np.average(priced.paid, weights=priced.weight)
    margin = Z * estimates.standard_error
    high = estimates.value + margin
    sd = prices.reported.std(axis=0)
    per_sd = high * sd
    return per_sd < -ROUNDING * mean_price


def _flags_together(
    prices: PeerPrices,
    alone: _UpliftEstimates,
    to_price: np.ndarray,
    excess: np.ndarray,
    first_step: np.ndarray,
) -> _UpliftEstimates:
    """Each agent's money from the selected model, over all of its flags at once, shared out as an uplift for each."""
    value = alone.value.copy()
    standard_error = alone.standard_error.copy()
    cases = prices.priced.cases
    has_flag = to_price.any(axis=1)
    patterns = np.unique(to_price[has_flag], axis=0)
    for flags in patterns:
        beyond_peers = _beyond_peers(prices, flags)
        has_pattern = (to_price == flags).all(axis=1)
        for agent in np.flatnonzero(has_pattern):
            cells = agent, flags
            earliest = first_step[cells].min()
            rows = cases.agent == agent
            rows &= prices.step >= earliest
            features = beyond_peers.features[rows]
            contrast = cases.weight[rows] @ features
            together = beyond_peers.share_out(
                contrast,
                excess=excess[cells],
                alone=alone.value[cells],
            )
            if together is None:
                continue
            error_alone = alone.standard_error[cells]
            value[cells] = together.value
            standard_error[cells] = np.maximum(together.standard_error, error_alone)
    return _UpliftEstimates(value, standard_error)


@dataclass(frozen=True)
class _BeyondPeers:
    """For one set of flagged outcomes."""

    model: PriceModel
    features: np.ndarray  # each case's, less those of similar cases of peers
    flag_columns: np.ndarray  # among the features
    per_sd: np.ndarray  # by flag: one over its standard deviation, which makes the excesses comparable

    def share_out(self, contrast: np.ndarray, excess: np.ndarray, alone: np.ndarray) -> _UpliftEstimates | None:
        """By flag, in proportion to its uplift `alone`. `contrast` is the sum of one agent's `features`.

        None if the sample holds too little of its excess.
        """
        total_excess = self.per_sd @ excess
        of_flags = contrast[self.flag_columns]
        excess_in_sample = self.per_sd @ of_flags
        if not excess_in_sample > MIN_IN_SAMPLE * total_excess:
            return None
        worth = alone.clip(min=0)
        if not worth.any():
            worth = self.per_sd
        share_per_case = worth / (worth @ excess)
        factor = share_per_case * total_excess / excess_in_sample
        money = contrast @ self.model.slopes
        return _UpliftEstimates(
            value=factor * money,
            standard_error=factor * self.model.standard_error(contrast),
        )


def _beyond_peers(prices: PeerPrices, flags: np.ndarray) -> _BeyondPeers:
    """Similar cases have the same covariates, and the same outcomes but for the flagged and those that they replace."""
    is_replaced = prices.replaces[flags].any(axis=0)
    is_free = flags | is_replaced
    free = np.flatnonzero(is_free)
    in_model, _, model = prices.models_of(free)
    held_fixed = np.setdiff1d(in_model, free)
    fixed = prices.reported[:, held_fixed]
    has_any = fixed.any(axis=1)
    controls = [prices.priced.controls, fixed, has_any]
    x = np.column_stack(controls)
    root_weight = prices.priced.root_weight
    weighted_x = x * root_weight
    weighted_features = model.features * root_weight
    products = weighted_x.T @ weighted_features
    slopes = gram_inverse(weighted_x) @ products
    sd = prices.reported[:, flags].std(axis=0)
    return _BeyondPeers(
        model=model,
        features=model.features - x @ slopes,
        flag_columns=np.flatnonzero(flags[in_model]),
        per_sd=share(1, sd),
    )


def _netting_error(prices: PeerPrices, outcome: int, deficit_error: np.ndarray) -> np.ndarray:
    """By agent, as a column: the standard error of the value of the deficits that this outcome is netted against."""
    in_model, additive, _ = prices.models_of([outcome])
    is_replaced = prices.replaces[outcome, in_model]
    slopes = additive.slopes * is_replaced
    deficit_variance = deficit_error[:, in_model] ** 2
    variance = deficit_variance @ slopes**2
    return np.sqrt(variance)[:, None]


def _level_step(prices: PeerPrices, outcome: int) -> float:
    """Down to the next cheaper outcome that this one replaces."""
    models = prices.models_of([outcome])
    is_replaced = prices.replaces[outcome, models.outcomes]
    replaced_slopes = models.additive.slopes[is_replaced]
    steps = models.slope(outcome) - replaced_slopes
    return min(steps[steps > 0], default=np.nan)


def _at_own_prices(uplift: Uplift, prices: PeerPrices, outcome: int, own_price: np.ndarray) -> Uplift:
    """A whole service is worth what this agent was paid for it. An addition may move with its level of prices."""
    priced = prices.priced
    models = prices.models_of([outcome])
    reports = priced.weight * prices.reported[:, outcome]
    paid_for_reports = reports @ priced.paid
    peer_price = share(paid_for_reports, reports.sum())
    addition = models.slope(outcome)
    threshold = WHOLE_SERVICE * peer_price
    is_whole_price = addition > threshold > 0
    if prices.is_binary[outcome] and is_whole_price:
        level = own_price / peer_price
        level = np.nan_to_num(level, nan=1.0)
        amount = scaled(uplift.amount, level)
        return replace(uplift, amount=amount, price=own_price)
    return uplift.widened_for_price_level(_price_level(priced, models.selected))


def _price_level(priced: PricedCases, model: PriceModel) -> np.ndarray:
    """By agent: what it was paid, over what the model predicts."""
    weight = priced.weight
    cases = priced.cases
    paid = cases.total(weight * priced.paid)
    predicted = cases.total(weight * model.predicted)
    return share(paid, predicted)
