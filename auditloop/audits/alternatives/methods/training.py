"""Fitting one candidate: LightGBM for the probability of the unfavourable label, which is called its risk."""

import re
from dataclasses import dataclass

import lightgbm as lgb
import numpy as np

from auditloop.audits.alternatives.methods.candidates import CandidateSpec
from auditloop.audits.alternatives.methods.parity_penalty import ParityObjective
from auditloop.audits.alternatives.methods.reweighing import reweighing_factors
from auditloop.models.fitting.threads import REPRODUCIBLE

HYPERPARAMETERS = {
    "num_leaves": 16,
    "learning_rate": 0.1,
    "min_data_in_leaf": 30,
    "lambda_l2": 5.0,
    "cat_smooth": 20.0,
}
ROUNDS = 150
RAKING_PASSES = 3
_OBJECTIVE_IN_HEADER = re.compile(r"^(max_feature_idx=.*\n)(objective=.*\n)?", re.MULTILINE)


@dataclass(frozen=True)
class TrainingData:
    matrix: np.ndarray
    categorical: list[int]  # columns of the matrix
    monotone: list[int]  # by column, the sign of its constraint
    target: np.ndarray  # the risk, from 0 to 1
    weight: np.ndarray
    groups: dict[str, np.ndarray]  # by searched attribute; -1 for a row whose group is not compared
    approval_rate: float


def fit_booster(training: TrainingData, spec: CandidateSpec, seed: int) -> lgb.Booster:
    weight = _row_weights(training, spec)
    dataset = _dataset(training, spec.dropped, weight)
    settings = {
        **HYPERPARAMETERS,
        **spec.hyperparameters,
        **REPRODUCIBLE,
        "seed": seed,
        "metric": "none",
        "feature_pre_filter": False,
    }
    if any(training.monotone):
        settings["monotone_constraints"] = training.monotone
    if spec.penalty is None:
        settings["objective"] = "cross_entropy"
        return lgb.train(settings, dataset, ROUNDS)
    settings["objective"] = ParityObjective(
        penalty=spec.penalty,
        target=training.target,
        weight=weight,
        groups=training.groups.values(),
        approval_rate=training.approval_rate,
    )
    booster = lgb.train(settings, dataset, ROUNDS)
    return _predicting_probabilities(booster)


def threshold_at_rate(risk: np.ndarray, weight: np.ndarray, approval_rate: float) -> float:
    """The risk up to which the share approved is nearest the rate. Unlike a quantile, it may fall short of it."""
    thresholds, position = np.unique(risk, return_inverse=True)
    weight_at = np.bincount(position, weight)
    share_approved = weight_at.cumsum() / weight.sum()
    nearest = np.abs(share_approved - approval_rate).argmin()
    return float(thresholds[nearest])


def _row_weights(training: TrainingData, spec: CandidateSpec) -> np.ndarray:
    weight = training.weight
    if spec.method == "reweighed":
        is_unfavourable = training.target > 0.5
        # Raking: each attribute's factors disturb the others' balance, and less in every pass.
        n_passes = RAKING_PASSES if len(training.groups) > 1 else 1
        for group in n_passes * list(training.groups.values()):
            weight = weight * reweighing_factors(is_unfavourable, group, weight)
    return weight / weight.mean()


def _dataset(training: TrainingData, dropped: tuple[int, ...], weight: np.ndarray) -> lgb.Dataset:
    """A dropped feature keeps its place as a constant, so that every candidate takes the same columns."""
    matrix = training.matrix
    if dropped:
        matrix = matrix.copy()
        matrix[:, list(dropped)] = 0
    categorical = [column for column in training.categorical if column not in dropped]
    return lgb.Dataset(matrix, training.target, weight=weight, categorical_feature=categorical)


def _predicting_probabilities(booster: lgb.Booster) -> lgb.Booster:
    """After a custom objective, LightGBM predicts log-odds unless its model file names an objective."""
    text = booster.model_to_string()
    text = _OBJECTIVE_IN_HEADER.sub(r"\1objective=cross_entropy\n", text, count=1)
    return lgb.Booster(model_str=text)
