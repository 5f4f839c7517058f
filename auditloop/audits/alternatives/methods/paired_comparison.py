"""A model against the champion on the same rows: paired confidence intervals for changes in AUC and impact ratio.

A model's impact ratio is the lowest approval rate among an attribute's groups, over the highest. Over several
attributes it is the lowest of those: that of the worst group of any.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from auditloop.audits.alternatives.methods.influence import LinearisedEstimate, linearised_auc, linearised_mean
from auditloop.stats.estimate import ALPHA, Estimate
from auditloop.stats.proportions import ratios_to_highest
from auditloop.stats.sampling import EffectiveCounts, Sampling


@dataclass(frozen=True)
class ScoredDecisions:
    """What a model makes of each row."""

    score: np.ndarray  # high is favourable
    approved: np.ndarray

    def take(self, rows: np.ndarray) -> "ScoredDecisions":
        return ScoredDecisions(self.score[rows], self.approved[rows])


class GroupPair(NamedTuple):
    """The codes of two groups of an attribute. Their ratio is the first's approval rate over the second's."""

    attribute: str
    group: int
    reference: int


Baselines = dict[GroupPair, GroupPair]  # for each of a model's pairs, the champion's that it must beat
Scope = str | None  # the attribute whose impact ratio is meant; None for the lowest of all that are searched


@dataclass(frozen=True)
class RatioGain:
    champion_ratio: float
    ratio: float
    worst_pair: GroupPair
    change: Estimate
    baselines: Baselines


@dataclass(frozen=True)
class GroupRatioChange:
    attribute: str
    code: int
    n: int
    approval_rate: float
    impact_ratio: float  # to the group with the highest rate
    change: Estimate  # from its impact ratio under the champion
    is_worse_off: bool


@dataclass(frozen=True)
class PairedComparison:
    """One model's figures. A change is from the champion's."""

    auc: float
    auc_change: Estimate
    accuracy: float
    approval_rate: float
    impact_ratio: Estimate
    gains: dict[Scope, RatioGain]  # where several attributes are searched, of each one too
    groups: list[GroupRatioChange]  # of every protected column, the searched ones first

    @property
    def ratio_change(self) -> Estimate:
        return self.gains[None].change

    @property
    def harms_a_group(self) -> bool:
        return any(group.is_worse_off for group in self.groups)


@dataclass(frozen=True)
class EvaluationSample:
    """The validation rows, or the test rows."""

    label: np.ndarray  # 1 if favourable, 0 if not, and NaN where there is no true one
    attributes: list[str]  # those that are searched
    groups: dict[str, np.ndarray]  # by protected column, each row's code; -1 where its group is not compared
    sampling: Sampling
    champion: ScoredDecisions

    def worst_pair(self, model: ScoredDecisions) -> GroupPair:
        """The groups with the lowest and the highest rate, of the attribute with the lowest impact ratio."""
        ratios = {}
        for pair in self._extreme_pairs(model):
            ratios[pair] = self._rate_ratio(model, *pair).value
        return min(ratios, key=ratios.__getitem__)

    def compare(self, model: ScoredDecisions, validated: PairedComparison | None = None) -> PairedComparison:
        """For a test, the baselines must be those `validated` on other rows. Or else these rows choose the best."""
        gains = {}
        for scope, sample in self._by_scope().items():
            baselines = validated.gains[scope].baselines if validated else sample._best_baselines(model)
            gains[scope] = sample._ratio_gain(model, baselines)
        weight = self.sampling.weight
        auc = linearised_auc(model.score, self.label, weight)
        auc_change = auc - self._champion_auc
        approvals = [self.approvals(model, attribute) for attribute in self.attributes]
        return PairedComparison(
            auc=auc.value,
            auc_change=auc_change.wald(self.sampling),
            accuracy=self._accuracy(model),
            approval_rate=float(np.average(model.approved, weights=weight)),
            impact_ratio=_impact_ratio(approvals),
            gains=gains,
            groups=self._group_changes(model),
        )

    @cached_property
    def _champion_auc(self) -> LinearisedEstimate:
        return linearised_auc(self.champion.score, self.label, self.sampling.weight)

    def _accuracy(self, model: ScoredDecisions) -> float:
        is_labelled = ~np.isnan(self.label)
        is_correct = model.approved == self.label
        weight = self.sampling.weight[is_labelled]
        return float(np.average(is_correct[is_labelled], weights=weight))

    def _by_scope(self) -> dict[Scope, "EvaluationSample"]:
        samples: dict[Scope, EvaluationSample] = {None: self}
        if len(self.attributes) > 1:
            for attribute in self.attributes:
                samples[attribute] = replace(self, attributes=[attribute])
        return samples

    def _extreme_pairs(self, model: ScoredDecisions) -> list[GroupPair]:
        pairs = []
        for attribute in self.attributes:
            rates = self.approvals(model, attribute).rate
            pairs.append(GroupPair(attribute, int(np.nanargmin(rates)), int(np.nanargmax(rates))))
        return pairs

    def _best_baselines(self, model: ScoredDecisions) -> Baselines:
        """A pair is set against itself, which is the most precise, or against the champion's worst of an attribute."""
        extremes = self._extreme_pairs(self.champion)
        baselines = {}
        for attribute in self.attributes:
            codes = range(self.groups[attribute].max() + 1)
            for group, reference in permutations(codes, 2):
                pair = GroupPair(attribute, group, reference)
                options = [*extremes, pair]
                lows = [self._gain(model, pair, option).low for option in options]
                baselines[pair] = options[np.nan_to_num(lows, nan=-np.inf).argmax()]
        return baselines

    def _gain(self, model: ScoredDecisions, pair: GroupPair, baseline: GroupPair) -> Estimate:
        difference = self._rate_ratio(model, *pair) - self._rate_ratio(self.champion, *baseline)
        return difference.wald(self.sampling)

    def _ratio_gain(self, model: ScoredDecisions, baselines: Baselines) -> RatioGain:
        """The change in the impact ratio. Its lower limit is that of an intersection-union test (Berger, 1982).

        The impact ratio is a minimum over the ordered pairs of groups of every attribute. So it has risen if every
        pair's ratio is above that of some pair under the champion, and each can be tested at the full level.
        """
        worst = self.worst_pair(model)
        champions_worst = self.worst_pair(self.champion)
        change = self._gain(model, worst, champions_worst)
        low = change.value
        for pair, baseline in baselines.items():
            if model.approved[self.groups[pair.attribute] == pair.reference].any():
                gain = self._gain(model, pair, baseline)
                low = min(low, np.nan_to_num(gain.low, nan=-1))
        return RatioGain(
            champion_ratio=self._rate_ratio(self.champion, *champions_worst).value,
            ratio=self._rate_ratio(model, *worst).value,
            worst_pair=worst,
            change=Estimate(change.value, max(-1, low), min(1, change.high)),
            baselines=baselines,
        )

    def _group_changes(self, model: ScoredDecisions) -> list[GroupRatioChange]:
        """A group is worse off by a one-sided test at 5%, with a Bonferroni correction over all groups."""
        n_groups = sum(codes.max() + 1 for codes in self.groups.values())
        two_sided_alpha = 2 * ALPHA / n_groups
        changes = []
        for attribute in self.groups:
            changes += self._changes_by(attribute, model, two_sided_alpha)
        return changes

    def _changes_by(self, attribute: str, model: ScoredDecisions, alpha: float) -> list[GroupRatioChange]:
        approvals = self.approvals(model, attribute)
        champion_approvals = self.approvals(self.champion, attribute)
        reference = int(approvals.rate.argmax())
        champion_reference = int(champion_approvals.rate.argmax())
        changes = []
        for code, n in enumerate(approvals.n):
            ratio = self._rate_ratio(model, attribute, code, reference)
            champion_ratio = self._rate_ratio(self.champion, attribute, code, champion_reference)
            difference = ratio - champion_ratio
            interval = difference.wald(self.sampling)
            corrected = difference.wald(self.sampling, alpha)
            change = GroupRatioChange(
                attribute=attribute,
                code=code,
                n=n,
                approval_rate=approvals.rate[code],
                impact_ratio=ratio.value,
                change=Estimate(*np.clip(interval, -1, 1)),
                is_worse_off=bool(corrected.high < 0),
            )
            changes.append(change)
        return changes

    def approvals(self, model: ScoredDecisions, attribute: str) -> EffectiveCounts:
        codes = self.groups[attribute]
        approved = np.where(codes >= 0, model.approved, np.nan)
        return self.sampling.tally(codes, codes.max() + 1, approved)

    def _rate_ratio(self, model: ScoredDecisions, attribute: str, group: int, reference: int) -> LinearisedEstimate:
        codes = self.groups[attribute]
        weight = self.sampling.weight
        rate = linearised_mean(model.approved, codes == group, weight)
        reference_rate = linearised_mean(model.approved, codes == reference, weight)
        return rate / reference_rate


def _impact_ratio(by_attribute: list[EffectiveCounts]) -> Estimate:
    """With simultaneous MOVER-Wilson limits, which hold whichever attribute and groups are truly the extremes."""
    alpha = ALPHA / len(by_attribute)
    ratios = []
    for approvals in by_attribute:
        lows, highs = ratios_to_highest(approvals.hits, approvals.size, alpha)
        highest_rate = approvals.rate.max() or np.nan
        ratios.append([approvals.rate.min() / highest_rate, lows.min(), highs.min()])
    return Estimate(*np.min(ratios, axis=0).tolist())
