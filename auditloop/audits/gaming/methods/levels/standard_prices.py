"""The score of each level: its stated price, or else what peers were paid for it, or else its number.

Peers' prices are from a Poisson pseudo-likelihood fit (Santos Silva and Tenreyro, 2006), by backfitting:

    paid = price[family, level] * price_level[agent] * exp(x'slopes)

So an agent that is paid more for everything, or sicker cases that cost more at any level, do not make a step look dear.
Prices are then made to rise with the level, by isotonic regression.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.isotonic import isotonic_regression

from auditloop.audits.gaming.inputs.cases import TINY
from auditloop.audits.gaming.inputs.families import Families
from auditloop.audits.gaming.inputs.level_cases import LevelCases
from auditloop.stats.proportions import share

SWEEPS = 12
RIDGE_CASES = 20
REVERSED_Z = 4  # standard errors by which a family's last level pays less than its first,
REVERSED_RATIO = 0.95  # and the ratio of the two, for its order to be refused
MIN_ROWS_FOR_ORDER = 10
ROUNDING = 1e-6  # of a price; a smaller step is none


@dataclass(frozen=True)
class StandardPrices:
    scores: np.ndarray  # by family and level; 0 where it has no such level
    is_money: bool  # or else the scores are 1, 2, 3 and so on
    worth: np.ndarray  # by agent, the money in one unit of score; NaN if that is not known
    other_worth: np.ndarray  # the same on the other reading of its price level
    relative_error: float = 0.0  # of a typical step

    @property
    def steps_down(self) -> np.ndarray:
        """By family and level, the score less that of the level below."""
        return np.diff(self.scores, prepend=self.scores[:, :1]).clip(min=0)

    @property
    def steps_up(self) -> np.ndarray:
        return np.roll(self.steps_down, -1, axis=1)

    @property
    def has_steps(self) -> np.ndarray:
        """By family."""
        return self.steps_down.sum(axis=1) > ROUNDING * self.scores[:, 0]


def standard_prices(cases: LevelCases) -> StandardPrices:
    encoder = cases.encoder
    families = cases.families
    ones = np.ones(encoder.n_agents)
    priced = cases.where((cases.paid > 0) & (cases.count > 0))
    if encoder.lists.prices:
        scores = np.nan_to_num(families.stated_prices(encoder.lists.prices))
        price_level = ones
        if _is_paid_for_one_code(cases):
            price_level = _price_levels(priced, scores[priced.family, priced.level])
        return StandardPrices(scores, is_money=True, worth=ones, other_worth=price_level)
    if len(priced):
        return _peers_prices(priced)
    numbers = families.has_level.cumsum(axis=1) * families.has_level
    worth = ones * (encoder.config.payment or np.nan)
    return StandardPrices(numbers.astype(float), is_money=False, worth=worth, other_worth=worth)


def _is_paid_for_one_code(cases: LevelCases) -> bool:
    """A claim's payment has its other services too, so it does not show the agent's price level."""
    codes = cases.encoder.codes
    return not (codes and codes.are_claims)


def _price_levels(cases: LevelCases, standard: np.ndarray) -> np.ndarray:
    """By agent, what it was paid over the standard for the same levels; 1 if that is not known."""
    weight = cases.weight * cases.count
    n_agents = cases.encoder.n_agents
    paid = np.bincount(cases.agent, weight * cases.paid, n_agents)
    due = np.bincount(cases.agent, weight * standard, n_agents)
    return np.nan_to_num(share(paid, due), nan=1.0)


def _peers_prices(cases: LevelCases) -> StandardPrices:
    families = cases.families
    weight = cases.weight * cases.count
    cell = np.ravel_multi_index((cases.family, cases.level), families.shape)

    def by_cell(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, families.n_codes.size)

    price_level = np.ones(cases.encoder.n_agents)
    case_mix = np.ones(len(cases))
    for _ in range(SWEEPS):
        factor = price_level[cases.agent] * case_mix
        price = share(by_cell(weight * cases.paid), by_cell(weight * factor))
        if cases.terms.any():
            case_mix *= _case_mix_step(cases, weight, price[cell] * factor)
        price_level = _price_levels(cases, price[cell] * case_mix)

    typical_level = np.median(price_level[np.unique(cases.agent)])
    n_families, _ = families.shape
    of_family = np.bincount(cases.family, weight, n_families)
    typical_case = share(np.bincount(cases.family, weight * case_mix, n_families), of_family)
    fitted = price[cell] * price_level[cases.agent] * case_mix
    relative_variance = np.mean((cases.paid / fitted - 1) ** 2)
    price = price.reshape(families.shape) * typical_level * typical_case[:, None]
    n_rows = by_cell(np.ones(len(cases))).reshape(families.shape)
    variance = share(relative_variance * price**2, n_rows)
    scores = _rising(families, price, variance, n_rows)
    own = price_level / typical_level
    typical = np.ones(len(own))
    is_own = _is_paid_for_one_code(cases)
    return StandardPrices(
        scores=scores,
        is_money=True,
        worth=own if is_own else typical,
        other_worth=typical if is_own else own,
        relative_error=_relative_error(scores, variance, n_rows),
    )


def _case_mix_step(cases: LevelCases, weight: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """One Newton step in the slopes, as a factor on each case's fitted payment."""
    x = cases.terms
    information = weight * fitted
    ridge = RIDGE_CASES * information.mean() * np.eye(x.shape[1])
    gradient = (weight * cases.paid - information) @ x
    step = np.linalg.solve((x.T * information) @ x + ridge, gradient)
    return np.exp((x @ step).clip(-1, 1))


def _rising(families: Families, price: np.ndarray, variance: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    """A level that nobody was paid for gets a price between its neighbours'."""
    scores = np.zeros(families.shape)
    for family in np.flatnonzero(n_rows.any(axis=1)).tolist():
        seen = np.flatnonzero(n_rows[family])
        _require_cheapest_first(families, family, price[family], variance[family], n_rows[family])
        rising = isotonic_regression(price[family, seen], sample_weight=n_rows[family, seen])
        levels = np.flatnonzero(families.has_level[family])
        scores[family, levels] = np.interp(levels, seen, rising)
    return scores


def _require_cheapest_first(
    families: Families, family: int, price: np.ndarray, variance: np.ndarray, n_rows: np.ndarray
) -> None:
    """Any level that pays clearly less than an earlier one shows a list in the wrong order."""
    common = np.flatnonzero(n_rows >= MIN_ROWS_FOR_ORDER).tolist()
    for position, lower in enumerate(common):
        for higher in common[position + 1 :]:
            standard_error = np.sqrt(variance[lower] + variance[higher])
            is_less = price[higher] < REVERSED_RATIO * price[lower]
            if is_less and price[lower] - price[higher] > REVERSED_Z * standard_error:
                raise families.out_of_order(family, lower, higher, "by gaming.paid")


def _relative_error(scores: np.ndarray, variance: np.ndarray, n_rows: np.ndarray) -> float:
    """Of the mean step up from a case's level."""
    is_step = (n_rows[:, :-1] > 0) & (n_rows[:, 1:] > 0)
    n_raised = n_rows[:, :-1] * is_step
    total = (n_raised * np.diff(scores)).sum()
    coefficients = np.pad(n_raised, ((0, 0), (1, 0))) - np.pad(n_raised, ((0, 0), (0, 1)))
    standard_error = np.sqrt(np.nansum(coefficients**2 * variance))
    return float(standard_error / max(total, TINY))
