"""The four bias conditions of Pombal et al., tested for each group against the rest, period by period."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm as lgb
import numpy as np
from scipy.stats import fisher_exact, mannwhitneyu, norm, rankdata

from auditloop.audits.feedback.history import History
from auditloop.core.findings import About, Findings
from auditloop.core.stats import ALPHA, at_most, difference_interval, generator, q_values
from auditloop.models.threads import REPRODUCIBLE, side_by_side

MAX_ROWS = 4000  # of each side, in one classifier test
MIN_ROWS = 30  # likewise
MAX_GROUPS = 10  # of an attribute, the largest
_Z = norm.isf(ALPHA / 2)
_ASPECTS = {"features": "base", "legitimate": "class_conditional", "fraud": "class_conditional"}
_SAYS = {
    "base": "differ in their features or their rate of fraud",
    "class_conditional": "differ in their features even among cases with the same label",
    "noisy_labels": "differ in how often their labels are wrong",
    "dynamic": "differ in another way than they did in the training periods",
}
Row = dict[str, Any]
Sides = tuple[np.ndarray, np.ndarray]  # the group's rows, and the rest


@dataclass(frozen=True)
class _Probe:
    """A classifier that tells the group from the rest, and the rows that it did not see."""

    booster: lgb.Booster
    held_out: Sides

    @classmethod
    def fit(cls, matrix: np.ndarray, categorical: list[int], sides: Sides, rng: np.random.Generator) -> "_Probe | None":
        if min(map(len, sides)) < MIN_ROWS:
            return None
        own, rest = (np.array_split(rng.permutation(at_most(side, MAX_ROWS, rng)), 2) for side in sides)
        target = np.repeat([1, 0], [len(own[0]), len(rest[0])])
        data = lgb.Dataset(matrix[np.concatenate([own[0], rest[0]])], target, categorical_feature=categorical)
        settings = {"objective": "binary", "num_leaves": 6, "min_data_in_leaf": 10, "max_bin": 31, "learning_rate": 0.2}
        return cls(lgb.train(settings | REPRODUCIBLE, data, 25), (own[1], rest[1]))

    def auc(self, matrix: np.ndarray, sides: Sides) -> tuple[float, float, float]:
        """The AUC, DeLong's standard error, and the Mann-Whitney p-value."""
        own, rest = (np.asarray(self.booster.predict(matrix[side])) for side in sides)
        ranks = rankdata(np.concatenate([own, rest]))
        above = (ranks[: len(own)] - rankdata(own)) / len(rest)
        below = (ranks[len(own) :] - rankdata(rest)) / len(own)
        # The last term keeps the error from vanishing when a few rows happen to separate perfectly.
        variance = above.var(ddof=1) / len(own) + below.var(ddof=1) / len(rest) + 0.25 / min(len(own), len(rest)) ** 2
        p = mannwhitneyu(own, rest, alternative="greater").pvalue if np.ptp(ranks) else 1.0
        return float(above.mean()), float(np.sqrt(variance)), float(p)


def _effect(measure: str, value: float, error: float, p: float | None = None) -> Row:
    return {
        "measure": measure,
        "effect": value,
        "effect_low": value - _Z * error,
        "effect_high": value + _Z * error,
        "p_value": 2 * norm.sf(abs(value) / error) if p is None else p,
    }


def _counts(flags: np.ndarray, sides: Sides) -> np.ndarray:
    return np.array([[(flags[side] == value).sum() for value in (1, 0)] for side in sides])


def _log_odds_ratio(counts: np.ndarray) -> tuple[float, float] | None:
    if not counts.sum(axis=0).all() or not counts.sum(axis=1).all():
        return None
    (a, b), (c, d) = padded = counts + 0.5
    return float(np.log(a * d / (b * c))), float(np.sqrt((1 / padded).sum()))


