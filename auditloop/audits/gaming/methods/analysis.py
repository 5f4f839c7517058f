"""The order of the steps. Each takes the typed results of those before it, and gives one for each scope.

    fit and sum -> compare -> flag -> date -> count the excess -> price -> drill down -> weigh reviews -> withhold

Flagging, dating and withholding see all scopes at once, since false discoveries are controlled over all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.inputs.validation import ValidatedInputs
from auditloop.audits.gaming.methods.baseline import BaselinePopulations
from auditloop.audits.gaming.methods.common_population.pairs import PairwiseEffects, pairwise_effects
from auditloop.audits.gaming.methods.comparison import ScopeComparison, compare
from auditloop.audits.gaming.methods.drilldown import Drilldown, DrilldownTargets, drill_down
from auditloop.audits.gaming.methods.e_values import e_values
from auditloop.audits.gaming.methods.flag_limits import flag_limits
from auditloop.audits.gaming.methods.flags import Flags, date_onsets, pooled_q_values, raise_flags
from auditloop.audits.gaming.methods.latest_period import latest_period
from auditloop.audits.gaming.methods.levels.analysis import LevelAnalysis, NoLevels, analyse_levels
from auditloop.audits.gaming.methods.levels.flags import level_flags
from auditloop.audits.gaming.methods.levels.overlap import net_of_levels
from auditloop.audits.gaming.methods.levels.review import level_sampling_frames
from auditloop.audits.gaming.methods.money.at_stake import MoneyAtStake, money_at_stake
from auditloop.audits.gaming.methods.money.clean_reviews import CleanReviews, weigh_reviews
from auditloop.audits.gaming.methods.money.excess_cases import count_excess
from auditloop.audits.gaming.methods.money.overpayment import Overpayment, overpayments
from auditloop.audits.gaming.methods.money.review_sample import ReviewSample, SamplingFrame, review_samples
from auditloop.audits.gaming.methods.money.sampling_frames import choose_for_review, sampling_frame
from auditloop.audits.gaming.methods.power import PowerAnalysis, power_where_unflagged
from auditloop.audits.gaming.methods.rare_codes import RareCodeReports, count_rare_codes
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.audits.gaming.methods.robustness.attributes import AttributeCorrelation, correlate_attributes
from auditloop.audits.gaming.methods.robustness.checks import RobustnessChecks, check_robustness
from auditloop.audits.gaming.methods.robustness.periods import change_p_values
from auditloop.audits.gaming.methods.sufficient_statistics import FittedScope, ScopeSums, fit_scope, sum_partition
from auditloop.audits.gaming.methods.suspects import (
    Flag,
    Suspect,
    flags_by_money,
    in_order_of_suspects,
    suspects_by_money,
)
from auditloop.audits.gaming.methods.withholding import Crowd, DownstreamEvidence, weigh_downstream, withhold
from auditloop.core.progress import counted, counting


@dataclass(frozen=True)
class GamingAnalysis:
    table: EncodedTable
    scopes: list[ScopeResult]
    flags: list[Flag]  # by money
    suspects: list[Suspect]
    review: list[ReviewSample]  # in the order of the suspects, and of each one's flags
    crowd: Crowd | None
    power: dict[str, PowerAnalysis]  # by outcome, or for the column of codes, if nobody is flagged on it
    overpayments: list[Overpayment]
    correlations: dict[str, list[AttributeCorrelation]]  # by outcome
    rare_codes: RareCodeReports | None
    levels: LevelAnalysis | NoLevels | None


@dataclass(frozen=True)
class _FlaggedScope:
    """What is known before the rows are read for the second time."""

    comparison: ScopeComparison
    flags: Flags
    is_cleared: np.ndarray
    onset_step: np.ndarray
    money: MoneyAtStake


def analyse(
    table: EncodedTable,
    inputs: ValidatedInputs,
    baseline: BaselinePopulations,
    limit: float,
    seed: int,
) -> GamingAnalysis:
    """`limit` is the user's on the excess, or 0."""
    reviewed = _reviews_so_far(inputs)
    scopes, crowd = _analyse_scopes(table, baseline, reviewed, seed)
    levels = analyse_levels(table, reviewed, limit)
    on_levels = []
    to_review = [frame for scope in scopes for frame in scope.to_review]
    if isinstance(levels, LevelAnalysis):
        on_levels = level_flags(levels)
        to_review += level_sampling_frames(levels)
        scopes = [net_of_levels(scope, levels, table) for scope in scopes]
        crowd = crowd or levels.innocence.crowd
    flags = flags_by_money(scopes, on_levels)
    suspects = suspects_by_money(flags)
    to_review = in_order_of_suspects(to_review, suspects, flags)
    correlations = {}
    if inputs.attributes is not None:
        comparisons = [scope.comparison for scope in scopes]
        correlations = correlate_attributes(comparisons, inputs.attributes, seed)
    return GamingAnalysis(
        table=table,
        scopes=scopes,
        flags=flags,
        suspects=suspects,
        review=review_samples(to_review, table.encoder.config, table.encoder.timeline.periods, reviewed, seed),
        crowd=crowd,
        power=power_where_unflagged(scopes, table.encoder.config, limit),
        overpayments=reviewed,
        correlations=correlations,
        rare_codes=count_rare_codes(table),
        levels=levels,
    )


