"""The price models of one peer group, which are fitted to the cases of its unflagged agents."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from auditloop.audits.gaming.inputs.columns import AGENT, is_usable
from auditloop.audits.gaming.inputs.scope_rows import ScopeRows
from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.money.excess_cases import ScopeExcess
from auditloop.audits.gaming.methods.money.price_model import PricedCases, PriceModel, select_price_model

FLAGGED_WEIGHT = 0.01  # of a flagged agent's cases, which so decide only what its peers' cases cannot
MIN_EXPECTED_TOGETHER = 5  # cases that two independent outcomes would share, for sharing hardly any to mean something
MAX_SEEN_TOGETHER = 0.1  # of that number


class FittedPrices(NamedTuple):
    outcomes: np.ndarray  # those that are in the models
    additive: PriceModel
    selected: PriceModel

    def slope(self, outcome: int) -> float:
        """In the additive model."""
        position = self.outcomes.tolist().index(outcome)
        return self.additive.slopes[position]


@dataclass
class PeerPrices:
    """The sample's cases of one peer group, with all of the outcomes, and the models fitted to them so far."""

    priced: PricedCases
    step: np.ndarray  # by case
    reported: np.ndarray  # cases by outcomes; 0 where unknown
    is_binary: np.ndarray  # by outcome
    _fitted: dict[tuple[int, ...], FittedPrices] = field(default_factory=dict)

    def models_of(self, wanted: Sequence[int] | np.ndarray) -> FittedPrices:
        """A model of some yes/no outcomes has them all, and no amount, which may carry their effect."""
        outcomes = np.asarray(wanted)
        all_binary = self.is_binary[outcomes].all()
        if all_binary:
            outcomes = np.flatnonzero(self.is_binary)
        key = tuple(outcomes)
        if key not in self._fitted:
            features = self.reported[:, outcomes]
            additive = PriceModel.fit(self.priced, features)
            selected = select_price_model(self.priced, additive, all_binary)
            self._fitted[key] = FittedPrices(outcomes, additive, selected)
        return self._fitted[key]

    @cached_property
    def replaces(self) -> np.ndarray:
        """Outcomes by outcomes: whether the two are hardly ever reported together, as the levels of one code are."""
        weight = self.priced.weight
        weight = weight / weight.mean()
        reports = self.reported * self.is_binary
        together = (reports.T * weight) @ reports
        return are_exclusive(together, weight.sum())


def are_exclusive(together: np.ndarray, n_cases: float) -> np.ndarray:
    """`together` is outcomes by outcomes: the cases that have both."""
    totals = together.diagonal()
    if_independent = np.outer(totals, totals) / n_cases
    is_informative = if_independent >= MIN_EXPECTED_TOGETHER
    is_rare = together < MAX_SEEN_TOGETHER * if_independent
    return is_informative & is_rare


def peer_prices(group: Sequence[ScopeExcess], table: EncodedTable, is_flagged: np.ndarray) -> PeerPrices | None:
    """None if no case has a known payment. `is_flagged` is agents by outcomes."""
    scopes = [excess.scope for excess in group]
    scope = scopes[0]
    sample = table.sample
    is_member = np.isin(sample[AGENT], scope.agents)
    is_case = is_member & is_usable(sample)
    rows = ScopeRows(scope, table.basis, sample[is_case])
    if np.isnan(rows.paid).all():
        return None
    cases = rows.cases
    names = [scope.outcomes[0] for scope in scopes]
    reported = rows.frame[names].to_numpy()
    is_unknown = np.isnan(reported)
    has_gaps = is_unknown.any(axis=0)
    missingness = is_unknown[:, has_gaps]
    return PeerPrices(
        priced=priced_cases(rows, is_flagged, missingness),
        step=scope.timeline.step_of(cases.period),
        reported=np.nan_to_num(reported),
        is_binary=np.array([scope.binary for scope in scopes]),
    )


def priced_cases(rows: ScopeRows, is_flagged: np.ndarray, further_controls: np.ndarray) -> PricedCases:
    cases = rows.cases
    intercept = np.ones(len(cases))
    has_flag = np.any(is_flagged, axis=1, keepdims=True).ravel()
    discount = np.where(has_flag[cases.agent], FLAGGED_WEIGHT, 1)
    has_payment = ~np.isnan(rows.paid)
    controls = [cases.design.terms, further_controls, intercept]
    return PricedCases(
        cases=cases,
        controls=np.column_stack(controls),
        paid=np.nan_to_num(rows.paid),
        weight=cases.weight * has_payment * discount,
    )
