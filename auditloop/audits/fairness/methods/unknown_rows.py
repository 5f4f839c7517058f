"""Which groups' figures could be past a limit if the rows of unknown group were counted. See stats/tipping_point.py.

Unknown rows that fare worse than the known are assigned to the group. Those that fare better are assigned to each
group that could be its reference, in turn.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from auditloop.audits.fairness.methods.error_rates import GroupErrorRates
from auditloop.audits.fairness.methods.impact_ratio import RateComparison, n_comparisons
from auditloop.audits.fairness.methods.rate_gaps import PairInterval
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.proportions import mover_wilson_interval, newcombe_interval, share
from auditloop.stats.tipping_point import (
    Proportion,
    combined,
    direction_of_difference,
    sets_to_assign,
    tips,
    with_unknown,
)

Pair = tuple[Proportion, Proportion]  # a group, and a reference


@dataclass(frozen=True)
class Measure:
    """How a group's rate is compared with a reference's, and the rates themselves, by group."""

    rates: dict[str | None, Proportion]
    figure: Callable[[float, float], float]
    interval: PairInterval
    is_adverse: bool  # whether a higher rate is the worse


def selection_ratio(comparison: RateComparison) -> Measure:
    rates = {}
    for rate in comparison.rates:
        if rate.effective_n:
            rates[rate.group] = Proportion(rate.rate.value, rate.weight, rate.effective_n)
    return Measure(rates, share, mover_wilson_interval, is_adverse=False)


def denial_ratio(comparison: RateComparison) -> Measure:
    rates = {}
    for group, selected in selection_ratio(comparison).rates.items():
        rates[group] = Proportion(1 - selected.value, selected.weight, selected.size)
    return Measure(rates, share, mover_wilson_interval, is_adverse=True)


def error_rate_gap(comparison: RateComparison, groups: list[GroupErrorRates], error: str) -> Measure:
    """The rows that can suffer the error are given their group's mean weight."""
    mean_weights = {rate.group: share(rate.weight, rate.n) for rate in comparison.rates}
    rates = {}
    for errors in groups:
        measured = errors.by_error[error]
        if np.isfinite(measured.rate.value):
            weight = measured.n * mean_weights[errors.group]
            rates[errors.group] = Proportion(measured.rate.value, weight, measured.effective_n)
    return Measure(rates, operator.sub, newcombe_interval, is_adverse=True)


def tipped_groups(comparison: RateComparison, measure: Measure, bound: float, side: str) -> dict[str, bool]:
    """For each group that some unknown rows could tip past the bound, whether those rows fare worse than the known."""
    known, unknown = _known_and_unknown(comparison, measure)
    if not unknown or len(known) < 2:
        return {}
    all_known = combined(list(known.values()))
    n_compared = max(2, len(comparison.compared))
    alpha = ALPHA / comparison.n_steps / n_comparisons(n_compared, comparison.is_fixed)
    sets = sets_to_assign(unknown)
    tipped: dict[str, bool] = {}
    for unknown_rows in sets:
        direction = direction_of_difference(unknown_rows, all_known, len(sets))
        if not direction:
            continue
        fare_worse = bool(direction > 0) == measure.is_adverse
        for group, pairs in _pairs_by_group(known, comparison.eligible):
            observed = _worst(pairs, measure, alpha)
            assigned_pairs = [_assigned(pair, unknown_rows, fare_worse) for pair in pairs]
            assigned = _worst(assigned_pairs, measure, alpha)
            if tips(observed, assigned, bound, side):
                tipped.setdefault(group, fare_worse)
    return tipped


def _known_and_unknown(comparison: RateComparison, measure: Measure) -> tuple[dict[str, Proportion], list[Proportion]]:
    unknown_names = {rate.group for rate in comparison.rates if rate.left_out == "unknown_group"}
    known = {}
    unknown = []
    for group, rate in measure.rates.items():
        if group is None or group in unknown_names:
            unknown.append(rate)
        else:
            known[group] = rate
    return known, unknown


def _pairs_by_group(known: dict[str, Proportion], eligible: list[str]) -> Iterator[tuple[str, list[Pair]]]:
    """Each group, against every other that could be the reference."""
    references = [name for name in eligible if name in known]
    for group, rate in known.items():
        pairs = [(rate, known[name]) for name in references if name != group]
        if pairs:
            yield group, pairs


def _assigned(pair: Pair, unknown_rows: Proportion, fare_worse: bool) -> Pair:
    group, reference = pair
    if fare_worse:
        return with_unknown(group, unknown_rows), reference
    return group, with_unknown(reference, unknown_rows)


def _worst(pairs: list[Pair], measure: Measure, alpha: float) -> Estimate:
    """The figure and each end of its interval, against whichever reference makes it the worst."""
    estimates = []
    for group, reference in pairs:
        figure = measure.figure(group.value, reference.value)
        low, high = measure.interval(group.count, group.size, reference.count, reference.size, alpha)
        estimates.append((figure, low, high))
    worse_of = np.fmax if measure.is_adverse else np.fmin
    return Estimate(*worse_of.reduce(estimates))