def _reviews_so_far(inputs: ValidatedInputs) -> list[Overpayment]:
    """A period that is audited again is not told of the samples of later ones."""
    if inputs.verdicts is None:
        return []
    periods = inputs.encoder.timeline.periods
    last_period = periods[-1] if periods else None
    samples = overpayments(inputs.verdicts, inputs.encoder.config.precision)
    return [sample for sample in samples if not sample.begins_after(last_period)]


def _analyse_scopes(
    table: EncodedTable,
    baseline: BaselinePopulations,
    reviewed: Sequence[Overpayment],
    seed: int,
) -> tuple[list[ScopeResult], Crowd | None]:
    with counting("steps", 5) as advance:
        fits = _fit(table, baseline, seed)
        advance(1)
        all_sums = table.rows.add_up(partial(sum_partition, fits))
        advance(1)
        comparisons, robustness = _compare(table, fits, all_sums, seed)
        advance(1)
        flagged = _flag_and_price(table, comparisons)
        advance(1)
        targets = list(map(_drilldown_targets, flagged, robustness))
        drilldowns = drill_down(table, targets, seed)
        advance(1)
    evidence = list(map(_downstream_evidence, flagged, drilldowns))
    withholdings, crowd = withhold(evidence)
    period_q_values = _period_q_values(comparisons, robustness)

    results = []
    for position, scope in enumerate(flagged):
        drilldown = drilldowns[position]
        withholding = withholdings[position]
        clean_reviews = weigh_reviews(
            scope.comparison.scope,
            reviewed,
            reports=drilldown.reports,
            onset_step=scope.onset_step,
            excess_cases=scope.money.excess_cases.value,
        )
        is_withheld = withholding.is_withheld | (scope.flags.is_flagged & clean_reviews.rules_out_excess)
        result = ScopeResult(
            comparison=scope.comparison,
            pairs=_pairs(scope.comparison),
            robustness=robustness[position],
            period_q_value=period_q_values[position],
            flags=scope.flags,
            is_cleared=scope.is_cleared,
            limits=flag_limits(scope.comparison, scope.flags, scope.is_cleared),
            e_values=e_values(scope.comparison, scope.flags),
            onset_step=scope.onset_step,
            money=scope.money.withheld(is_withheld),
            niches=drilldown.niches,
            downstream=evidence[position],
            misreporting_q_value=withholding.misreporting_q_value,
            clean_reviews=clean_reviews,
            is_withheld=is_withheld,
            to_review=_sampling_frames(scope, drilldown, robustness[position], clean_reviews),
            latest=latest_period(scope.comparison),
        )
        results.append(result)
    return results, crowd


