"""Gaps after controls, in the decision and in amounts: regression adjustment, with a doubly robust check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from auditloop.audits.fairness.methods.coefficients import Coefficient, coefficients
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.audits.fairness.methods.doubly_robust import DoublyRobustGap, doubly_robust_gap
from auditloop.audits.fairness.methods.hausman import CheckedEffect
from auditloop.audits.fairness.methods.impact_ratio import n_comparisons
from auditloop.audits.fairness.methods.regression import (
    GroupEffect,
    Regression,
    Term,
    fit_regression,
    linear_terms,
    regress,
)
from auditloop.models.fitting.design import Design
from auditloop.stats.estimate import ALPHA, Estimate, Numbers
from auditloop.stats.multiplicity import q_values
from auditloop.stats.proportions import share
from auditloop.stats.sampling import Sampling
from auditloop.stats.seeds import at_most, generator

MAX_CELLS = 30_000_000  # rows by terms, in the regression; past it, a sample of the rows is taken
GROUP_TERMS = 20  # allowed for the groups' own indicators
PILOT_ROWS = 20_000  # on which the controls' terms are counted
MIN_ROWS = 20  # of each side
MIN_OVERLAP = 0.5  # of a group, in the region of common support; with less, a gap is not that of the group
NoAdjustedGapReason = Literal["few_rows", "no_overlap", "not_identified"]


@dataclass(frozen=True)
class AuditedOutcome:
    """The decision, or an amount."""

    column: str
    values: np.ndarray  # NaN where a row has none
    good_end: str | None = None  # of an amount; None for the decision

    @property
    def is_binary(self) -> bool:
        return self.good_end is None

    @property
    def good_sign(self) -> int:
        return -1 if self.good_end == "low" else 1


@dataclass(frozen=True)
class GroupMean:
    group: str
    n: int
    mean: float


@dataclass(frozen=True)
class AdjustedGap:
    """One group against the reference, in one outcome."""

    contrast: GroupContrast
    outcome: AuditedOutcome
    side: GroupMean
    reference: GroupMean
    standard_deviation: float  # of the outcome, within groups
    n_comparisons: int  # that this is one of, counting those that picking the reference passed over
    effect: CheckedEffect | None
    reason: NoAdjustedGapReason | None  # why there is no effect
    overlap: float | None  # None where there was no doubly robust check
    raw_p_value: float = np.nan  # of an amount's gap before controls, with the Bonferroni correction

    @property
    def raw_difference(self) -> float:
        return self.side.mean - self.reference.mean

    @property
    def raw_odds_ratio(self) -> float:
        p = self.side.mean
        p_reference = self.reference.mean
        odds_ratio = share(p * (1 - p_reference), p_reference * (1 - p))
        return float(odds_ratio)

    @property
    def has_little_overlap(self) -> bool:
        return self.overlap is not None and self.overlap < MIN_OVERLAP


@dataclass(frozen=True)
class AdjustedDisparity:
    """A gap as it is judged against its limit."""

    worse: GroupMean
    better: GroupMean
    is_reversed: bool  # whether the controls show the reference to be the worse off
    difference: float  # the worse side's rate or mean less the better's, after controls
    estimate: Estimate  # its odds ratio, or by how many standard deviations its amount is worse


@dataclass(frozen=True)
class WholeRegression:
    """Of one outcome on one attribute's groups and the controls. Its counts add up to all the rows."""

    attribute: str
    reference: str
    outcome: AuditedOutcome
    coefficients: list[Coefficient]
    is_robust: bool
    n: int
    n_no_outcome: int
    n_no_group: int
    n_not_sampled: int


def adjusted_q_values(gaps: Sequence[AdjustedGap]) -> np.ndarray:
    """Over all groups and outcomes. A reference that was picked from k groups first multiplies a p-value by k / 2."""
    p_values = np.full(len(gaps), np.nan)
    for index, gap in enumerate(gaps):
        if gap.effect is None:
            continue
        p_value = gap.effect.p_value
        if not gap.contrast.is_fixed:
            p_value *= len(gap.contrast.compared) / 2
        p_values[index] = min(1, p_value)
    return q_values(p_values)


