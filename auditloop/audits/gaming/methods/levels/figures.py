"""From the test of the shifts to what a reader is told: the excess, the money, the rank and the test's power."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditloop.audits.gaming.methods.levels.funnel import Shifts
from auditloop.audits.gaming.methods.levels.shift_test import ShiftTest
from auditloop.audits.gaming.methods.levels.standard_prices import StandardPrices
from auditloop.audits.gaming.methods.levels.sums import LevelSums, ScoreTotals
from auditloop.audits.gaming.methods.power import NEAR_A_FLAG, Z_ONE_SIDED, MinimumDetectableEffect, PowerAnalysis
from auditloop.stats.estimate import Estimate, Z
from auditloop.stats.mover import mover_product
from auditloop.stats.proportions import share

MATERIAL_SHARE = 0.2  # of an agent's cases, raised by one level


@dataclass(frozen=True)
class RelativeExcess:
    """Observed over expected, less 1, of some of each agent's cases. NaN for an agent that was not tested."""

    totals: ScoreTotals
    test: ShiftTest

    @cached_property
    def shifts(self) -> Shifts:
        return self.test.error.shifts(self.totals)

    @cached_property
    def scale(self) -> np.ndarray:
        """The excess that a shift of 1 makes."""
        return np.where(self.test.is_tested, self.totals.relative(self.totals.slope), np.nan)

    @property
    def value(self) -> np.ndarray:
        return self.shifts.value * self.scale

    @property
    def sampling_error(self) -> np.ndarray:
        return np.sqrt(self.shifts.variance) * self.scale

    @property
    def standard_error(self) -> np.ndarray:
        """With the spread between agents."""
        return np.sqrt(self.shifts.variance + self.test.tau2) * self.scale

    @property
    def max_bias(self) -> np.ndarray:
        return np.maximum(self.shifts.overstated, self.shifts.understated) * self.scale

    def interval(self, z: float = Z) -> Estimate:
        """It holds whatever the suppressed counts are."""
        margin = z * self.standard_error
        return Estimate(
            value=self.value,
            low=self.value - margin - self.shifts.overstated * self.scale,
            high=self.value + margin + self.shifts.understated * self.scale,
        )

    @property
    def material(self) -> np.ndarray:
        return MATERIAL_SHARE * self.totals.relative(self.totals.steps_up)


def uplift_of_a_unit(prices: StandardPrices, sums: LevelSums) -> Estimate:
    """By agent, the money in one unit of score. It falls with the refunds that match no line."""
    kept_share = 1 + np.nan_to_num(share(sums.refunded, sums.paid))
    kept_share = kept_share.clip(min=0)
    margin = Z * prices.relative_error
    return Estimate(
        value=kept_share * prices.worth,
        low=kept_share * np.minimum(prices.worth, prices.other_worth) * max(0, 1 - margin),
        high=kept_share * np.maximum(prices.worth, prices.other_worth) * (1 + margin),
    )


def excess_payment(since_onset: RelativeExcess, uplift: Estimate, sums: LevelSums) -> Estimate:
    """A flag's is at least 0, and at most what the agent was paid."""
    score = Estimate(*(end * since_onset.totals.expected for end in since_onset.interval()))
    payment = mover_product(score, uplift)
    least = np.where(since_onset.test.is_flagged, 0, -np.inf)
    most = np.where(sums.paid > 0, (sums.paid + sums.refunded).clip(min=0), np.inf)
    return Estimate(*np.clip(payment, least, most))


def ranks(overall: RelativeExcess, payment: np.ndarray, is_withheld: np.ndarray) -> np.ndarray:
    """The flagged agents by money, and then the others by their excess, shrunk towards 0 by empirical Bayes.

    Suppressed counts are taken at their least favourable to a high rank.
    """
    test = overall.test
    shifts = overall.shifts
    shrinkage = test.tau2 / (test.tau2 + shifts.variance)
    shrunk = (shrinkage * shifts.value - shifts.overstated) * overall.scale
    money = np.where(test.is_flagged, np.nan_to_num(payment), 0)
    order = np.lexsort([-shrunk, -money, is_withheld, ~test.is_flagged, ~test.is_tested])
    rank = np.argsort(order) + 1.0
    return np.where(test.is_tested, rank, np.nan)


def power_of(overall: RelativeExcess, group: np.ndarray, limit: float, false_discovery_rate: float) -> PowerAnalysis:
    """For each peer group's agent of median precision. `limit` is the user's, or 0."""
    test = overall.test
    material = np.full(len(group), limit) if limit else overall.material
    is_open = overall.interval(Z_ONE_SIDED).high > material
    is_near = test.p_value <= NEAR_A_FLAG * false_discovery_rate
    critical = (test.limit + overall.shifts.overstated) * overall.scale
    effects = []
    for number in np.unique(group[test.is_tested]):
        agents = np.flatnonzero(test.is_tested & (group == number))
        typical = agents[np.argsort(critical[agents] / material[agents])[len(agents) // 2]]
        effect = MinimumDetectableEffect(
            n_agents=len(agents),
            n_reports=overall.totals.n[agents].sum(),
            null_rate=1.0,
            critical_rate=1 + critical[typical],
            standard_error=overall.sampling_error[typical],
            tau=np.sqrt(test.tau2[typical]) * overall.scale[typical],
            material_excess=material[typical],
            n_not_ruled_out=is_open[agents].sum(),
            n_near_a_flag=(is_open & is_near)[agents].sum(),
        )
        effects.append(effect)
    return PowerAnalysis(effects)
