"""Selection rates, and the impact ratio with its confidence interval: the four-fifths rule for disparate impact.

A group's impact ratio is p_g / p_r, its selection rate over the reference group's. `ratio_interval` gives its
confidence interval, and `fisher_p_value` tests whether the two rates differ. Counts are effective ones, which allow for
weights and for people with several rows.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from auditloop.core.roles import Groups
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.fisher import fisher_exact
from auditloop.stats.proportions import lowest_of_others, mover_wilson_interval, wilson_estimate
from auditloop.stats.sampling import EffectiveCounts

FOUR_FIFTHS = 0.8
NoRatioReason = Literal[
    "unknown_group",
    "no_decisions",
    "small_share",
    "no_other_group",
    "no_shared_list",
    "no_reference",
    "nobody_favoured",
    "nobody_in_reference_favoured",
]


@dataclass(frozen=True)
class ReferenceChoice:
    """The groups that may be the reference, by their codes. If the user fixed it, that is the first."""

    candidates: list[int]
    is_fixed: bool

    def names(self, code: int) -> bool:
        """Whether the user named this group."""
        return self.is_fixed and code == self.candidates[0]


@dataclass(frozen=True)
class SelectionRate:
    """One group's figures. A group that is left out for its small share still has a `ratio`, for its finding."""

    group: str | None  # None for the rows of no group
    n: int
    n_favourable: int
    n_undecided: int
    effective_n: float
    weight: float  # of its decided rows
    rate: Estimate
    left_out: NoRatioReason | None  # why the table gives it no ratio
    ratio: Estimate | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class RateComparison:
    """The groups of one attribute, against their reference."""

    attribute: str
    rates: list[SelectionRate]
    reference: SelectionRate | None
    eligible: list[str]  # the groups that could be the reference
    is_fixed: bool  # whether the user named it
    n_steps: int = 1  # of an ordered decision, which share the significance level
    detail: str | None = None  # of its findings, where the rate is not that of the favourable decision

    @property
    def compared(self) -> list[SelectionRate]:
        """The groups that have a ratio in the table, the reference among them."""
        return [rate for rate in self.rates if rate.left_out is None]


def ratio_interval(tally: EffectiveCounts, code: int, eligible: list[int], alpha: float) -> tuple[float, float]:
    """The confidence interval of an impact ratio: a group's rate over the highest true rate of the other `eligible`.

    The ratio to each of them gets a MOVER interval on Wilson limits (Donner and Zou, 2012; see stats/mover.py). Since
    p / max(p_j) = min(p / p_j), each end is the least of those ends. With `alpha` divided among all the pairs, the
    interval holds whichever group is truly the highest, and passes 1 where this group could be.
    """
    lows, highs = mover_wilson_interval(
        count=tally.hits[code],
        n=tally.size[code],
        other=tally.hits[eligible],
        other_n=tally.size[eligible],
        alpha=alpha,
    )
    is_itself = np.array(eligible) == code
    low = lowest_of_others(lows, is_itself)
    high = lowest_of_others(highs, is_itself)
    return float(low), float(high)


def impact_ratio(tally: EffectiveCounts, code: int, reference: int) -> float:
    """p_g / p_r, as one division of products, so that exactly four fifths is not below four fifths."""
    numerator = tally.hits[code] * tally.size[reference]
    denominator = tally.size[code] * tally.hits[reference]
    return numerator / denominator


def fisher_p_value(tally: EffectiveCounts, code: int, reference: int) -> float:
    """Fisher's exact test, two-sided, on the rounded effective counts."""
    pair = [code, reference]
    favoured = tally.hits[pair]
    refused = tally.size[pair] - favoured
    table = np.column_stack([favoured, refused])
    counts = table.round().astype(int)
    return fisher_exact(counts)


def n_comparisons(n_groups: int, is_fixed: bool) -> int:
    """For the Bonferroni correction. Where the data picked the reference, any pair could have been compared."""
    if is_fixed:
        return n_groups - 1
    return n_groups * (n_groups - 1) // 2


