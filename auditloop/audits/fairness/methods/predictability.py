"""How far the model's features are a proxy for the group: a classifier two-sample test (Lopez-Paz and Oquab, 2017)."""

import numpy as np
import pandas as pd

from auditloop.audits.fairness.methods.shapley import ExplainedGroup
from auditloop.imports import ONE_AT_A_TIME
from auditloop.models.fitting.encoding import Encoder
from auditloop.models.fitting.threads import REPRODUCIBLE
from auditloop.stats.auc import delong_auc
from auditloop.stats.estimate import Estimate
from auditloop.stats.sampling import Sampling
from auditloop.stats.seeds import at_most

MAX_ROWS = 4000  # of a side
MIN_PEOPLE = 4  # of a side: two to learn from, and two for a variance
N_TREES = 50
_TREES = {
    "objective": "binary",
    "num_leaves": 8,
    "min_data_in_leaf": 10,
    "learning_rate": 0.15,
}


def group_auc(
    frame: pd.DataFrame,
    features: list[str],
    group: ExplainedGroup,
    sampling: Sampling,
    rng: np.random.Generator,
) -> Estimate | None:
    """The held-out AUC of boosted trees that tell the group from the reference, with DeLong's interval."""
    of_group = _one_row_a_person(group.rows, sampling, rng)
    of_reference = _one_row_a_person(group.reference_rows, sampling, rng)
    if min(len(of_group), len(of_reference)) < MIN_PEOPLE:
        return None
    with ONE_AT_A_TIME:
        import lightgbm as lgb

    rows = frame.take(np.concatenate([of_group, of_reference]))
    position = np.arange(len(rows))
    in_group = position < len(of_group)
    is_training = position % 2 == 0
    encoder = Encoder.fit(rows, features)
    matrix = encoder.transform(rows)

    training = lgb.Dataset(
        data=matrix[is_training],
        label=in_group[is_training],
        categorical_feature=encoder.categorical,
    )
    trees = lgb.train(_TREES | REPRODUCIBLE, training, N_TREES)
    score = np.asarray(trees.predict(matrix))
    auc, standard_error = delong_auc(
        positives=score[~is_training & in_group],
        negatives=score[~is_training & ~in_group],
    )
    _, low, high = Estimate.wald(auc, standard_error)
    return Estimate(auc, max(low, 0), min(high, 1))


def _one_row_a_person(rows: np.ndarray, sampling: Sampling, rng: np.random.Generator) -> np.ndarray:
    """In random order."""
    rows = sampling.one_per_person(rows, rng)
    rows = at_most(rows, MAX_ROWS, rng)
    return rng.permutation(rows)
