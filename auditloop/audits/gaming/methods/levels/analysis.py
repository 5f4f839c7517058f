"""The order of the steps for `gaming.levels`.

price -> fit -> sum -> test -> (fit, sum and test again without the flagged) -> drill down -> withhold -> money
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from auditloop.audits.gaming.inputs.columns import is_usable
from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.level_cases import LevelCases, peer_groups
from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.intervals import scaled
from auditloop.audits.gaming.methods.levels import figures
from auditloop.audits.gaming.methods.levels.downstream import fit_level_effect
from auditloop.audits.gaming.methods.levels.drilldown import LevelDrilldown, drill_down_levels
from auditloop.audits.gaming.methods.levels.expectation import (
    FamilyVolumes,
    LevelExpectation,
    intraclass_correlation,
    is_comparable,
)
from auditloop.audits.gaming.methods.levels.figures import RelativeExcess
from auditloop.audits.gaming.methods.levels.innocence import Innocence, weigh_innocence
from auditloop.audits.gaming.methods.levels.shift_test import ShiftTest, shift_test
from auditloop.audits.gaming.methods.levels.standard_prices import StandardPrices, standard_prices
from auditloop.audits.gaming.methods.levels.sums import LevelSums, sum_levels
from auditloop.audits.gaming.methods.power import PowerAnalysis
from auditloop.core.reviews import Review
from auditloop.stats.estimate import Estimate


@dataclass(frozen=True)
class NoLevels:
    """Nothing could be compared."""

    has_cases: bool


@dataclass(frozen=True)
class LevelAnalysis:
    """Arrays are by agent."""

    encoder: CaseEncoder
    prices: StandardPrices
    sums: LevelSums
    test: ShiftTest
    overall: RelativeExcess
    since_onset: RelativeExcess
    uplift: Estimate  # of one unit of score
    payment: Estimate  # NaN where it is withheld
    rank: np.ndarray
    false_levels: tuple[np.ndarray, np.ndarray]  # of one case, and their standard error
    innocence: Innocence
    drilldown: LevelDrilldown
    power: PowerAnalysis | None  # if nobody is flagged


def analyse_levels(table: EncodedTable, reviews: Sequence[Review], limit: float) -> LevelAnalysis | NoLevels | None:
    """`limit` is the user's on the excess, or 0. None without `gaming.levels`."""
    encoder = table.encoder
    if not encoder.families:
        return None
    billed = LevelCases.of(encoder, table.basis, table.sample, is_usable(table.sample))
    if not len(billed):
        return NoLevels(has_cases=False)
    prices = standard_prices(billed)
    volumes = FamilyVolumes.of(billed)
    sample = billed.where(volumes.is_shared(billed) & prices.has_steps[billed.family])
    if not is_comparable(sample, prices, volumes).any():
        return NoLevels(has_cases=True)

    fit_and_test = partial(_fit_and_test, table, sample, prices, volumes)
    expectation, sums, test = fit_and_test(np.zeros(encoder.n_agents, dtype=bool))
    if test.is_flagged.any():
        expectation, sums, test = fit_and_test(test.is_flagged)

    effect = None
    if encoder.config.downstream:
        effect = fit_level_effect(sample.where(~test.is_flagged[sample.agent]))
    drilldown = drill_down_levels(table.rows, expectation, test, effect)
    unknown = np.full(encoder.n_agents, np.nan)
    false_levels = unknown, unknown
    if effect and drilldown.false_levels:
        false_levels = effect.false_levels(drilldown.false_levels, ~test.is_flagged)

    overall = RelativeExcess(sums.overall, test)
    since_onset = RelativeExcess(sums.since(test.onset_step), test)
    innocence = weigh_innocence(encoder, test, since_onset.totals, false_levels, reviews)
    uplift = figures.uplift_of_a_unit(prices, sums)
    payment = figures.excess_payment(since_onset, uplift, sums)
    payment = scaled(payment, np.where(innocence.is_withheld, np.nan, 1))
    power = None
    if not test.is_flagged.any():
        power = figures.power_of(overall, peer_groups(encoder), limit, encoder.config.false_discovery_rate)
    return LevelAnalysis(
        encoder=encoder,
        prices=prices,
        sums=sums,
        test=test,
        overall=overall,
        since_onset=since_onset,
        uplift=uplift,
        payment=payment,
        rank=figures.ranks(overall, payment.value, innocence.is_withheld),
        false_levels=false_levels,
        innocence=innocence,
        drilldown=drilldown,
        power=power,
    )


def _fit_and_test(
    table: EncodedTable, sample: LevelCases, prices: StandardPrices, volumes: FamilyVolumes, is_suspect: np.ndarray
) -> tuple[LevelExpectation, LevelSums, ShiftTest]:
    expectation = LevelExpectation.fit(sample, prices, volumes, is_suspect)
    sums = table.rows.add_up(partial(sum_levels, expectation))
    correlation = 0.0
    if table.encoder.counts_people:
        correlation = intraclass_correlation(expectation.mix(sample))
    return expectation, sums, shift_test(expectation, sums, correlation)
