"""The features that drive a gap: differences between two groups' mean SHAP values (Lundberg and Lee, 2017)."""

import lightgbm as lgb
import numpy as np

from auditloop.audits.alternatives.methods.paired_comparison import GroupPair
from auditloop.audits.alternatives.methods.training import TrainingData
from auditloop.stats.seeds import at_most, generator

MAX_ROWS = 2000  # of each group


def rank_drivers(booster: lgb.Booster, training: TrainingData, pair: GroupPair, seed: int) -> list[int]:
    """The positions of the features that add more risk in the lowest group than in the highest, strongest first."""
    rng = generator(seed, "drivers")
    group = training.groups[pair.attribute]
    in_lowest = _mean_shap(booster, training.matrix, group == pair.group, rng)
    in_highest = _mean_shap(booster, training.matrix, group == pair.reference, rng)
    excess_risk = in_lowest - in_highest
    ranked = np.argsort(-excess_risk, kind="stable")
    return ranked[excess_risk[ranked] > 0].tolist()


def _mean_shap(booster: lgb.Booster, matrix: np.ndarray, is_member: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    members = np.flatnonzero(is_member)
    rows = at_most(members, MAX_ROWS, rng)
    contributions = booster.predict(matrix[rows], pred_contrib=True)
    without_intercept = np.asarray(contributions)[:, :-1]
    return without_intercept.mean(axis=0)
