"""Model selection by sample splitting: choose a candidate on the validation rows, and confirm it on the test rows.

The best of many candidates looks better than it is on the rows that chose it. So every figure is from the test rows.

Over several attributes, the search is for a gain in the lowest impact ratio of any. If one attribute's can gain far
more, it is for that, since a gap that cannot be narrowed must not hide one that can. Only one choice is ever tested.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from auditloop.audits.alternatives.methods.paired_comparison import PairedComparison, Scope
from auditloop.audits.alternatives.methods.search import CandidateModel, fit_candidates
from auditloop.audits.alternatives.methods.search_data import SearchData

CHAMPION = "champion"
RATE_TOLERANCE = 0.01  # tied scores can keep a candidate from the champion's approval rate
SAFETY_FACTOR = 1.5  # on the margin of error of the chosen one's AUC, so that it passes on the test rows too
JOINT_PREFERENCE = 2  # a gain in the lowest ratio of all counts this many times one attribute's
FailedCriterion = Literal["approval_rate", "gain", "auc_loss", "group_harm"]


@dataclass(frozen=True)
class ModelSelection:
    """Models go by name. Comparisons are on the test rows."""

    candidates: dict[str, CandidateModel]
    champion: PairedComparison
    comparisons: dict[str, PairedComparison]  # of the candidates
    frontier: set[str]  # on the validation rows
    chosen: str | None  # on the validation rows
    scope: Scope  # the ratio that it was chosen to raise
    failed: FailedCriterion | None  # by the chosen one, on the test rows
    recommended: str | None


def select_model(data: SearchData, n_candidates: int, max_auc_loss: float, seed: int) -> ModelSelection:
    validation = data.evaluation_sample(data.validation)
    validated_champion = validation.compare(validation.champion)
    candidates = fit_candidates(data, validated_champion, n_candidates, seed)

    test = data.evaluation_sample(data.test)
    tested_champion = test.compare(test.champion)
    validated = {}
    tested = {}
    for candidate in candidates:
        decisions = candidate.decisions
        validated[candidate.name] = validation.compare(decisions.take(data.validation))
        tested[candidate.name] = test.compare(decisions.take(data.test), validated[candidate.name])

    chosen, scope = _choose_with_scope(validated, validated_champion, max_auc_loss)
    failed = None
    if chosen:
        failed = failed_criterion(tested[chosen], tested_champion, scope, max_auc_loss)
    # A candidate differs from the champion on whom it accepts of the refused, where selective labels are missing.
    is_confirmed = failed is None and not data.labels_are_selective
    return ModelSelection(
        candidates={candidate.name: candidate for candidate in candidates},
        champion=tested_champion,
        comparisons=tested,
        frontier=pareto_frontier({CHAMPION: validated_champion, **validated}),
        chosen=chosen,
        scope=scope,
        failed=failed,
        recommended=chosen if is_confirmed else None,
    )


def failed_criterion(
    candidate: PairedComparison, champion: PairedComparison, scope: Scope, max_auc_loss: float, safety_factor: float = 1
) -> FailedCriterion | None:
    """The first of the conditions for a recommendation that a candidate does not meet.

    Its gain in impact ratio must pass a superiority test, and its AUC a non-inferiority test with the margin
    `max_auc_loss`.
    """
    n = sum(group.n for group in candidate.groups[:2])
    largest_standard_error = np.sqrt(0.25 / n)
    rate_difference = abs(candidate.approval_rate - champion.approval_rate)
    if rate_difference > RATE_TOLERANCE + 2 * largest_standard_error:
        return "approval_rate"
    if not candidate.gains[scope].change.low > 0:
        return "gain"
    auc_change = candidate.auc_change
    margin = auc_change.value - auc_change.low
    if auc_change.value - safety_factor * margin < -max_auc_loss:
        return "auc_loss"
    if candidate.harms_a_group:
        return "group_harm"
    return None


def pareto_frontier(models: Mapping[str, PairedComparison]) -> set[str]:
    """Those that no other beats on both AUC and impact ratio."""
    frontier = set()
    for name, model in models.items():
        if not any(_dominates(other, model) for other in models.values()):
            frontier.add(name)
    return frontier


def _dominates(model: PairedComparison, other: PairedComparison) -> bool:
    has_higher_ratio = model.impact_ratio.value > other.impact_ratio.value
    return model.auc > other.auc and has_higher_ratio


def _choose_with_scope(
    candidates: Mapping[str, PairedComparison], champion: PairedComparison, max_auc_loss: float
) -> tuple[str | None, Scope]:
    """Of each scope's choice, that with the highest lower limit on its gain. A narrow pass is seldom repeated."""
    merits: dict[tuple[str | None, Scope], float] = {(None, None): 0}
    for scope in champion.gains:
        chosen = _choose(candidates, champion, scope, max_auc_loss)
        if chosen:
            least_gain = candidates[chosen].gains[scope].change.low
            merits[chosen, scope] = least_gain if scope else JOINT_PREFERENCE * least_gain
    return max(merits, key=merits.__getitem__)


def _choose(
    candidates: Mapping[str, PairedComparison], champion: PairedComparison, scope: Scope, max_auc_loss: float
) -> str | None:
    """The highest impact ratio among those that meet every condition, with the safety factor if any does."""
    for safety_factor in (SAFETY_FACTOR, 1):
        ratios = {}
        for name, candidate in candidates.items():
            if failed_criterion(candidate, champion, scope, max_auc_loss, safety_factor) is None:
                ratios[name] = candidate.gains[scope].ratio
        if ratios:
            return max(ratios, key=ratios.__getitem__)
    return None