def disparity_of(gap: AdjustedGap, q_value: float) -> AdjustedDisparity:
    """Its confidence interval is at a Bonferroni level, so that it holds for all the attribute's groups at once."""
    assert gap.effect is not None
    coefficient = gap.effect.value("coefficient")
    _, low, high = gap.effect.interval("coefficient", ALPHA / gap.n_comparisons)
    is_better_off = gap.outcome.good_sign * coefficient > 0
    is_reversed = bool(is_better_off and q_value <= ALPHA and not gap.contrast.is_fixed)
    if is_reversed:
        sign = -1
        worse = gap.reference
        better = gap.side
    else:
        sign = 1
        worse = gap.side
        better = gap.reference
    if gap.outcome.is_binary:
        log_odds = _times(sign, coefficient, low, high)
        figures = odds_from_log(log_odds)
    else:
        harm = _times(-sign * gap.outcome.good_sign, coefficient, low, high)
        figures = harm / (gap.standard_deviation or 1)
    difference = sign * gap.effect.value("difference")
    return AdjustedDisparity(worse, better, is_reversed, difference, Estimate(*figures))


def odds_from_log(log_odds: Numbers) -> Numbers:
    """Always finite."""
    return np.exp(np.clip(log_odds, -50, 50))


def _times(sign: int, value: float, low: float, high: float) -> np.ndarray:
    """A value and its interval, whose ends change places under a minus."""
    ends = sorted([sign * low, sign * high])
    return np.array([sign * value, *ends])