def _fit(table: EncodedTable, baseline: BaselinePopulations, seed: int) -> list[FittedScope]:
    fits = []
    for scope in counted(table.scopes, "fits"):
        fits.append(fit_scope(table.sample_of(scope), seed, baseline.of_scope(scope)))
    return fits


def _compare(
    table: EncodedTable,
    fits: Sequence[FittedScope],
    all_sums: Sequence[ScopeSums],
    seed: int,
) -> tuple[list[ScopeComparison], list[RobustnessChecks]]:
    comparisons = []
    robustness = []
    for fitted, sums in zip(counted(fits, "comparisons"), all_sums, strict=True):
        comparison = compare(fitted, sums, seed)
        comparisons.append(comparison)
        robustness.append(check_robustness(table, fitted, comparison))
    return comparisons, robustness


def _flag_and_price(table: EncodedTable, comparisons: Sequence[ScopeComparison]) -> list[_FlaggedScope]:
    """An excess that saves the payer money is netted against the agent's others, and then loses its flag."""
    all_flags = raise_flags(comparisons, table.encoder.config.false_discovery_rate)
    onsets = date_onsets(comparisons, all_flags)
    excesses = []
    for comparison, flags, onset_step in zip(comparisons, all_flags, onsets, strict=True):
        excesses.append(count_excess(comparison, flags.is_flagged, onset_step))
    all_money = money_at_stake(excesses, table)
    flagged = []
    for excess, flags, money in zip(excesses, all_flags, all_money, strict=True):
        is_cleared = flags.is_flagged & money.uplift.is_cheaper
        scope = _FlaggedScope(
            comparison=excess.comparison,
            flags=flags.without(is_cleared),
            is_cleared=is_cleared,
            onset_step=excess.onset_step,
            money=money,
        )
        flagged.append(scope)
    return flagged


def _drilldown_targets(scope: _FlaggedScope, robustness: RobustnessChecks) -> DrilldownTargets:
    is_flagged = scope.flags.is_flagged
    config = scope.comparison.scope.config
    return DrilldownTargets(
        comparison=scope.comparison,
        is_flagged=is_flagged,
        onset_step=scope.onset_step,
        excess_cases=scope.money.excess_cases.value,
        to_review=choose_for_review(is_flagged, robustness.headline.rank, config),
    )


def _downstream_evidence(scope: _FlaggedScope, drilldown: Drilldown) -> DownstreamEvidence:
    return weigh_downstream(
        scope.comparison,
        is_flagged=scope.flags.is_flagged,
        excess_cases=scope.money.excess_cases.value,
        shares=drilldown.misreported,
    )


def _pairs(comparison: ScopeComparison) -> PairwiseEffects | None:
    scope = comparison.scope
    if scope.config.codes or not comparison.has_ranking:
        return None
    (rates,) = comparison.common.rates
    return pairwise_effects(rates, scope.binary)


def _period_q_values(
    comparisons: Sequence[ScopeComparison],
    robustness: Sequence[RobustnessChecks],
) -> list[np.ndarray]:
    p_values = []
    for comparison, checks in zip(comparisons, robustness, strict=True):
        p_values.append(change_p_values(comparison, checks.by_period))
    return pooled_q_values(p_values)


def _sampling_frames(
    flagged: _FlaggedScope,
    drilldown: Drilldown,
    robustness: RobustnessChecks,
    clean_reviews: CleanReviews,
) -> list[SamplingFrame]:
    """An excess that reviews have ruled out gets no further sample, unless `cases` asks for one."""
    scope = flagged.comparison.scope
    frames = []
    for cell, reports in drilldown.reports.items():
        is_flagged = bool(flagged.flags.is_flagged[cell])
        is_settled = is_flagged and clean_reviews.rules_out_excess[cell] and not scope.config.cases
        if len(reports) and not is_settled:
            rank = robustness.headline.rank[cell]
            frames.append(sampling_frame(scope, cell, reports, flagged.money, rank, is_flagged))
    return frames
