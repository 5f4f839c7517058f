"""The reference group: the accepted whose score is at or slightly above the cutoff.

It is the first of the two groups that the commentary to Regulation B names (12 CFR 1002.9(b)(2), comment 5).
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import logit

from auditloop.audits.recourse.inputs.partitions import BATCH_ROWS, DecidedPartition
from auditloop.core.roles import Roles
from auditloop.data.engine import draws
from auditloop.data.engine.partitions import Rows
from auditloop.models.decider import Decider
from auditloop.models.fitting.threads import one_thread_each
from auditloop.models.scorers.base import PROBABILITY

SHARE = 0.1  # of the accepted
MIN_SIZE = 20
MAX_SIZE = 500
MAX_CERTAIN = 0.05  # a model that gives more of the refused a probability of just 0 or 1 counts votes, and has no odds
_TAIL = 1e-15
PointScale = Literal["log-odds", "score", "decision"]


@dataclass(frozen=True)
class ReferenceGroup:
    frame: pd.DataFrame  # the model's features, nearest to the cutoff first; empty if nobody is accepted
    weight: np.ndarray  # adds up to 1
    scale: PointScale


@dataclass(frozen=True)
class _Candidates:
    """Of one partition. Scores are signed so that higher is better."""

    nearest: pd.DataFrame  # the features, with `_SCORE`, `_WEIGHT` and a draw
    at_random: pd.DataFrame
    n_accepted: int
    n_refused: int
    n_certain: int
    best_refused: float


_SCORE = "\0score"
_WEIGHT = "\0weight"


def points(model: Decider, scale: PointScale, frame: pd.DataFrame) -> np.ndarray:
    return on_scale(model, scale, answers(model, scale, frame))


def answers(model: Decider, scale: PointScale, frame: pd.DataFrame) -> np.ndarray:
    if scale == "decision":
        return model.decide(frame).astype(float)
    return np.asarray(model.score(frame), dtype=float)


def on_scale(model: Decider, scale: PointScale, score: np.ndarray) -> np.ndarray:
    """The model's answers as points, of which more are better."""
    if scale == "decision":
        return score
    if scale == "log-odds":
        score = logit(score.clip(_TAIL, 1 - _TAIL))
    return score if model.high_is_favourable else -score


def reference_group(partitions: Rows, model: Decider, roles: Roles, seed: int) -> ReferenceGroup:
    """One for all partitions. Where no cutoff on a score gives the decisions, it is a random sample of the accepted."""
    parts = list(partitions.each(partial(_candidates, model, roles, seed)))
    nearest = pd.concat([part.nearest for part in parts])
    nearest = nearest.sort_values([_SCORE, draws.DRAW])
    best_refused = np.max([part.best_refused for part in parts])
    scale: PointScale = "decision"
    if nearest[_SCORE].min() > best_refused:
        n_accepted = sum(part.n_accepted for part in parts)
        size = np.clip(math.ceil(SHARE * n_accepted), MIN_SIZE, MAX_SIZE)
        chosen = nearest.head(size)
        scale = _score_scale(model, parts)
    else:
        at_random = pd.concat([part.at_random for part in parts])
        chosen = at_random.nsmallest(MAX_SIZE, draws.DRAW)
    weight = chosen[_WEIGHT].to_numpy()
    frame = chosen[model.features].reset_index(drop=True)
    return ReferenceGroup(frame, weight / weight.sum(), scale)


def _score_scale(model: Decider, parts: list[_Candidates]) -> PointScale:
    n_certain = sum(part.n_certain for part in parts)
    n_refused = sum(part.n_refused for part in parts)
    if model.scorer.scale == PROBABILITY and n_certain <= MAX_CERTAIN * n_refused:
        return "log-odds"
    return "score"


@one_thread_each()
def _candidates(model: Decider, roles: Roles, seed: int, partition: DecidedPartition) -> _Candidates:
    frame = partition.frame
    score = _signed_scores(model, frame)
    refused = np.append(score[~partition.unaffected], _signed_scores(model, partition.repeated))
    weight = roles.weights(frame)
    is_counted = partition.unaffected & (weight > 0)
    accepted = _with_draws(frame[is_counted], model.features, seed)
    accepted[_SCORE] = score[accepted.index]
    accepted[_WEIGHT] = weight[accepted.index]
    return _Candidates(
        nearest=accepted.sort_values([_SCORE, draws.DRAW]).head(MAX_SIZE),
        at_random=accepted.nsmallest(MAX_SIZE, draws.DRAW),
        n_accepted=len(accepted),
        n_refused=len(refused),
        n_certain=int(np.isin(np.abs(refused), (0, 1)).sum()),
        best_refused=refused.max(initial=-np.inf),
    )


def _signed_scores(model: Decider, frame: pd.DataFrame) -> np.ndarray:
    """NaN for a model that has none, or whose cutoff differs by group."""
    scores = np.full(len(frame), np.nan)
    has_score = model.scorer.scale or model.threshold is not None
    if has_score and model.one_threshold:
        for start in range(0, len(frame), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            scores[batch] = points(model, "score", frame.iloc[batch])
    return scores


def _with_draws(frame: pd.DataFrame, features: list[str], seed: int) -> pd.DataFrame:
    """The features, and a random number for each row that does not depend on the rows' order."""
    if draws.DRAW in frame:
        return frame[[*features, draws.DRAW]].copy()
    hashed = draws.with_hashes(None, frame[features])
    return draws.with_draws(None, seed, hashed)
