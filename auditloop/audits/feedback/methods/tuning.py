"""Hyperparameter search for the TPR at a target FPR, by the tree-structured Parzen estimator (TPE).

Bergstra, Bardenet, Bengio and Kégl (2011), "Algorithms for hyper-parameter optimization". Trials share one binning and
one downsampled training set. They stop early when the validation likelihood stalls, or by median pruning.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import lightgbm as lgb
import numpy as np

from auditloop.audits.feedback.config import FeedbackConfig
from auditloop.audits.feedback.inputs.history import BAD
from auditloop.audits.feedback.methods.boosting import (
    SEARCH_SPACE,
    TRAINING_GOOD_ROWS,
    Hyperparameters,
    LabelledSample,
    new_booster,
)
from auditloop.audits.feedback.methods.thresholds import tpr_at_fpr
from auditloop.core.progress import counted
from auditloop.models.fitting.threads import parallel_map
from auditloop.stats.seeds import generator

if TYPE_CHECKING:
    import optuna

VALIDATION_GOOD_ROWS = 30_000  # the fewest that downsampling leaves to validate on
_N_CHECKPOINTS = 8  # of a trial
_PATIENCE = 2  # checkpoints
_BATCH = 4  # trials at once; fixed, so that the search is the same on any number of cores


class _TrialCheckpoint(NamedTuple):
    """The best is the greatest. The TPR moves in steps of one bad case, and is too noisy to stop on."""

    log_likelihood: float
    tpr: float
    n_trees: int


@dataclass(frozen=True)
class _TprObjective:
    training: lgb.Dataset
    validation: lgb.Dataset
    bad: np.ndarray  # of the validation rows
    weight: np.ndarray
    target_fpr: float
    seed: int

    def __call__(self, trial: "optuna.Trial") -> float:
        booster = new_booster(self.training, trial.params, self.seed)
        booster.add_valid(self.validation, "validation")
        checkpoints = []
        best_tpr = 0.0
        for step in range(1, _N_CHECKPOINTS + 1):
            # Checkpoints fall at shares of a trial's own trees, so that a slow learner is not pruned for being slow.
            n_trees = trial.params["n_estimators"] * step // _N_CHECKPOINTS
            checkpoint = self._grow(booster, n_trees)
            checkpoints.append(checkpoint)
            best_tpr = max(best_tpr, checkpoint.tpr)
            trial.report(best_tpr, step)
            has_stalled = max(checkpoints) not in checkpoints[-_PATIENCE:]
            if has_stalled or trial.should_prune():
                break
        best = max(checkpoints)
        trial.set_user_attr("trees", max(1, best.n_trees))
        return best.tpr

    def _grow(self, booster: lgb.Booster, n_trees: int) -> _TrialCheckpoint:
        for _ in range(booster.current_iteration(), n_trees):
            booster.update()
        metrics = {}
        for result in booster.eval_valid(self._metrics):
            name, value = result[1:3]
            metrics[name] = float(value)
        return _TrialCheckpoint(
            log_likelihood=metrics["log_likelihood"],
            tpr=metrics["tpr"],
            n_trees=booster.current_iteration(),
        )

    def _metrics(self, scores: np.ndarray, _: lgb.Dataset) -> list[tuple[str, float, bool]]:
        """As LightGBM takes them: each one's name, its value, and that higher is better."""
        likelihood = np.where(self.bad == BAD, scores, 1 - scores)
        logarithms = np.log(likelihood.clip(min=1e-15))
        log_likelihood = np.average(logarithms, weights=self.weight)
        tpr = tpr_at_fpr(scores, self.bad, self.weight, self.target_fpr)
        return [
            ("tpr", tpr, True),
            ("log_likelihood", float(log_likelihood), True),
        ]


def suggest_parameters(trial: "optuna.Trial") -> Hyperparameters:
    parameters: Hyperparameters = {}
    for name, (low, high) in SEARCH_SPACE.items():
        if isinstance(low, int):
            parameters[name] = trial.suggest_int(name, low, int(high), log=True)
        else:
            parameters[name] = trial.suggest_float(name, low, high, log=True)
    return parameters


def tune(
    matrix: np.ndarray,
    data: lgb.Dataset,
    training: LabelledSample,
    validation: LabelledSample,
    config: FeedbackConfig,
    seed: int,
) -> Hyperparameters:
    """The best parameters of `config.trials`. `data` is the binned training sample, and `matrix` the history's."""
    rng = generator(seed, "tuning")
    positions, weight = training.downsampled(TRAINING_GOOD_ROWS, rng)
    training_set = data.subset(positions.tolist()).construct()
    training_set.set_weight(weight)

    positions, weight = validation.downsampled(VALIDATION_GOOD_ROWS, rng)
    rows = validation.rows[positions]
    bad = validation.bad[positions]
    validation_set = data.create_valid(matrix[rows], bad, params=data.params)
    objective = _TprObjective(
        training=training_set,
        validation=validation_set.construct(),
        bad=bad,
        weight=weight,
        target_fpr=config.replay_fpr,
        seed=seed,
    )
    return _search(objective, config.trials, seed)


def _search(objective: _TprObjective, n_trials: int, seed: int) -> Hyperparameters:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.MedianPruner(n_warmup_steps=_N_CHECKPOINTS // 2),
    )
    for n_done in counted(range(0, n_trials, _BATCH), "batches of trials"):
        batch_size = min(_BATCH, n_trials - n_done)
        batch = [study.ask() for _ in range(batch_size)]
        for trial in batch:
            suggest_parameters(trial)
        # The pruner looks at finished trials only, so none of a batch depends on how fast the others go.
        tprs = parallel_map(objective, batch)
        for trial, tpr in zip(batch, tprs, strict=True):
            study.tell(trial, tpr)
    n_trees = study.best_trial.user_attrs["trees"]
    return study.best_params | {"n_estimators": n_trees}