class GapAdjuster:
    """The controls, made ready once for every attribute and outcome. `regressions` are those fitted so far."""

    def __init__(self, controls: pd.DataFrame, sampling: Sampling, seed: int) -> None:
        self.sampling = sampling
        self.seed = seed
        names = list(controls)
        step = max(1, len(controls) // PILOT_ROWS)
        pilot, _ = linear_terms(controls.iloc[::step], names)
        max_rows = MAX_CELLS // (GROUP_TERMS + pilot.shape[1])
        weighted = np.flatnonzero(sampling.weight > 0)
        self.rows = at_most(weighted, max_rows, generator(seed, "controls"))
        used = controls.take(self.rows)
        self.terms, self.term_names = linear_terms(used, names)
        self.regressions: list[WholeRegression] = []
        self.design = None
        if names:
            self.design = Design.of(used, names, "fairness.controls")

    def gaps(self, contrast: GroupContrast, outcome: AuditedOutcome) -> list[AdjustedGap]:
        sample = self._sample(contrast, outcome)
        means = _group_means(sample, len(contrast.names))
        n = np.bincount(sample.codes, minlength=len(contrast.names))
        reference = _reference(contrast, outcome, means, n)
        if reference is None:
            return []
        fitted = fit_regression(
            outcome=sample.values,
            codes=sample.codes,
            reference=reference,
            terms=self.terms[sample.rows],
            sampling=sample.sampling,
            is_binary=outcome.is_binary,
        )
        self.regressions.append(self._whole(fitted, contrast, outcome, sample, reference))
        raw_effects = _raw_effects(sample, reference, outcome)
        standard_deviation = _within_group_deviation(sample, means)

        def side(code: int) -> GroupMean:
            return GroupMean(contrast.names[code], int(n[code]), means[code])

        others = [code for code in contrast.compared if code != reference and n[code]]
        n_tests = n_comparisons(len(others) + 1, contrast.is_fixed)
        gaps = []
        for code in others:
            has_rows = min(n[code], n[reference]) >= MIN_ROWS
            regression = fitted.effects.get(code) if has_rows else None
            raw = raw_effects.get(code) if has_rows else None
            check = None
            if regression:
                rng = generator(self.seed, "controls", contrast.attribute, outcome.column, code)
                check = self._check(sample, code, reference, outcome.is_binary, rng)
            effect = _checked_effect(regression, check)
            gap = AdjustedGap(
                contrast=contrast,
                outcome=outcome,
                side=side(code),
                reference=side(reference),
                standard_deviation=standard_deviation,
                n_comparisons=n_tests,
                effect=effect,
                reason=None if effect else _why_no_effect(has_rows, regression),
                overlap=check.overlap if check else None,
                raw_p_value=min(1, n_tests * raw.difference.p_value) if raw else np.nan,
            )
            gaps.append(gap)
        return gaps

    def _whole(
        self,
        fitted: Regression,
        contrast: GroupContrast,
        outcome: AuditedOutcome,
        sample: "_OutcomeSample",
        reference: int,
    ) -> WholeRegression:
        groups = [Term("group", contrast.attribute, contrast.names[code]) for code in fitted.others]
        groups.append(Term("base", contrast.attribute, contrast.names[reference]))
        n_with_outcome = int(np.isfinite(outcome.values[self.rows]).sum())
        return WholeRegression(
            attribute=contrast.attribute,
            reference=contrast.names[reference],
            outcome=outcome,
            coefficients=coefficients(fitted, groups, self.term_names, sample.values, sample.sampling),
            is_robust=fitted.is_robust,
            n=len(sample.rows),
            n_no_outcome=len(self.rows) - n_with_outcome,
            n_no_group=n_with_outcome - len(sample.rows),
            n_not_sampled=len(outcome.values) - len(self.rows),
        )

    def _sample(self, contrast: GroupContrast, outcome: AuditedOutcome) -> "_OutcomeSample":
        codes = contrast.codes[self.rows]
        values = outcome.values[self.rows]
        is_usable = (codes >= 0) & np.isfinite(values)
        usable = np.flatnonzero(is_usable)
        return _OutcomeSample(
            rows=usable,
            codes=codes[usable].astype(int),
            values=values[usable],
            sampling=self.sampling.take(self.rows[usable]),
        )

    def _check(
        self, sample: "_OutcomeSample", code: int, reference: int, is_binary: bool, rng: np.random.Generator
    ) -> DoublyRobustGap | None:
        if self.design is None:
            return None
        in_group = sample.codes == code
        pair = np.flatnonzero(in_group | (sample.codes == reference))
        return doubly_robust_gap(
            outcome=sample.values[pair],
            in_group=in_group[pair].astype(float),
            design=self.design.take(sample.rows[pair]),
            sampling=sample.sampling.take(pair),
            is_binary=is_binary,
            rng=rng,
        )


@dataclass(frozen=True)
class _OutcomeSample:
    """The rows that have both a group and the outcome."""

    rows: np.ndarray  # among the adjuster's
    codes: np.ndarray
    values: np.ndarray
    sampling: Sampling


def _raw_effects(sample: _OutcomeSample, reference: int, outcome: AuditedOutcome) -> dict[int, GroupEffect]:
    """Of an amount. The decision's raw gap has its test with the impact ratio."""
    if outcome.is_binary:
        return {}
    no_terms = np.empty((len(sample.rows), 0))
    return regress(sample.values, sample.codes, reference, no_terms, sample.sampling, is_binary=False)


def _group_means(sample: _OutcomeSample, n_groups: int) -> np.ndarray:
    weight = sample.sampling.weight
    totals = np.bincount(sample.codes, weight * sample.values, n_groups)
    weights = np.bincount(sample.codes, weight, n_groups)
    return share(totals, weights)


def _within_group_deviation(sample: _OutcomeSample, means: np.ndarray) -> float:
    residual = sample.values - means[sample.codes]
    variance = np.average(residual**2, weights=sample.sampling.weight)
    return float(np.sqrt(variance))


def _reference(contrast: GroupContrast, outcome: AuditedOutcome, means: np.ndarray, n: np.ndarray) -> int | None:
    """The one that the user fixed, or else the group that fares best in this outcome."""
    min_rows = 1 if contrast.is_fixed else MIN_ROWS
    eligible = [code for code in contrast.eligible if n[code] >= min_rows]

    def fares_then_size(code: int) -> tuple[float, int]:
        return outcome.good_sign * means[code], n[code]

    return max(eligible, key=fares_then_size, default=None)


def _checked_effect(regression: GroupEffect | None, check: DoublyRobustGap | None) -> CheckedEffect | None:
    """With little overlap the regression extrapolates. The doubly robust estimate does not, and must bear it out."""
    if regression is None:
        return None
    if check is None:
        return CheckedEffect(regression, None)
    if check.effect is None:
        return None
    effect = CheckedEffect(regression, check.effect)
    if check.overlap < MIN_OVERLAP and not effect.p_value <= ALPHA:
        return None
    return effect


def _why_no_effect(has_rows: bool, regression: GroupEffect | None) -> NoAdjustedGapReason:
    if not has_rows:
        return "few_rows"
    if regression:
        return "no_overlap"
    return "not_identified"
