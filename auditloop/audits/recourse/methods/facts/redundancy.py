"""Pruning redundant subgroups. Many significant subgroups are the same people, described another way.

A redundant subgroup is folded into one that *represents* it. Those that are left are the report's stories.
"""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from auditloop.audits.recourse.methods.facts import log_p_values
from auditloop.audits.recourse.methods.facts.bitmaps import count_bits
from auditloop.audits.recourse.methods.facts.effectiveness import EffectivenessCounts
from auditloop.audits.recourse.methods.facts.scoring import SHARE_DEFINITIONS, UnfairnessScores
from auditloop.audits.recourse.methods.facts.search_space import SearchSpace, SubgroupIndex
from auditloop.core.kernels import kernel
from auditloop.stats.melded import melded_interval
from auditloop.stats.proportions import newcombe_interval

Z_CLEAR = 3.0  # standard errors; more than usual, since each comparison is one of many
MIN_UNSHARED = 0.1  # the least share of their people in which two nested subgroups are taken to differ
WORST, BEST = 0, 1  # the columns of an array that is by the two groups compared


@dataclass(frozen=True)
class SignificantSubgroups:
    """Every array has one *entry* a significant subgroup."""

    subgroup: np.ndarray
    definition: np.ndarray  # the one under which it is most significant
    groups: np.ndarray  # WORST and BEST
    pair: np.ndarray  # the action at whose cost their ecds are compared
    n_with_recourse: np.ndarray  # WORST and BEST, at that cost
    n: np.ndarray  # WORST and BEST
    gap: np.ndarray  # in effectiveness
    low: np.ndarray  # the ends of its simultaneous confidence interval
    high: np.ndarray
    representative: np.ndarray  # the entry that it is folded into, or itself

    def __len__(self) -> int:
        return len(self.subgroup)

    @property
    def is_representative(self) -> np.ndarray:
        return self.representative == np.arange(len(self))

    def in_order(self, order: np.ndarray) -> "SignificantSubgroups":
        reordered = {}
        for field in fields(self):
            reordered[field.name] = getattr(self, field.name)[order]
        new_entry = np.argsort(order)
        reordered["representative"] = new_entry[reordered["representative"]]
        return SignificantSubgroups(**reordered)


