"""A score with the labels that it is judged by, and the same score in the baseline period."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from auditloop.audits.fairness.inputs.scores import logged_scores
from auditloop.audits.fairness.methods.cutoff_sweep import OrientedScores
from auditloop.core.errors import InputError, ModelFailedError
from auditloop.core.roles import Roles
from auditloop.core.score_baseline import ScoreBaseline
from auditloop.core.selective_labels import MAX_UNLABELLED
from auditloop.core.values import fold
from auditloop.models.decider import Decider
from auditloop.models.scorers.base import PROBABILITY
from auditloop.stats.sampling import Sampling

Labelled = Literal["all", "accepted", "refused", "some", "none"]
GroupKey = tuple[str | None, str | None]  # an attribute and its group
EVERYONE: GroupKey = (None, None)


@dataclass(frozen=True)
class ScoreSample:
    """Rows that have a score and some weight."""

    goodness: np.ndarray
    sampling: Sampling


@dataclass(frozen=True)
class BaselineScores:
    source: ScoreBaseline
    by_group: dict[GroupKey, ScoreSample]  # empty where `source` has a reason

    def of(self, attribute: str | None, group: str | None) -> ScoreSample | None:
        """Whatever the letter case in which that period wrote it."""
        return self.by_group.get((attribute, group and fold(group)))


def baseline_scores(
    baseline: ScoreBaseline, roles: Roles, attributes: list[str], model: Decider | None
) -> BaselineScores:
    """A `model` scores the baseline's rows itself, so that both periods are on one scale."""
    frame = baseline.rows
    if frame is None:
        return BaselineScores(baseline, {})
    try:
        by_group = _by_group(frame, roles, attributes, model)
    except (InputError, ModelFailedError) as error:
        cause = error.without_cells if isinstance(error, InputError) else str(error)
        return BaselineScores(replace(baseline, reason="unreadable", error=cause), {})
    if not by_group:
        baseline = replace(baseline, reason="few_rows")
    return BaselineScores(baseline, by_group)


def _by_group(
    frame: pd.DataFrame, roles: Roles, attributes: list[str], model: Decider | None
) -> dict[GroupKey, ScoreSample]:
    scores = _scores(frame, roles, model)
    if scores is None:
        return {}
    if roles.person not in frame:
        roles = roles.model_copy(update={"person": False})
    sampling = roles.sampling(frame)
    goodness = scores.goodness
    rows = scored_rows(scores, sampling)
    by_group = {EVERYONE: ScoreSample(goodness[rows], sampling.take(rows))}
    for attribute in attributes:
        groups = roles.named_groups(frame, attribute).rows
        for group, members in members_by_group(groups, rows).items():
            if group is not None:
                by_group[attribute, fold(group)] = ScoreSample(goodness[members], sampling.take(members))
    return by_group


def _scores(frame: pd.DataFrame, roles: Roles, model: Decider | None) -> OrientedScores | None:
    if model is None:
        return logged_scores(frame, roles)
    lacking = [name for name in model.features if name not in frame]
    if lacking:
        raise InputError(f"It lacks the model's feature {lacking[0]!r}.")
    score = model.score(frame)
    if score is None:
        return None
    return OrientedScores(score.astype(float), model.high_is_favourable)


def scored_rows(scores: OrientedScores, sampling: Sampling) -> np.ndarray:
    return np.flatnonzero(~np.isnan(scores.values) & (sampling.weight > 0))


def members_by_group(groups: pd.Categorical, rows: np.ndarray) -> dict[str | None, np.ndarray]:
    """Of `rows`, in the order of the groups. Those of no group come last, under None."""
    names = [*groups.categories, None]
    slots = groups.codes[rows].astype(int) % len(names)
    positions = pd.Series(slots).groupby(slots).indices
    return {names[slot]: rows[positions[slot]] for slot in sorted(positions)}


def predicted_risk(scores: OrientedScores, model: Decider | None) -> np.ndarray | None:
    """Each row's probability of the unfavourable label. A logged score is taken for one if it lies from 0 to 1."""
    values = scores.values.astype(float)
    if model is not None and model.scorer.scale not in (PROBABILITY, None):
        return None
    known = values[~np.isnan(values)]
    is_within_bounds = np.all((known >= 0) & (known <= 1))
    if not is_within_bounds or np.isin(known, (0, 1)).all():
        return None
    return 1 - values if scores.high_is_favourable else values


def whose_labels(label: np.ndarray, decision: np.ndarray | None) -> Labelled:
    is_labelled = ~np.isnan(label)
    if not is_labelled.any():
        return "none"
    if decision is not None and {0, 1} <= set(np.unique(decision)):
        if not is_labelled[decision == 0].any():
            return "accepted"
        if not is_labelled[decision == 1].any():
            return "refused"
    return "all" if is_labelled.mean() >= 1 - MAX_UNLABELLED else "some"
