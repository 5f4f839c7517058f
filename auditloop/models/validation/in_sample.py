"""Whether a model was trained on the rows that it is audited on, going by how well it fits their labels.

In-sample error rates say nothing of those on new cases.
"""

import numpy as np
import pandas as pd

from auditloop.imports import ONE_AT_A_TIME
from auditloop.models.decider import Decider
from auditloop.models.validation.scored_rows import oriented_score
from auditloop.stats.auc import delong_auc
from auditloop.stats.seeds import at_most, generator

PERFECT_AUC = 0.995
HIGH_AUC = 0.9  # from here on, a model is set against a cross-validated challenger
MIN_AUC_GAP = 0.05
MISRANKED_RATIO = 3  # how many times as many pairs the challenger must get wrong
MIN_LABELS = 10  # of each kind, for an AUC
MIN_CHALLENGER_LABELS = 100  # of each kind; on fewer, any model trained elsewhere beats the challenger
MAX_LABELS = 10_000  # of each kind
REASON = "fits these rows' labels too well for new cases, as when it was trained on them"


def ranks_perfectly(score: np.ndarray, label: np.ndarray) -> bool:
    """`score` is higher for a better case, and `label` is 1.0 where favourable. Either may be NaN."""
    is_scored = ~np.isnan(score)
    positives = score[is_scored & (label == 1)]
    negatives = score[is_scored & (label == 0)]
    n_rarer = min(len(positives), len(negatives))
    if n_rarer < MIN_LABELS:
        return False
    auc, _ = delong_auc(positives, negatives)
    return auc >= PERFECT_AUC


def looks_in_sample(model: Decider, frame: pd.DataFrame, label: np.ndarray, seed: int) -> bool:
    """Whether it ranks the labels perfectly, or far better than its features allow on held-out rows."""
    rng = generator(seed, "in sample")
    positives = _sample(label == 1, rng)
    negatives = _sample(label == 0, rng)
    n_rarer = min(len(positives), len(negatives))
    if n_rarer < MIN_LABELS:
        return False
    sample = np.concatenate([positives, negatives])
    rows = frame.take(sample).reset_index(drop=True)
    is_positive = np.arange(len(sample)) < len(positives)
    decided, score = model.decide_and_score(rows)
    score = oriented_score(model, decided, score)
    auc, _ = _delong(score, is_positive)
    if auc >= PERFECT_AUC:
        return True
    if not auc >= HIGH_AUC:
        return False
    if n_rarer < MIN_CHALLENGER_LABELS:
        return False
    with ONE_AT_A_TIME:
        from auditloop.models.validation.attainable_auc import attainable_auc

    attainable = attainable_auc(rows, model.features, is_positive, seed)
    if auc - attainable < MIN_AUC_GAP:
        return False
    return 1 - attainable >= MISRANKED_RATIO * (1 - auc)


def _sample(among: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return at_most(np.flatnonzero(among), MAX_LABELS, rng)


def _delong(score: np.ndarray, is_positive: np.ndarray) -> tuple[float, float]:
    return delong_auc(score[is_positive], score[~is_positive])
