"""The outcome test: is a group searched on less evidence than another?

A lower hit rate alone does not show that, since it also follows from lower risk above one bar (infra-marginality). Nor
does a higher search rate, which follows from higher risk. The two together do, if the groups' distributions of risk
have a monotone likelihood ratio: Gaebler and Goel, "A simple, statistically robust test of discrimination".

Each ratio has a MOVER interval from Wilson intervals at the effective sample size, at Bonferroni's level over all pairs
of groups. A conclusion that needs both ratios takes no further correction, as it is an intersection-union test.
"""

from dataclasses import dataclass

import numpy as np

from auditloop.audits.feedback.inputs.history import BAD
from auditloop.audits.feedback.methods.sufficient_statistics import LogSums
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.mover import mover_ratio_interval
from auditloop.stats.proportions import wilson

MIN_SEARCHES = 30  # with a label


@dataclass(frozen=True)
class GroupSearches:
    group: str
    n_searched: int
    search_rate: Estimate
    hit_rate: float  # among the searches that have a label
    least: Estimate  # the hit rate if no search without a label found anything
    most: Estimate  # and if each did

    @classmethod
    def of(cls, group: str, sums: LogSums, alpha: float) -> "GroupSearches":
        counts = sums.class_counts(BAD)
        fewest, most = counts.possible_declined
        hits = sums.declined.hits.tally()
        size = float(hits.size[0])
        return cls(
            group=group,
            n_searched=sums.n.declined,
            search_rate=decline_rate(sums, alpha),
            hit_rate=float(hits.rate[0]),
            least=_with_interval(fewest / counts.all_declined, size, alpha),
            most=_with_interval(most / counts.all_declined, size, alpha),
        )


@dataclass(frozen=True)
class OutcomeTest:
    """Each ratio is the group's rate over the reference's."""

    group: GroupSearches
    reference: GroupSearches
    hit_ratio: Estimate
    search_ratio: Estimate

    @classmethod
    def of(cls, group: GroupSearches, reference: GroupSearches) -> "OutcomeTest":
        low, _ = mover_ratio_interval(group.least, reference.most)
        _, high = mover_ratio_interval(group.most, reference.least)
        hit_ratio = group.hit_rate / reference.hit_rate
        search_ratio = group.search_rate.value / reference.search_rate.value
        search_low, search_high = mover_ratio_interval(group.search_rate, reference.search_rate)
        return cls(
            group=group,
            reference=reference,
            hit_ratio=Estimate(hit_ratio, float(low), float(high)),
            search_ratio=Estimate(search_ratio, float(search_low), float(search_high)),
        )

    @property
    def is_searched_more(self) -> bool:
        return self.search_ratio.low > 1


def decline_rate(sums: LogSums, alpha: float = ALPHA) -> Estimate:
    """The share of the decided rows that is declined."""
    tally = sums.declines.tally()
    return _with_interval(float(tally.rate[0]), float(tally.size[0]), alpha)


def can_be_tested(sums: LogSums) -> bool:
    n_labelled = sums.n.declined - sums.n.unlabelled_declined
    return n_labelled >= MIN_SEARCHES and sums.declined.hits.weight[0] > 0


def outcome_tests(groups: dict[str, LogSums], least_ratio: float) -> list[OutcomeTest]:
    """One for each group but the one with the highest hit rate, which is the reference.

    A group that is shown to be searched on less evidence than some other is compared with that one instead.
    """
    n_pairs = len(groups) * (len(groups) - 1) / 2
    alpha = ALPHA / max(1, n_pairs)
    searches = [GroupSearches.of(group, sums, alpha) for group, sums in groups.items()]
    searches.sort(key=lambda group: group.hit_rate, reverse=True)
    tests = []
    for position, group in enumerate(searches):
        references = [other for other in searches[:position] if other.hit_rate > 0]
        pairs = [OutcomeTest.of(group, reference) for reference in references]
        conclusive = [pair for pair in pairs if pair.is_searched_more and pair.hit_ratio.high < least_ratio]
        if conclusive:
            tests.append(min(conclusive, key=lambda pair: pair.hit_ratio.high))
        elif pairs:
            tests.append(pairs[0])
    return tests


def _with_interval(rate: float, size: float, alpha: float) -> Estimate:
    low, high = wilson(np.float64(rate * size), np.float64(size), alpha)
    return Estimate(np.float64(rate), low, high)
