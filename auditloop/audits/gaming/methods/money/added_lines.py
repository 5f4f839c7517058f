"""Lines that were added, and replaced nothing. For those, the whole price is the uplift.

They leave a deficit in proportion to every other code, and more lines a patient.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import median_abs_deviation

from auditloop.audits.gaming.methods.comparison import ScopeComparison
from auditloop.audits.gaming.methods.intervals import Z
from auditloop.audits.gaming.methods.money.excess_cases import ScopeExcess
from auditloop.audits.gaming.methods.money.replaced_codes import LineCounts
from auditloop.audits.gaming.methods.money.uplift import Uplift, bounded_share, row_sums
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import share

MORE_LINES = 2.5  # standard deviations between agents, for lines a patient to show that some were added


class _ExtraLines(NamedTuple):
    """By agent, as columns: its lines beyond the median agent's for as many patients. 0 unless it has clearly more."""

    value: np.ndarray
    low: np.ndarray


def with_added_lines(uplift: Uplift, excess: ScopeExcess, counts: LineCounts, may_be_added: np.ndarray) -> Uplift:
    """The interval reaches the whole price. The estimate moves there as far as lines a patient show added lines."""
    expected_of_flags = row_sums(counts.expected * may_be_added)
    excess_of_flags = row_sums(counts.excess * may_be_added)
    all_lines = row_sums(counts.expected)
    flagged_share = share(expected_of_flags, all_lines)
    # Added lines raise the agent's total, and with it the number of them that is expected.
    dilution = share(1, 1 - flagged_share)
    if_all_added = excess_of_flags * dilution
    extra_lines = _extra_lines(excess.comparison)
    added_share = bounded_share(extra_lines.value, if_all_added)
    added_share_low = bounded_share(extra_lines.low, if_all_added)

    volume = 1 + added_share * (dilution - 1)
    whole_price = excess.payments.unit_price
    value, low, high = uplift.amount
    moved_value = _towards(value, whole_price, added_share)
    moved_low = _towards(low, whole_price, added_share_low)
    highest = whole_price * dilution / volume
    is_added = may_be_added & (added_share > 0)
    is_widened = may_be_added & (highest > high)
    amount = Estimate(
        value=np.where(is_added, moved_value, value),
        low=np.where(is_added, moved_low, low),
        high=np.where(is_widened, highest, high),
    )
    moved_step = _towards(uplift.level_step, whole_price, added_share)
    return replace(
        uplift,
        level_step=np.where(is_added, moved_step, uplift.level_step),
        amount=amount,
        is_cheaper=uplift.is_cheaper & ~is_added,
        volume=np.where(may_be_added, volume, 1),
    )


def _towards(start: np.ndarray, end: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    distance = end - start
    return start + fraction * distance


def _extra_lines(comparison: ScopeComparison) -> _ExtraLines:
    scope = comparison.scope
    test = comparison.own_test
    assert test
    per_patient = share(scope.n, scope.patients)
    of_peers = per_patient[test.agents]
    median = np.median(of_peers)
    between_agents = median_abs_deviation(of_peers, scale="normal")
    poisson_variance = share(median - 1, scope.patients)
    sd = np.fmax(between_agents, np.sqrt(poisson_variance))
    threshold = median + MORE_LINES * sd
    has_more = per_patient > threshold
    n_lines = comparison.sums.reports.weight.ravel()

    def beyond(honest_per_patient: np.ndarray) -> np.ndarray:
        extra_share = 1 - honest_per_patient / per_patient
        extra = np.where(has_more, n_lines * extra_share, 0)
        return extra[:, None]

    return _ExtraLines(
        value=beyond(median),
        low=beyond(median + Z * sd),
    )