class _Comparison:
    """One group against the rest."""

    def __init__(
        self, history: History, fraud: np.ndarray, attribute: str, code: int, training: int, seed: int
    ) -> None:
        self.history, self.fraud, self.seed = history, fraud, seed
        self.codes, self.code = history.groups[attribute].codes, code
        self.name = attribute, history.groups[attribute].categories[code]
        # The attribute itself would tell its groups apart perfectly, and say nothing.
        self.matrix = history.matrix
        if attribute in history.features:
            self.matrix = self.matrix.copy()
            self.matrix[:, history.features.index(attribute)] = 0
        self.training = history.rows(0, training - 1)
        self.then = {aspect: self.probe(self.training, aspect, "training") for aspect in _ASPECTS}

    def sides(self, rows: np.ndarray) -> Sides:
        return rows[self.codes[rows] == self.code], rows[(self.codes[rows] != self.code) & (self.codes[rows] >= 0)]

    def probe(self, rows: np.ndarray, aspect: str, period: str) -> _Probe | None:
        if aspect != "features":
            rows = rows[self.fraud[rows] == (aspect == "fraud")]
        rng = generator(self.seed, "taxonomy", *self.name, aspect, period)
        return _Probe.fit(self.matrix, self.history.encoder.categorical, self.sides(rows), rng)

    def tests(self, index: int, wrong: np.ndarray) -> dict[tuple[str, str], Row | str]:
        """Each test's figures, or the reason why there are none."""
        rows = self.history.rows(index)
        sides, deployed = self.sides(rows), rows[0] > self.training[-1]
        tests: dict[tuple[str, str], Row | str] = {}
        for aspect, condition in _ASPECTS.items():
            now, then = self.probe(rows, aspect, self.history.periods[index]), self.then[aspect]
            few = f"fewer than {MIN_ROWS} rows on one side"
            tests[condition, aspect] = _effect("auc", *now.auc(self.matrix, now.held_out)) if now else few
            if deployed:
                tests["dynamic", aspect] = self._change(then, now) if now and then else few
        counts = _counts(self.fraud, sides)
        odds, odds_then = _log_odds_ratio(counts), _log_odds_ratio(_counts(self.fraud, self.sides(self.training)))
        one_sided = "only one label or one group"
        tests["base", "label_rate"] = (
            _effect("log_odds_ratio", *odds, fisher_exact(counts).pvalue) if odds else one_sided
        )
        if deployed:
            tests["dynamic", "label_rate"] = one_sided
            if odds and odds_then:
                change = odds[0] - odds_then[0], np.hypot(odds[1], odds_then[1])
                tests["dynamic", "label_rate"] = _effect("log_odds_ratio", *change)
        counts = _counts(wrong, sides)
        tests["noisy_labels", "labels"] = "no replayed or verified labels to compare with"
        if (n := counts.sum(axis=1)).all():
            low, high = difference_interval(counts[0, 0], n[0], counts[1, 0], n[1])
            tests["noisy_labels", "labels"] = {
                "measure": "difference",
                "effect": counts[0, 0] / n[0] - counts[1, 0] / n[1],
                "effect_low": float(low),
                "effect_high": float(high),
                "p_value": fisher_exact(counts).pvalue,
            }
        return tests

    def _change(self, then: _Probe, now: _Probe) -> Row:
        """One classifier is scored in both times, so that its own luck cancels.

        The old one sees a difference that has gone, and the new one a difference that has come.
        """
        changes = []
        for probe in (then, now):
            before, after = (probe.auc(self.matrix, each.held_out) for each in (then, now))
            changes.append(_effect("auc", after[0] - before[0], np.hypot(before[1], after[1])))
        clearest = min(changes, key=lambda change: change["p_value"])
        return clearest | {"p_value": min(1, 2 * clearest["p_value"])}


def taxonomy_rows(history: History, fraud: np.ndarray, wrong: np.ndarray, training: int, seed: int) -> list[Row]:
    """`wrong` is 1 where a row's label is known to be wrong, 0 where it is known to be right, and otherwise NaN."""
    rows = []
    for attribute, groups in history.groups.items():
        sizes = np.bincount(groups.codes + 1)[1:]
        largest = np.argsort(-sizes, kind="stable")[:MAX_GROUPS]
        for code in largest[1:] if len(sizes) <= 2 else largest:
            comparison = _Comparison(history, fraud, attribute, code, min(training, len(history.periods)), seed)
            results = side_by_side(partial(comparison.tests, wrong=wrong), range(len(history.periods)))
            for index, period in enumerate(history.periods):
                key = {"period": period, "attribute": attribute, "group": groups.categories[code]}
                key["n"] = len(comparison.sides(history.rows(index))[0])
                for (condition, aspect), test in results[index].items():
                    figures = {"reason": test} if isinstance(test, str) else test
                    rows.append(key | {"condition": condition, "aspect": aspect} | figures)
    # Each condition is its own family: base bias is everywhere, and its discoveries would lower the bar for the rest.
    for condition in _SAYS:
        family = [row for row in rows if row["condition"] == condition]
        for row, q in zip(family, q_values([row.get("p_value", np.nan) for row in family]), strict=True):
            row |= {"q_value": q, "detected": None if np.isnan(q) else bool(q <= ALPHA)}
    return rows


def report(findings: Findings, rows: list[Row]) -> None:
    for attribute in dict.fromkeys(row["attribute"] for row in rows):
        for condition, says in _SAYS.items():
            own = [row for row in rows if (row["attribute"], row["condition"]) == (attribute, condition)]
            tested = {row["period"] for row in own if row["detected"] is not None}
            found = {row["period"] for row in own if row["detected"]}
            if not tested:
                why = own[-1]["reason"] if own else "there is no period after training"
                message = f"It could not be tested whether the {attribute} groups {says}: {why}."
            elif found:
                message = f"In {len(found)} of {len(tested)} periods tested, the {attribute} groups {says}."
            else:
                message = f"None of {len(tested)} periods tested shows that the {attribute} groups {says}."
            findings.add(f"{condition}_bias", About.column(attribute), message, bool(found) if tested else None)
