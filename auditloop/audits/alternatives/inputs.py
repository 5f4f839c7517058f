"""Checking that a search is possible, and splitting and encoding its rows."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from auditloop.audits.alternatives.config import AlternativesConfig
from auditloop.audits.alternatives.methods.paired_comparison import ScoredDecisions
from auditloop.audits.alternatives.methods.search_data import SearchData
from auditloop.audits.alternatives.model_files import interface_like
from auditloop.core.errors import InputError, suggest
from auditloop.core.roles import Roles
from auditloop.core.selective_labels import MAX_UNLABELLED, LabelCounts
from auditloop.models.decider import Decider
from auditloop.models.monotonicity import monotonicity_of
from auditloop.models.validation import in_sample
from auditloop.stats.proportions import newcombe_interval
from auditloop.stats.sampling import Sampling
from auditloop.stats.seeds import at_most, generator

MAX_TRAIN_ROWS = 200_000
MAX_HELD_OUT_ROWS = 100_000  # for validation, and again for the test
MIN_ROWS = 30  # of a group, and of each label, in every split
MIN_SHARE = 0.02  # of the rows, for a group to be compared
SearchObstacle = Literal["too_few_labels", "too_few_groups", "one_decision", "in_sample_champion"]


class ThreeWaySplit(NamedTuple):
    """Positions of rows."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    def renumbered(self) -> "ThreeWaySplit":
        """Their positions once the three are put end to end."""
        sizes = [len(rows) for rows in self]
        positions = np.arange(sum(sizes))
        boundaries = np.cumsum(sizes[:2])
        return ThreeWaySplit(*np.split(positions, boundaries))


def searched_attributes(config: AlternativesConfig, roles: Roles) -> list[str]:
    roles.require_protected("alternatives")
    if roles.label is None:
        raise InputError("[alternatives] compares models by their accuracy, so it needs data.label.")
    attribute = config.attribute
    if not attribute:
        return list(roles.protected)
    if attribute not in roles.protected:
        suggestion = suggest(attribute, roles.protected)
        raise InputError(f"alternatives.attribute is {attribute!r}, which is not protected. {suggestion}")
    return [attribute]


def candidate_features(model: Decider, roles: Roles) -> list[str]:
    """A candidate never sees a protected column when it decides."""
    forbidden = {*roles.protected, *roles.proxy_columns}
    features = [name for name in model.features if name not in forbidden]
    if not features:
        raise InputError("[alternatives]: every feature of the model is protected, so no other model can be fitted.")
    return features


def prepare_search(
    frame: pd.DataFrame, training: pd.DataFrame | None, attributes: list[str], roles: Roles, model: Decider, seed: int
) -> SearchData | SearchObstacle:
    """The rows of a search, or why there can be none. Any `training` rows of the champion are fitted on."""
    n_audited = None
    if training is not None:
        n_audited = len(frame)
        frame = pd.concat([frame, training], ignore_index=True)
    sampling = roles.sampling(frame)
    sampled = _split_by_person(sampling, n_audited, seed)
    rows = np.concatenate(sampled)
    split = sampled.renumbered()

    label = roles.true_labels(frame)[rows]
    if not _has_both_labels(label, split):
        return "too_few_labels"
    groups = {}
    leaves_out_groups = False
    for name in dict.fromkeys([*attributes, *roles.protected]):
        all_groups = roles.groups(frame, name)[rows].remove_unused_categories()
        compared = _large_groups(all_groups, split)
        if len(compared.categories) > 1:
            groups[name] = compared
        if name in attributes and len(compared.categories) < len(all_groups.categories):
            leaves_out_groups = True
    unsearched = [name for name in attributes if name not in groups]
    attributes = [name for name in attributes if name in groups]
    if not attributes:
        return "too_few_groups"

    frame = frame.take(rows).reset_index(drop=True)
    approved, score = model.decide_and_score(frame)
    if not all(_has_both_decisions(approved, groups[name], split) for name in attributes):
        return "one_decision"
    if training is None and in_sample.looks_in_sample(model, frame, label, seed):
        return "in_sample_champion"

    given = model.encoding.apply(frame)
    monotonicity = monotonicity_of(model, frame)
    interface = interface_like(model, given, candidate_features(model, roles), monotonicity)
    return SearchData(
        interface=interface,
        monotonicity=monotonicity,
        matrix=interface.encoder.transform(given),
        position=rows,
        label=label,
        sampling=sampling.take(rows),
        attributes=attributes,
        unsearched=unsearched,
        groups=groups,
        leaves_out_groups=leaves_out_groups,
        champion=_champion_decisions(model, approved, score),
        champion_has_score=score is not None,
        champion_may_have_seen=training is None,
        labels_are_selective=_labels_are_selective(frame, roles, label, approved),
        train=split.train,
        validation=split.validation,
        test=split.test,
    )