def significant_subgroups(
    space: SearchSpace,
    counts: EffectivenessCounts,
    scores: UnfairnessScores,
    false_discovery_rate: float,
) -> SignificantSubgroups:
    """Shortest first, each with its widest gap in effectiveness.

    The largest gaps are the extremes of everything tried. So Newcombe's interval is taken at a Bonferroni level, over
    all subgroup-action pairs and pairs of groups.

    Shares near a half vary most, so the widest gap may be in doubt where a narrower one near 0 or 1 is not, and there
    Newcombe's interval is much stricter than Fisher's test. So if that test, at the same level, finds a gap at some
    cost, a subgroup in doubt has its most significant gap instead, with the interval that agrees with the test.
    """
    is_significant = scores.q <= false_discovery_rate
    subgroup = np.flatnonzero(is_significant.any(axis=0))
    definition = _leading_definitions(scores, is_significant)[subgroup]
    worst = scores.worst[definition, subgroup]
    best = scores.best[definition, subgroup]
    groups = np.column_stack([worst, best])
    n = counts.n[subgroup[:, None], groups]
    is_macro = np.array(scores.viewpoints)[definition] == "macro"

    pair = np.empty_like(subgroup)
    _find_widest_gaps(
        n_micro=counts.n_micro,
        n_macro=counts.n_macro,
        is_macro=is_macro,
        is_last_at_cost=counts.is_last_at_cost,
        starts=space.actions.starts,
        subgroups=subgroup,
        groups=groups,
        n=n,
        widest_pair=pair,
    )
    n_comparisons = max(1, space.actions.n_pairs) * math.comb(space.n_groups, 2)
    alpha = false_discovery_rate / n_comparisons

    def tables_at(entries: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """At each pair's cost, the best-off group's people with recourse and its size, and the worst-off group's."""
        at = (pairs[:, None], groups[entries])
        count = np.where(is_macro[entries, None], counts.n_macro[at], counts.n_micro[at])
        return count[:, BEST], n[entries, BEST], count[:, WORST], n[entries, WORST]

    all_entries = np.arange(len(subgroup))
    low, high = map(np.asarray, newcombe_interval(*tables_at(all_entries, pair), alpha))

    entries, pairs = _cost_levels(all_entries[low <= 0], subgroup, space.actions.starts, counts.is_last_at_cost)
    log_p = log_p_values.fisher(*tables_at(entries, pairs))
    n_clear = np.count_nonzero(log_p < math.log(alpha / 2))
    clearest_first = np.argsort(log_p, kind="stable")[:n_clear]
    settled, first = np.unique(entries[clearest_first], return_index=True)
    pair[settled] = pairs[clearest_first[first]]
    low[settled], high[settled] = melded_interval(*tables_at(settled, pair[settled]), alpha)

    best_count, _, worst_count, _ = tables_at(all_entries, pair)
    n_with_recourse = np.column_stack([worst_count, best_count])
    return SignificantSubgroups(
        subgroup=subgroup,
        definition=definition,
        groups=groups,
        pair=pair,
        n_with_recourse=n_with_recourse,
        n=n,
        gap=_gap(n_with_recourse, n),
        low=low,
        high=high,
        representative=np.arange(len(subgroup)),
    )


def _cost_levels(
    entries: np.ndarray, subgroup: np.ndarray, starts: np.ndarray, is_last_at_cost: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An entry and a pair for each cost level of these entries' subgroups."""
    n_subgroups = len(starts) - 1
    entry_of_subgroup = np.full(n_subgroups, -1)
    entry_of_subgroup[subgroup[entries]] = entries
    entry_of_pair = np.repeat(entry_of_subgroup, np.diff(starts))
    pairs = np.flatnonzero(is_last_at_cost & (entry_of_pair >= 0))
    return entry_of_pair[pairs], pairs


def prune_redundant_subgroups(
    significant: SignificantSubgroups,
    index: SubgroupIndex,
    flips: np.ndarray,
) -> SignificantSubgroups:
    """With their representatives, and ordered by the lower confidence limit of the gap, largest first.

    `index` and `flips` are of one partition, whose people show which subgroups overlap.
    """
    more_general = _fold_into_more_general(significant, index.space)
    significant = replace(significant, representative=more_general)
    order = np.argsort(-significant.low, kind="stable")
    significant = significant.in_order(order)
    overlapping = _fold_into_overlapping(significant, index, flips)
    return replace(significant, representative=overlapping)


def _leading_definitions(scores: UnfairnessScores, is_significant: np.ndarray) -> np.ndarray:
    """By subgroup, the most significant. A gap in shares is the easiest to read, so it leads if it is significant."""
    is_share = np.isin(scores.names, SHARE_DEFINITIONS)
    rank = scores.log_p.clip(min=-1e6)
    rank -= 1e7 * is_share[:, None]
    rank[~is_significant] = np.inf
    return rank.argmin(axis=0)


def _gap(count: np.ndarray, n: np.ndarray) -> np.ndarray:
    share = count / n
    return share[..., BEST] - share[..., WORST]


def _gap_standard_error(count: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Agresti and Caffo's (2000): the Wald error, with one success and one failure added to each group."""
    p = (count + 1) / (n + 2)
    variances = p * (1 - p) / (n + 2)
    return np.sqrt(variances.sum(axis=-1))


@kernel
def _find_widest_gaps(
    n_micro: np.ndarray,
    n_macro: np.ndarray,
    is_macro: np.ndarray,
    is_last_at_cost: np.ndarray,
    starts: np.ndarray,
    subgroups: np.ndarray,
    groups: np.ndarray,
    n: np.ndarray,
    widest_pair: np.ndarray,
) -> None:
    for entry in range(len(subgroups)):
        subgroup = subgroups[entry]
        count = n_macro if is_macro[entry] else n_micro
        worst = groups[entry, WORST]
        best = groups[entry, BEST]
        worst_n = n[entry, WORST]
        best_n = n[entry, BEST]
        widest = -np.inf
        for pair in range(starts[subgroup], starts[subgroup + 1]):
            scaled_gap = count[pair, best] * worst_n - count[pair, worst] * best_n
            if is_last_at_cost[pair] and scaled_gap > widest:
                widest = scaled_gap
                widest_pair[entry] = pair


def _fold_into_more_general(significant: SignificantSubgroups, space: SearchSpace) -> np.ndarray:
    """Fold each subgroup into one that has a subset of its items, unless its own gap is clearly the wider.

    One whose interval is above 0 is never folded into one whose interval is not, which would lose its warning.
    """
    itemsets = space.actions.subgroups[significant.subgroup]
    n_items = itemsets.max(initial=0) + 1
    representative = significant.representative.copy()
    _fold_nested(
        itemsets=itemsets,
        worst=significant.groups[:, WORST].copy(),
        gap=significant.gap,
        is_settled=significant.low > 0,
        standard_error=_gap_standard_error(significant.n_with_recourse, significant.n),
        size=significant.n.sum(axis=1),
        last_entry_with=np.full(n_items + 1, -1),
        kept=np.empty(len(significant), dtype=np.int64),
        representative=representative,
    )
    return representative


@kernel
def _fold_nested(
    itemsets: np.ndarray,
    worst: np.ndarray,
    gap: np.ndarray,
    is_settled: np.ndarray,
    standard_error: np.ndarray,
    size: np.ndarray,
    last_entry_with: np.ndarray,
    kept: np.ndarray,
    representative: np.ndarray,
) -> None:
    """The entries are shortest first. `last_entry_with` is by item, and its last cell is for the padding."""
    n_entries, width = itemsets.shape
    n_kept = 0
    for entry in range(n_entries):
        last_entry_with[-1] = entry
        for position in range(width):
            item = itemsets[entry, position]
            last_entry_with[item] = entry
        chosen = entry
        for earlier in range(n_kept):
            general = kept[earlier]
            if is_settled[entry] and not is_settled[general]:
                continue
            contains = worst[general] == worst[entry]
            for position in range(width):
                item = itemsets[general, position]
                contains &= last_entry_with[item] == entry
            if not contains:
                continue
            if chosen == entry or gap[general] > gap[chosen]:
                # The two share their people, so the smaller's sampling error counts only as far as they differ.
                unshared = 1 - size[entry] / size[general]
                if not unshared > MIN_UNSHARED:
                    unshared = MIN_UNSHARED
                error = standard_error[entry] * math.sqrt(unshared)
                if gap[entry] - gap[general] <= Z_CLEAR * error:
                    chosen = general
        representative[entry] = chosen
        if chosen == entry:
            kept[n_kept] = entry
            n_kept += 1


def _fold_into_overlapping(significant: SignificantSubgroups, index: SubgroupIndex, flips: np.ndarray) -> np.ndarray:
    """Fold each subgroup that adds nothing to the earlier ones against its group into the one that it overlaps most."""
    representative = significant.representative.copy()
    n_scored = index.n_scored
    n_groups = index.space.n_groups
    covered = index.layout.empty_bitmaps(n_groups)  # by worst-off group
    kept_members: list[dict[int, np.ndarray]] = [{} for _ in range(n_groups)]  # by worst-off group, then by entry
    for entry in np.flatnonzero(significant.is_representative).tolist():
        subgroup = significant.subgroup[entry]
        worst = significant.groups[entry, WORST]
        earlier = kept_members[worst]
        members = index.members(subgroup)
        uncovered = members & ~covered[worst]
        if _adds_a_gap(significant, entry, uncovered, n_scored[subgroup], index, flips):
            earlier[entry] = members
            covered[worst] |= members
        else:
            earlier_members = np.array(list(earlier.values()))
            n_shared = count_bits(earlier_members & members)
            representative[entry] = list(earlier)[n_shared.argmax()]
    return representative[representative]


def _adds_a_gap(
    significant: SignificantSubgroups,
    entry: int,
    uncovered: np.ndarray,
    n_scored: np.ndarray,
    index: SubgroupIndex,
    flips: np.ndarray,
) -> bool:
    """Whether at least half of its worst-off members are `uncovered`, and the uncovered show over half of its gap."""
    groups = significant.groups[entry]
    n_all = n_scored[groups]
    n = index.layout.count(uncovered)[groups]
    if (n == n_all).all():
        return True
    if not n.all() or 2 * n[WORST] < n_all[WORST]:
        return False
    actions = index.space.actions
    first_pair = actions.starts[significant.subgroup[entry]]
    last_pair = significant.pair[entry]
    changes = actions.change[first_pair : last_pair + 1]
    with_recourse = np.bitwise_or.reduce(flips[changes], axis=0)
    count = index.layout.count(uncovered & with_recourse)[groups]
    threshold = max(
        Z_CLEAR * _gap_standard_error(count, n),
        significant.gap[entry] / 2,
    )
    return bool(_gap(count, n) > threshold)
