"""Tests of whether a group differs from the rest: in its features, in the odds of a flag, or in a flag's rate.

Features get a classifier two-sample test (Lopez-Paz and Oquab, 2017): a classifier learns to tell the two samples apart
on half of the rows, and under the null hypothesis its AUC on the other half is 0.5.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import lightgbm as lgb
import numpy as np
from scipy.stats import fisher_exact, mannwhitneyu
from scipy.stats import t as student

from auditloop.models.fitting.threads import REPRODUCIBLE
from auditloop.stats.auc import delong_auc
from auditloop.stats.estimate import Estimate
from auditloop.stats.proportions import newcombe_interval
from auditloop.stats.sampling import Sampling
from auditloop.stats.seeds import at_most

MAX_ROWS = 4000  # of each sample, in one classifier test
MIN_ROWS = 30  # likewise
_N_TREES = 25
_CLASSIFIER = {
    "objective": "binary",
    "num_leaves": 6,
    "min_data_in_leaf": 10,
    "max_bin": 31,
    "learning_rate": 0.2,
    **REPRODUCIBLE,
}
EffectMeasure = Literal["auc", "log_odds_ratio", "difference"]


class GroupAndRest(NamedTuple):
    """Two samples, as rows."""

    group: np.ndarray
    rest: np.ndarray


@dataclass(frozen=True)
class TwoSampleResult:
    measure: EffectMeasure
    effect: Estimate
    p_value: float
    standard_error: float = np.nan


@dataclass(frozen=True)
class ClassifierTest:
    """A classifier that tells the group from the rest, and the rows that it did not see."""

    matrix: np.ndarray
    booster: lgb.Booster
    held_out: GroupAndRest

    @classmethod
    def fit(
        cls,
        matrix: np.ndarray,
        categorical: list[int],
        samples: GroupAndRest,
        is_training: np.ndarray | None,
        rng: np.random.Generator,
    ) -> "ClassifierTest | None":
        """`is_training` marks the rows to learn from; by default, a random half of each sample. None if too few."""
        if min(map(len, samples)) < MIN_ROWS:
            return None
        group_training, group_held_out = _split(samples.group, is_training, rng)
        rest_training, rest_held_out = _split(samples.rest, is_training, rng)
        halves = [group_training, group_held_out, rest_training, rest_held_out]
        if min(map(len, halves)) < 2:
            return None
        rows = np.concatenate([group_training, rest_training])
        in_group = np.arange(len(rows)) < len(group_training)
        data = lgb.Dataset(matrix[rows], in_group.astype(int), categorical_feature=categorical)
        return cls(
            matrix=matrix,
            booster=lgb.train(_CLASSIFIER, data, _N_TREES),
            held_out=GroupAndRest(group_held_out, rest_held_out),
        )

    def result(self) -> TwoSampleResult:
        """The held-out AUC, with DeLong's interval and the one-sided Mann-Whitney p-value."""
        group_scores, rest_scores = self._scores(self.held_out)
        auc, standard_error = delong_auc(group_scores, rest_scores)
        all_scores = np.concatenate([group_scores, rest_scores])
        p_value = 1.0
        if np.ptp(all_scores):
            p_value = mannwhitneyu(group_scores, rest_scores, alternative="greater").pvalue
        effect = _clipped(Estimate.wald(auc, standard_error), 0, 1)
        return TwoSampleResult("auc", effect, float(p_value), standard_error)

    def auc_change(self, before: GroupAndRest, after: GroupAndRest) -> TwoSampleResult:
        """One classifier is scored at both times, so that the noise of its training cancels.

        DeLong's variance is uncertain in small samples, so the reference is Student's (Brunner and Munzel, 2000).
        """
        auc_before, error_before = delong_auc(*self._scores(before))
        auc_after, error_after = delong_auc(*self._scores(after))
        standard_error = np.hypot(error_before, error_after)
        dof = min(map(len, (*before, *after))) - 1
        change = _wald_test("auc", auc_after - auc_before, standard_error, dof)
        return replace(change, effect=_clipped(change.effect, -1, 1))

    def _scores(self, samples: GroupAndRest) -> list[np.ndarray]:
        scores = []
        for rows in samples:
            predicted = self.booster.predict(self.matrix[rows])
            scores.append(np.asarray(predicted))
        return scores