def _split_by_person(sampling: Sampling, n_audited: int | None, seed: int) -> ThreeWaySplit:
    """A half and two quarters. With `n_audited`, that many rows are halved, and those after them are for training."""
    rng = generator(seed, "alternatives")
    uniform = sampling.draws(rng)
    if n_audited is None:
        assigned = np.digitize(uniform, [0.5, 0.75])
    else:
        assigned = np.where(uniform < 0.5, 2, 1)
        assigned[n_audited:] = 0
    has_weight = sampling.weight > 0
    splits = []
    for number, max_rows in enumerate([MAX_TRAIN_ROWS, MAX_HELD_OUT_ROWS, MAX_HELD_OUT_ROWS]):
        rows = np.flatnonzero((assigned == number) & has_weight)
        splits.append(at_most(rows, max_rows, rng))
    return ThreeWaySplit(*splits)


def _has_both_labels(label: np.ndarray, split: ThreeWaySplit) -> bool:
    for rows in split:
        for outcome in (0, 1):
            if np.count_nonzero(label[rows] == outcome) < MIN_ROWS:
                return False
    return True


def _has_both_decisions(approved: np.ndarray, groups: pd.Categorical, split: ThreeWaySplit) -> bool:
    for rows in split:
        is_compared = groups.codes[rows] >= 0
        decisions = np.unique(approved[rows][is_compared])
        if len(decisions) < 2:
            return False
    return True


def _large_groups(groups: pd.Categorical, split: ThreeWaySplit) -> pd.Categorical:
    """Rows of the other groups are left with none."""
    sizes = np.array([groups[rows].value_counts() for rows in split])
    is_in_every_split = sizes.min(axis=0) >= MIN_ROWS
    is_common = sizes.sum(axis=0) >= MIN_SHARE * len(groups)
    kept = groups.categories[is_in_every_split & is_common]
    return groups.set_categories(kept)


def _champion_decisions(model: Decider, approved: np.ndarray, score: np.ndarray | None) -> ScoredDecisions:
    if score is None:
        score = approved.astype(float)
    elif not model.high_is_favourable:
        score = -score
    return ScoredDecisions(score, approved)


def _labels_are_selective(frame: pd.DataFrame, roles: Roles, label: np.ndarray, approved: np.ndarray) -> bool:
    """Whether having a label depends on the model's decision or the logged one.

    Labels that are missing completely at random bias no comparison.
    """
    decisions = [approved.astype(float)]
    if roles.decision and roles.states_favourable("decision"):
        decisions.append(roles.verdicts(frame, "decision"))
    for decision in decisions:
        counts = LabelCounts.of(label, decision)
        low, high = newcombe_interval(
            count=counts.refused.unlabelled,
            n=counts.refused.n,
            other=counts.accepted.unlabelled,
            other_n=counts.accepted.n,
        )
        if low > MAX_UNLABELLED or high < -MAX_UNLABELLED:
            return True
    return False
