"""The four bias conditions of Pombal et al. (2022), section 3, for each group against the rest, period by period.

With features X, label Y, protected attribute Z, and P* the distribution as recorded:

    base               P[X, Y] ≠ P[X, Y | Z]                           (equation 1)
    class_conditional  P[X | Y] ≠ P[X | Y, Z]                          (equation 2)
    noisy_labels       P*[Y | X, Z] ≠ P[Y | X, Z]                      (equation 3)
    dynamic            the conditions differ in training and deployment (equation 4)

Label noise is tested as a difference between the group's share of wrong labels and the rest's.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from auditloop.audits.feedback.inputs.history import BAD, GOOD, CaseHistory
from auditloop.audits.feedback.methods.two_sample_tests import (
    ClassifierTest,
    GroupAndRest,
    TwoSampleResult,
    auc_change_test,
    contingency_table,
    odds_ratio_change_test,
    odds_ratio_test,
    rate_difference_test,
)
from auditloop.models.fitting.threads import parallel_map
from auditloop.stats.estimate import ALPHA
from auditloop.stats.multiplicity import q_values
from auditloop.stats.seeds import generator

MAX_GROUPS = 10  # of an attribute, the largest
CONDITIONS = ("base", "class_conditional", "noisy_labels", "dynamic")
# The aspects that a classifier tests, each with the class whose rows it is tested on, if not on all.
_CLASS_OF_ASPECT = {"features": None, "legitimate": GOOD, "fraud": BAD}
_ASPECTS_OF_LABELS = ("legitimate", "fraud", "label_rate")
# By aspect, the code of why its test can have no result.
_UNTESTABLE = {
    "features": "too_few_rows",
    "legitimate": "too_few_rows",
    "fraud": "too_few_rows",
    "label_rate": "one_label_or_group",
    "labels": "no_true_labels",
}


@dataclass(frozen=True)
class BiasTest:
    period: str
    attribute: str
    group: str
    n: int  # the group's rows in the period
    condition: str
    aspect: str
    result: TwoSampleResult | None
    q_value: float = np.nan
    labels_are_selective: bool = False

    @property
    def is_detected(self) -> bool | None:
        """None if it could not be tested."""
        if np.isnan(self.q_value):
            return None
        return bool(self.q_value <= ALPHA)

    @property
    def reason(self) -> str | None:
        if self.result:
            return None
        if self.labels_are_selective and self.aspect in _ASPECTS_OF_LABELS:
            return "selective_labels"
        return _UNTESTABLE[self.aspect]


def bias_tests(
    history: CaseHistory, bad: np.ndarray | None, label_errors: np.ndarray, n_training_periods: int, seed: int
) -> list[BiasTest]:
    """`label_errors` is 1 for a wrong label, 0 for a right one, or NaN.

    `bad` has the labels of cases that stand for all. With None, no test that takes a label is made.
    """
    labels_are_selective = bad is None
    if bad is None:
        bad = np.full(len(label_errors), np.nan)
    n_periods = len(history.periods)
    n_training_periods = min(n_training_periods, n_periods)
    tests = []
    for attribute, groups in history.groups.items():
        for code in _tested_groups(groups.codes):
            tester = _GroupTester(history, bad, label_errors, attribute, code, n_training_periods, seed)
            for period_tests in parallel_map(tester.tests, range(n_periods)):
                tests += period_tests
    tests = [replace(test, labels_are_selective=labels_are_selective) for test in tests]
    return _with_q_values(tests)


def _tested_groups(codes: np.ndarray) -> np.ndarray:
    sizes = np.bincount(codes + 1)[1:]
    largest_first = np.argsort(-sizes, kind="stable")
    if len(sizes) <= 2:  # each is the other's rest
        return largest_first[1:]
    return largest_first[:MAX_GROUPS]


def _with_q_values(tests: list[BiasTest]) -> list[BiasTest]:
    """Each condition is its own family: base bias is common, and its discoveries would lower the bar for the rest."""
    p_values = np.full(len(tests), np.nan)
    for index, test in enumerate(tests):
        if test.result:
            p_values[index] = test.result.p_value
    adjusted = p_values.copy()
    for condition in CONDITIONS:
        in_family = np.flatnonzero([test.condition == condition for test in tests])
        adjusted[in_family] = q_values(p_values[in_family])
    return [replace(test, q_value=q) for test, q in zip(tests, adjusted, strict=True)]


class _AspectResult(NamedTuple):
    condition: str
    aspect: str
    result: TwoSampleResult | None


class _GroupTester:
    """One group against the rest."""

    def __init__(
        self,
        history: CaseHistory,
        bad: np.ndarray,
        label_errors: np.ndarray,
        attribute: str,
        code: int,
        n_training_periods: int,
        seed: int,
    ) -> None:
        self.history = history
        self.bad = bad
        self.label_errors = label_errors
        self.attribute = attribute
        self.code = code
        self.seed = seed
        groups = history.groups[attribute]
        self.codes = groups.codes
        self.group = groups.categories[code]
        self.matrix = history.matrix
        if attribute in history.features:  # it would tell its own groups apart perfectly, and say nothing
            self.matrix = self.matrix.copy()
            self.matrix[:, history.features.index(attribute)] = 0
        # A person is learnt from in every period or in none, since one classifier is scored in two.
        self.is_training = None
        if history.sampling.person is not None:
            draws = history.sampling.draws(generator(seed, "taxonomy"))
            self.is_training = draws < 0.5
        self.training_rows = history.rows(0, n_training_periods - 1)
        self.classifiers_in_training = {}
        for aspect in _CLASS_OF_ASPECT:
            self.classifiers_in_training[aspect] = self._classifier(self.training_rows, aspect, "training")
        self.odds_ratio_in_training = self._odds_ratio(self.training_rows)

    def tests(self, period_index: int) -> list[BiasTest]:
        period = self.history.periods[period_index]
        rows = self.history.rows(period_index)
        is_deployed = rows[0] > self.training_rows[-1]
        samples = self._samples(rows)
        label_errors = contingency_table(self.label_errors, samples, self.history.sampling)
        results = [
            *self._feature_results(rows, period, is_deployed),
            *self._label_rate_results(rows, is_deployed),
            _AspectResult("noisy_labels", "labels", rate_difference_test(label_errors)),
        ]
        tests = []
        for condition, aspect, result in results:
            test = BiasTest(
                period=period,
                attribute=self.attribute,
                group=self.group,
                n=len(samples.group),
                condition=condition,
                aspect=aspect,
                result=result,
            )
            tests.append(test)
        return tests

    def _feature_results(self, rows: np.ndarray, period: str, is_deployed: bool) -> Iterator[_AspectResult]:
        for aspect, label in _CLASS_OF_ASPECT.items():
            condition = "base" if label is None else "class_conditional"
            now = self._classifier(rows, aspect, period)
            result = now.result() if now else None
            yield _AspectResult(condition, aspect, result)
            if is_deployed:
                before = self.classifiers_in_training[aspect]
                change = auc_change_test(before, now) if before and now else None
                yield _AspectResult("dynamic", aspect, change)

    def _label_rate_results(self, rows: np.ndarray, is_deployed: bool) -> Iterator[_AspectResult]:
        now = self._odds_ratio(rows)
        yield _AspectResult("base", "label_rate", now)
        if is_deployed:
            before = self.odds_ratio_in_training
            change = odds_ratio_change_test(before, now) if before and now else None
            yield _AspectResult("dynamic", "label_rate", change)

    def _samples(self, rows: np.ndarray) -> GroupAndRest:
        codes = self.codes[rows]
        in_group = codes == self.code
        in_rest = ~in_group & (codes >= 0)
        return GroupAndRest(rows[in_group], rows[in_rest])

    def _classifier(self, rows: np.ndarray, aspect: str, period: str) -> ClassifierTest | None:
        label = _CLASS_OF_ASPECT[aspect]
        if label is not None:
            rows = rows[self.bad[rows] == label]
        rng = generator(self.seed, "taxonomy", self.attribute, self.group, aspect, period)
        group, rest = self._samples(rows)
        group = self.history.sampling.self_weighting_sample(group, rng)
        rest = self.history.sampling.self_weighting_sample(rest, rng)
        return ClassifierTest.fit(
            matrix=self.matrix,
            categorical=self.history.encoder.categorical,
            samples=GroupAndRest(group, rest),
            is_training=self.is_training,
            rng=rng,
        )

    def _odds_ratio(self, rows: np.ndarray) -> TwoSampleResult | None:
        table = contingency_table(self.bad, self._samples(rows), self.history.sampling)
        return odds_ratio_test(table)
