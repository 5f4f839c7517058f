"""Which policy to adopt: of those that a team can follow and that hold the FPR, the one that stops most bad cases."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from auditloop.audits.feedback.inputs.history import BAD, GOOD, CaseHistory
from auditloop.audits.feedback.methods.money_policies import PolicyMoney, Prices
from auditloop.audits.feedback.methods.replay import PolicyArm, ReplayRound
from auditloop.audits.feedback.methods.round_rates import weighted_rate
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.sampling import Sampling

CrossesLimit = Callable[[float, float], bool | None]  # of an interval's ends; None if it lies on both sides


@dataclass(frozen=True)
class PolicyPerformance:
    """Of one arm, over the rounds that are compared."""

    arm: PolicyArm
    fpr: Estimate
    tpr: Estimate
    net_tpr: Estimate  # the share of bad cases that were declined and not released
    n_bad_released: int
    holds_limit: bool  # by the FPR's point estimate
    is_stopped: np.ndarray  # by bad row
    bad_sampling: Sampling
    money: PolicyMoney | None

    @property
    def n_bad(self) -> int:
        return len(self.is_stopped)

    @property
    def is_eligible(self) -> bool:
        return self.holds_limit and self.arm.policy != "oracle"


@dataclass(frozen=True)
class PolicyComparison:
    performances: list[PolicyPerformance]  # production's first; empty if no round can be compared
    best: PolicyPerformance | None = None
    runner_up: PolicyPerformance | None = None  # of another policy
    lead_is_significant: bool = False


def compare_policies(
    history: CaseHistory, rounds: list[ReplayRound], crosses_limit: CrossesLimit, prices: Prices | None = None
) -> PolicyComparison:
    performances = []
    for arm_rounds in _later_rounds(rounds).values():
        performances.append(_performance(history, arm_rounds, crosses_limit, prices))
    eligible = [performance for performance in performances if performance.is_eligible]
    if not eligible or not eligible[0].n_bad:
        return PolicyComparison(performances)
    best, *others = sorted(eligible, key=_best_first)
    for other in others:
        if other.arm.policy != best.arm.policy:
            return PolicyComparison(performances, best, other, _leads(best, other))
    return PolicyComparison(performances, best)


def _later_rounds(rounds: list[ReplayRound]) -> dict[PolicyArm, list[ReplayRound]]:
    """The later half of the rounds in which every arm has a model. Round 0 is the same for all, and harm builds up."""
    n_rounds = rounds[-1].number + 1
    first = max(1, n_rounds // 2)
    incomplete = {played.number for played in rounds if played.model is None}
    by_arm = defaultdict(list)
    for played in rounds:
        if played.number >= first and played.number not in incomplete:
            by_arm[played.arm].append(played)
    return by_arm


def _performance(
    history: CaseHistory, rounds: list[ReplayRound], crosses_limit: CrossesLimit, prices: Prices | None
) -> PolicyPerformance:
    rows = np.concatenate([history.rows(played.period) for played in rounds])
    declined = np.concatenate([played.declined for played in rounds])
    released = np.concatenate([played.released for played in rounds])
    is_stopped = declined & ~released
    is_good = history.bad[rows] == GOOD
    is_bad = history.bad[rows] == BAD
    sampling = history.sampling.take(rows)
    fpr = weighted_rate(sampling, declined, is_good)
    money = None
    if prices:
        money = PolicyMoney.of(prices, rows, history.bad[rows], sampling, declined, released)
    return PolicyPerformance(
        arm=rounds[0].arm,
        fpr=fpr,
        tpr=weighted_rate(sampling, declined, is_bad),
        net_tpr=weighted_rate(sampling, is_stopped, is_bad),
        n_bad_released=released[is_bad].sum(),
        holds_limit=crosses_limit(fpr.value, fpr.value) is False,
        is_stopped=is_stopped[is_bad],
        bad_sampling=sampling.take(is_bad),
        money=money,
    )


def _best_first(performance: PolicyPerformance) -> tuple[float, float, int]:
    """By money, where there is any."""
    cost = performance.money.cost if performance.money else 0.0
    return cost, -performance.net_tpr.value, performance.n_bad_released


def _leads(first: PolicyPerformance, second: PolicyPerformance) -> bool:
    if first.money and second.money:
        return first.money.is_cheaper_than(second.money)
    return _mcnemar_rejects(first, second)


def _mcnemar_rejects(first: PolicyPerformance, second: PolicyPerformance) -> bool:
    """McNemar's (1947) exact test, since both met the same bad cases.

    If they stop equally many, the first's wins among the discordant cases are Binomial(n, 1/2). Counts are effective.
    """
    is_discordant = first.is_stopped != second.is_stopped
    wins, n_discordant = first.bad_sampling.counts(first.is_stopped, among=is_discordant)
    if round(wins) == 0:
        return False
    test = binomtest(round(wins), round(n_discordant))
    return bool(test.pvalue < ALPHA)
