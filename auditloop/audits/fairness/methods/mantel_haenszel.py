"""Selection rates on the same lists, whose ratios are Mantel and Haenszel's (1959).

Groups that apply to different lists can differ in their overall rates though no list favours either (Simpson's
paradox). So each group g is set against an anchor group a, list by list. With w = n_g n_a / (n_g + n_a) for a list,

    p_g = Σ w rate_g / Σ w        p_a = Σ w rate_a / Σ w

and p_g / p_a is the Mantel-Haenszel risk ratio. A list that lacks either group has no weight. Both rates are weighted
means of rows, and so have effective sample sizes. A list's places are fixed, so one group's gain is another's loss,
which raises the variance of a gap by N / (N - 1) in a list of N rows, as in the hypergeometric distribution.

The anchor has another p_a beside each group. All rates are rescaled to one of those, which keeps the ratios, and get
sizes such that any two can be compared as if they were independent (quasi-variances; Firth and de Menezes, 2004).
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from auditloop.stats.proportions import share
from auditloop.stats.sampling import EffectiveCounts, Sampling

MIN_SHARED = 0.05  # of the anchor's variance, which keeps its size finite


@dataclass(frozen=True)
class ListedRows:
    """Arrays are by row."""

    lists: np.ndarray  # a whole number from 0
    selected: np.ndarray  # from 0 to 1; a row that ties at the cut has a part of a place
    sampling: Sampling


@dataclass(frozen=True)
class _Rate:
    value: float
    size: float

    @property
    def relative_variance(self) -> float:
        """Of a rate above 0."""
        return (1 - self.value) / (self.value * self.size)


@dataclass(frozen=True)
class _Pair:
    group: _Rate
    anchor: _Rate
    anchor_loadings: np.ndarray  # by list: the dot product of two pairs' is the covariance of their anchor rates


def adjusted_counts(
    rows: ListedRows, codes: np.ndarray, crude: EffectiveCounts, anchor: int, compared: list[int]
) -> EffectiveCounts:
    """`crude` with the rates on the same lists. A group that shares no list with the anchor has a size of 0."""
    list_sizes = np.bincount(rows.lists)
    anchor_rows = np.flatnonzero(codes == anchor)
    pairs = {}
    for code in np.flatnonzero(crude.size).tolist():
        if code == anchor:
            continue
        pair = _on_shared_lists(rows, np.flatnonzero(codes == code), anchor_rows, list_sizes)
        if pair:
            pairs[code] = pair
    rates = {anchor: _Rate(crude.rate[anchor], crude.size[anchor])}
    if pairs:
        compared_pairs = [pairs[code] for code in compared if code in pairs]
        rates[anchor] = _anchor_rate(compared_pairs or list(pairs.values()))
    for code, pair in pairs.items():
        rates[code] = _rescaled(pair, rates[anchor])

    value, size = np.zeros((2, len(crude.size)))
    for code, rate in rates.items():
        value[code] = rate.value
        size[code] = rate.size
    return EffectiveCounts(crude.n, crude.n_hits, hits=value * size, size=size)


def _on_shared_lists(
    rows: ListedRows, group_rows: np.ndarray, anchor_rows: np.ndarray, list_sizes: np.ndarray
) -> _Pair | None:
    n_lists = len(list_sizes)
    weight = rows.sampling.weight
    n_group = np.bincount(rows.lists[group_rows], weight[group_rows], n_lists)
    n_anchor = np.bincount(rows.lists[anchor_rows], weight[anchor_rows], n_lists)
    w = np.nan_to_num(share(n_group * n_anchor, n_group + n_anchor))
    if not w.any():
        return None
    w /= w.sum()
    inflation = w @ (list_sizes / np.maximum(list_sizes - 1, 1))
    return _Pair(
        group=_standardised_rate(rows, group_rows, share(w, n_group), inflation),
        anchor=_standardised_rate(rows, anchor_rows, share(w, n_anchor), inflation),
        anchor_loadings=np.nan_to_num(share(w, np.sqrt(n_anchor))),
    )


def _standardised_rate(rows: ListedRows, chosen: np.ndarray, factor_by_list: np.ndarray, inflation: float) -> _Rate:
    factor = np.nan_to_num(factor_by_list)[rows.lists[chosen]]
    is_shared = factor > 0
    chosen = chosen[is_shared]
    sampling = rows.sampling.take(chosen).times(factor[is_shared])
    hits, size = sampling.counts(rows.selected[chosen])
    return _Rate(hits / size, size / inflation)


def _anchor_rate(pairs: list[_Pair]) -> _Rate:
    """Its most precise rate, with only the variance that all the comparisons have in common.

    It is lowered if some group's rescaled rate would otherwise pass 1.
    """
    best = max(pairs, key=lambda pair: pair.anchor.value * pair.anchor.size)
    value = best.anchor.value
    for pair in pairs:
        if pair.group.value and pair.anchor.value:
            value = min(value, pair.anchor.value / pair.group.value)
    shared = 1.0
    variance = best.anchor_loadings @ best.anchor_loadings
    for first, second in combinations(pairs, 2):
        covariance = first.anchor_loadings @ second.anchor_loadings
        shared = min(shared, covariance / variance)
    return _Rate(value, best.anchor.size / max(shared, MIN_SHARED))


def _rescaled(pair: _Pair, anchor: _Rate) -> _Rate:
    if not anchor.value:
        return pair.group
    if not pair.anchor.value:
        return _Rate(0, 0)  # a ratio to 0 has no place on the scale of the others
    scale = anchor.value / pair.anchor.value
    value = min(pair.group.value * scale, 1)
    if not 0 < value < 1 or pair.group.value == 1:
        return _Rate(value, pair.group.size / max(scale, 1))
    unshared = max(pair.anchor.relative_variance - anchor.relative_variance, 0)
    relative_variance = pair.group.relative_variance + unshared
    return _Rate(value, (1 - value) / (value * relative_variance))
