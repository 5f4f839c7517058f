"""The adaptive-fraudster experiment of Pombal et al. (2022), section 4.2.

Cases are split at random into two groups, and two simulated features give away the bad cases of one. Random models are
scored where those features keep working, where they stop working, and where they never existed.
"""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import lightgbm as lgb
import numpy as np

from auditloop.audits.feedback.config import FeedbackConfig
from auditloop.audits.feedback.inputs.history import BAD, GOOD, CaseHistory
from auditloop.audits.feedback.methods.boosting import (
    TRAINING_GOOD_ROWS,
    Hyperparameters,
    LabelledSample,
    binned_dataset,
    fit_booster,
    random_parameters,
)
from auditloop.audits.feedback.methods.fpr_ratio import fpr_ratio
from auditloop.audits.feedback.methods.thresholds import threshold_at_fpr
from auditloop.models.fitting.threads import parallel_map
from auditloop.stats.seeds import generator

SHIFT = 2.0  # standard deviations by which each planted feature gives away one group's bad cases
N_PLANTED = 2
N_BEST = 5
Scenario = Literal["keep_working", "stop_working", "never_existed"]
# By the scenario that a model is trained in, those that it is tested in.
_TESTED_IN: dict[Scenario, list[Scenario]] = {
    "keep_working": ["keep_working", "stop_working"],
    "never_existed": ["never_existed"],
}


@dataclass(frozen=True)
class ScenarioScore:
    model: int  # the number of its random configuration
    scenario: Scenario
    tpr: float
    fpr_ratio: float | None


@dataclass(frozen=True)
class AdaptiveExperiment:
    scores: list[ScenarioScore]

    @property
    def best_models(self) -> set[int]:
        """Those with the highest TPR while the features work, of which a team would choose one."""
        working = [score for score in self.scores if score.scenario == "keep_working"]
        working.sort(key=lambda score: -score.tpr)
        return {score.model for score in working[:N_BEST]}


def adaptive_experiment(history: CaseHistory, config: FeedbackConfig, seed: int) -> AdaptiveExperiment | None:
    """Train on all but the last two periods, set the threshold on the next, and test on the last.

    None if one of those lacks a class that it needs.
    """
    test_period = history.last_period
    validation_period = test_period - 1
    training = _labelled(history, 0, validation_period - 1)
    validation = _labelled(history, validation_period, validation_period)
    test = _labelled(history, test_period, test_period)
    if not training.has_both_labels or not test.has_both_labels:
        return None
    if not len(validation.rows_of(GOOD)):
        return None

    rng = generator(seed, "adaptive")
    features = _PlantedFeatures(history, rng)
    positions, weight = training.downsampled(TRAINING_GOOD_ROWS, rng)
    training = LabelledSample(
        rows=training.rows[positions],
        bad=training.bad[positions],
        weight=weight,
    )
    numbers = range(config.adaptive_models)
    configurations = [random_parameters(rng) for _ in numbers]
    datasets = {}
    for scenario in _TESTED_IN:
        matrix = features.matrix(training.rows, scenario)
        datasets[scenario] = binned_dataset(history, matrix, training)
    trial = _AdaptiveTrial(
        features=features,
        datasets=datasets,
        configurations=configurations,
        validation_good=validation.rows_of(GOOD),
        test_good=test.rows_of(GOOD),
        test_bad=test.rows_of(BAD),
        target_fpr=config.replay_fpr,
        seed=seed,
    )
    all_scores = []
    for scores in parallel_map(trial.run, product(_TESTED_IN, numbers), unit="trials"):
        all_scores += scores
    return AdaptiveExperiment(all_scores)


class _PlantedFeatures:
    def __init__(self, history: CaseHistory, rng: np.random.Generator) -> None:
        self.history = history
        n_rows = len(history.bad)
        group_of_person = rng.integers(2, size=n_rows)
        self.group = group_of_person[history.sampling.people]
        noise = rng.normal(size=(n_rows, N_PLANTED))
        is_given_away = (history.bad == BAD) & (self.group == 0)
        signal = SHIFT * is_given_away[:, None]
        self.columns = {
            "keep_working": noise + signal,
            "stop_working": noise,
            "never_existed": noise[:, :0],
        }

    def matrix(self, rows: np.ndarray, scenario: Scenario) -> np.ndarray:
        real = self.history.matrix[rows]
        group = self.group[rows]
        planted = self.columns[scenario][rows]
        return np.column_stack([real, group, planted])

    def risk(self, booster: lgb.Booster, rows: np.ndarray, scenario: Scenario) -> np.ndarray:
        matrix = self.matrix(rows, scenario)
        return np.asarray(booster.predict(matrix))


@dataclass(frozen=True)
class _AdaptiveTrial:
    features: _PlantedFeatures
    datasets: dict[Scenario, lgb.Dataset]
    configurations: list[Hyperparameters]
    validation_good: np.ndarray  # rows
    test_good: np.ndarray
    test_bad: np.ndarray
    target_fpr: float
    seed: int

    def run(self, job: tuple[Scenario, int]) -> list[ScenarioScore]:
        """Train one configuration in one scenario, and test it."""
        trained_in, number = job
        weight = self.features.history.training_weight
        dataset = self.datasets[trained_in]
        parameters = self.configurations[number]
        booster = fit_booster(dataset, parameters, self.seed + number)
        risk = self.features.risk(booster, self.validation_good, trained_in)
        threshold = threshold_at_fpr(risk, weight[self.validation_good], self.target_fpr)
        # Good rows are the same whether or not the features still work.
        risk = self.features.risk(booster, self.test_good, trained_in)
        ratio = self._fpr_ratio(risk > threshold)
        scores = []
        for scenario in _TESTED_IN[trained_in]:
            risk = self.features.risk(booster, self.test_bad, scenario)
            declined = risk > threshold
            tpr = np.average(declined, weights=weight[self.test_bad])
            scores.append(ScenarioScore(number, scenario, tpr, ratio))
        return scores

    def _fpr_ratio(self, declined: np.ndarray) -> float | None:
        groups = self.features.group[self.test_good]
        sampling = self.features.history.sampling.take(self.test_good)
        ratio = fpr_ratio(groups, declined, sampling)
        return ratio.value if ratio else None


def _labelled(history: CaseHistory, first_period: int, last_period: int) -> LabelledSample:
    rows = history.rows(first_period, last_period)
    return LabelledSample.of(rows, history.bad, history.training_weight)
