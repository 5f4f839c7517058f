"""The power of a search that recommends nothing: whether the test rows rule out a material gain."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from auditloop.audits.alternatives.methods.paired_comparison import PairedComparison
from auditloop.audits.alternatives.methods.selection import ModelSelection
from auditloop.stats.estimate import Estimate
from auditloop.stats.power import MDE_IN_HALF_WIDTHS


@dataclass(frozen=True)
class PossibleGains:
    """The candidates whose confidence intervals allow a material gain within the allowed loss of AUC."""

    n_candidates: int
    only_if_champion_saw_rows: bool  # whether each of them is ruled out if the champion's AUC is out of sample
    sample_multiple: float  # by which the rows must grow to settle it with 80% power


def has_room_to_gain(champion: PairedComparison, material_gain: float) -> bool:
    """No impact ratio is above 1."""
    return not champion.impact_ratio.low >= 1 - material_gain


def possible_gains(
    selection: ModelSelection, material_gain: float, max_auc_loss: float, champion_may_have_seen: bool
) -> PossibleGains | None:
    """None if a material gain is ruled out for every candidate, by every attribute that is searched.

    A champion that was trained on the test rows has too high an AUC. If it may have been, the loss is also measured
    from the best plain refit, which was not.
    """
    if not has_room_to_gain(selection.champion, material_gain):
        return None
    least_auc_change = -max_auc_loss
    if champion_may_have_seen:
        least_auc_change += min(0, _best_refit_auc_change(selection))
    ratio_changes = []
    auc_changes = []
    for candidate in selection.comparisons.values():
        changes = [gain.change for gain in candidate.gains.values()]
        ratio_change = max(changes, key=attrgetter("high"))
        may_gain = ratio_change.high > material_gain
        may_be_accurate = candidate.auc_change.high >= least_auc_change
        if may_gain and may_be_accurate and not candidate.harms_a_group:
            ratio_changes.append(ratio_change)
            auc_changes.append(candidate.auc_change)
    if not auc_changes:
        return None
    relative_margin = max(
        _median_margin(ratio_changes) / material_gain,
        _median_margin(auc_changes) / (max_auc_loss or np.inf),
    )
    return PossibleGains(
        n_candidates=len(auc_changes),
        only_if_champion_saw_rows=all(change.high < -max_auc_loss for change in auc_changes),
        sample_multiple=(MDE_IN_HALF_WIDTHS * relative_margin) ** 2,
    )


def _best_refit_auc_change(selection: ModelSelection) -> float:
    changes = []
    for name, candidate in selection.candidates.items():
        if candidate.spec.method == "refit":
            changes.append(selection.comparisons[name].auc_change.value)
    return max(changes)


def _median_margin(estimates: list[Estimate]) -> float:
    margins = [estimate.high - estimate.value for estimate in estimates]
    return float(np.median(margins))