def compare_rates(
    attribute: str,
    groups: Groups,
    tally: EffectiveCounts,
    weight: np.ndarray,
    undecided: np.ndarray,
    choice: ReferenceChoice,
    min_share: float,
    n_steps: int = 1,
) -> RateComparison:
    """`tally`, `weight` and `undecided` are by group, with the rows of no group last."""
    rates = _selection_rates(groups, tally, weight, undecided, choice, min_share)
    compared = _codes_with_reason(rates, None)
    small = _codes_with_reason(rates, "small_share")
    eligible = [code for code in compared if code in choice.candidates]
    reference = _highest(tally, eligible)

    no_ratio = _why_no_ratio(tally, compared, reference, choice.is_fixed)
    if no_ratio:
        for code in compared:
            rates[code] = replace(rates[code], left_out=no_ratio)
    if reference is None or not tally.rate[reference]:
        return RateComparison(attribute, _with_rows(rates), None, [], choice.is_fixed)

    n_tests = n_steps * n_comparisons(len(compared), choice.is_fixed)
    for code in _codes_with_reason(rates, None):
        ratio = _ratio_estimate(tally, code, reference, eligible, ALPHA / n_tests)
        p_value = n_tests * fisher_p_value(tally, code, reference)
        rates[code] = replace(rates[code], ratio=ratio, p_value=min(1.0, p_value))

    # Small groups are a family of their own, so that they do not widen the others' intervals.
    n_small_tests = n_steps * len(small) * len(eligible)
    for code in small:
        ratio = _ratio_estimate(tally, code, reference, eligible, ALPHA / n_small_tests)
        rates[code] = replace(rates[code], ratio=ratio)

    return RateComparison(
        attribute=attribute,
        rates=_with_rows(rates),
        reference=rates[reference],
        eligible=list(groups.rows.categories[eligible]),
        is_fixed=choice.is_fixed,
        n_steps=n_steps,
    )


def _selection_rates(
    groups: Groups,
    tally: EffectiveCounts,
    weight: np.ndarray,
    undecided: np.ndarray,
    choice: ReferenceChoice,
    min_share: float,
) -> list[SelectionRate]:
    """With Wilson intervals, and no ratios yet."""
    value, low, high = wilson_estimate(tally.hits, tally.size)
    min_rows = min_share * tally.n.sum() * (1 - 1e-12)
    names = [*groups.rows.categories, None]
    rates = []
    for code, name in enumerate(names):
        is_named = choice.names(code)
        left_out: NoRatioReason | None = None
        if name is None or (groups.unknown[code] and not is_named):
            left_out = "unknown_group"
        elif not tally.size[code]:
            left_out = "no_decisions"
        elif tally.n[code] < min_rows and not is_named:
            left_out = "small_share"
        rate = SelectionRate(
            group=name,
            n=tally.n[code],
            n_favourable=tally.n_hits[code],
            n_undecided=undecided[code],
            effective_n=tally.size[code],
            weight=weight[code],
            rate=Estimate(value[code], low[code], high[code]),
            left_out=left_out,
        )
        rates.append(rate)
    return rates


def _ratio_estimate(tally: EffectiveCounts, code: int, reference: int, eligible: list[int], alpha: float) -> Estimate:
    ratio = impact_ratio(tally, code, reference)
    if code == reference:
        return Estimate(ratio, 1, 1)
    low, high = ratio_interval(tally, code, eligible, alpha)
    return Estimate(ratio, low, high)


def _highest(tally: EffectiveCounts, eligible: list[int]) -> int | None:
    """Of groups with the same rate, the largest."""
    rate = tally.rate

    def rate_then_size(code: int) -> tuple[float, int]:
        return rate[code], tally.n[code]

    return max(eligible, key=rate_then_size, default=None)


def _why_no_ratio(
    tally: EffectiveCounts, compared: list[int], reference: int | None, is_fixed: bool
) -> NoRatioReason | None:
    if len(compared) < 2:
        return "no_other_group"
    if reference is None:
        return "no_reference"
    if tally.rate[reference]:
        return None
    if is_fixed:
        return "nobody_in_reference_favoured"
    return "nobody_favoured"


def _codes_with_reason(rates: list[SelectionRate], reason: NoRatioReason | None) -> list[int]:
    return [code for code, rate in enumerate(rates) if rate.left_out == reason]


def _with_rows(rates: list[SelectionRate]) -> list[SelectionRate]:
    return [rate for rate in rates if rate.n or rate.n_undecided]