def auc_change_test(before: ClassifierTest, after: ClassifierTest) -> TwoSampleResult:
    """The clearer of the two classifiers' changes in AUC, with Bonferroni's correction.

    The old classifier sees a difference that has gone, and the new one a difference that has come.
    """
    by_old = before.auc_change(before.held_out, after.held_out)
    by_new = after.auc_change(before.held_out, after.held_out)
    clearer = by_new if by_new.p_value < by_old.p_value else by_old
    p_value = min(1, 2 * clearer.p_value)
    return replace(clearer, p_value=p_value)


def contingency_table(flags: np.ndarray, samples: GroupAndRest, sampling: Sampling) -> np.ndarray:
    """For the group and then the rest, the effective counts with the flag and without. NaN is not counted."""
    table = []
    for rows in samples:
        hits, size = sampling.take(rows).counts(flags[rows])
        table.append([hits, size - hits])
    return np.array(table)


def odds_ratio_test(table: np.ndarray) -> TwoSampleResult | None:
    """Fisher's exact test. None if a margin is empty.

    The effect is log(a d / (b c)), with Woolf's standard error sqrt(1/a + 1/b + 1/c + 1/d), once 0.5 is added to each
    cell (the Haldane-Anscombe correction).
    """
    for axis in (0, 1):
        if not table.sum(axis=axis).all():
            return None
    corrected = table + 0.5
    a, b, c, d = corrected.ravel()
    log_odds_ratio = np.log(a * d / (b * c))
    standard_error = np.sqrt((1 / corrected).sum())
    return TwoSampleResult(
        measure="log_odds_ratio",
        effect=Estimate.wald(log_odds_ratio, standard_error),
        p_value=_fisher_p_value(table),
        standard_error=standard_error,
    )


def odds_ratio_change_test(before: TwoSampleResult, after: TwoSampleResult) -> TwoSampleResult:
    """The Wald test of the difference of two independent log odds ratios."""
    change = after.effect.value - before.effect.value
    standard_error = np.hypot(after.standard_error, before.standard_error)
    return _wald_test("log_odds_ratio", change, standard_error)


def rate_difference_test(table: np.ndarray) -> TwoSampleResult | None:
    """Fisher's exact test, with Newcombe's interval for the difference of the rates. None if a sample is empty."""
    group_hits, rest_hits = table[:, 0]
    group_size, rest_size = table.sum(axis=1)
    if not group_size or not rest_size:
        return None
    difference = group_hits / group_size - rest_hits / rest_size
    low, high = newcombe_interval(group_hits, group_size, rest_hits, rest_size)
    return TwoSampleResult(
        measure="difference",
        effect=Estimate(difference, float(low), float(high)),
        p_value=_fisher_p_value(table),
    )


def _split(rows: np.ndarray, is_training: np.ndarray | None, rng: np.random.Generator) -> list[np.ndarray]:
    """The rows to learn from, and those to hold out."""
    rows = at_most(rows, MAX_ROWS, rng)
    rows = rng.permutation(rows)
    if is_training is None:
        return np.array_split(rows, 2)
    mask = is_training[rows]
    return [rows[mask], rows[~mask]]


def _wald_test(measure: EffectMeasure, value: float, standard_error: float, dof: float = np.inf) -> TwoSampleResult:
    z = abs(value) / standard_error
    return TwoSampleResult(
        measure=measure,
        effect=Estimate.wald(value, standard_error, dof=dof),
        p_value=2 * student.sf(z, dof),
        standard_error=standard_error,
    )


def _fisher_p_value(table: np.ndarray) -> float:
    whole_counts = table.round().astype(int)
    return fisher_exact(whole_counts).pvalue


def _clipped(estimate: Estimate, least: float, most: float) -> Estimate:
    return Estimate(
        value=estimate.value,
        low=max(estimate.low, least),
        high=min(estimate.high, most),
    )
