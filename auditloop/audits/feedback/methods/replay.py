"""The replay: retraining round by round, on the labels that each policy leaves.

It is the experiment on selective noisy labels of Pombal et al. (2022), "Prisoners of their own devices", section 4.3,
which has the policy `assume_unfavourable`. True labels reach a model only through a policy's records.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from auditloop.audits.feedback.config import FeedbackConfig, Policy, Thresholding
from auditloop.audits.feedback.inputs.history import BAD, GOOD, CaseHistory
from auditloop.audits.feedback.methods.boosting import DEFAULT_PARAMETERS, LabelledSample, binned_dataset, fit_booster
from auditloop.audits.feedback.methods.thresholds import threshold_at_fpr
from auditloop.audits.feedback.methods.trainer import UsersFit, UsersRoundModel
from auditloop.audits.feedback.methods.tuning import tune
from auditloop.core.progress import counted
from auditloop.core.roles import Roles
from auditloop.models.fitting.stored import StoredModel, ThresholdedScorer
from auditloop.models.fitting.threads import parallel_map
from auditloop.models.training_function import Trainer
from auditloop.stats.seeds import generator

NoModel = Literal["one_class_in_training", "no_good_to_set_threshold"]


class PolicyArm(NamedTuple):
    policy: Policy
    thresholding: Thresholding


@dataclass(frozen=True)
class ReplayRound:
    """One round of one arm. With no model, nothing is declined."""

    arm: PolicyArm
    number: int
    period: int  # the one that it decided
    model: ThresholdedScorer | None
    reason: NoModel | None
    validation_good: LabelledSample  # the validation rows that the team takes for good
    validation_declined: np.ndarray  # over those
    declined: np.ndarray  # this and the rest are over the period decided
    released: np.ndarray
    recorded_bad: np.ndarray  # the labels that the policy leaves; NaN where it keeps none

    @property
    def name(self) -> str:
        policy, thresholding = self.arm
        return f"{policy}-{thresholding}-{self.number}"


@dataclass(frozen=True)
class ReplayRounds:
    rounds: list[ReplayRound]  # in order of round, and then of arm

    @property
    def production(self) -> list[ReplayRound]:
        """Those of the first arm, which is what production does."""
        arm = self.rounds[0].arm
        return [played for played in self.rounds if played.arm == arm]

    @property
    def production_accepted(self) -> dict[int, np.ndarray]:
        """By period, the rows that production's models accepted."""
        return {played.period: ~played.declined for played in self.production}

    @property
    def audited(self) -> ReplayRound | None:
        """Production's last round that has a model."""
        for played in reversed(self.production):
            if played.model:
                return played
        return None

    @property
    def stored(self) -> list[ReplayRound]:
        """Those whose model can be stored, the audited round first."""
        audited = self.audited
        trained = [played for played in self.rounds if isinstance(played.model, StoredModel)]
        return sorted(trained, key=lambda played: played is not audited)

    def label_errors(self, history: CaseHistory) -> np.ndarray:
        """By row of the history, 1 where production's policy records a wrong label, 0 where a right one, or NaN."""
        errors = np.full(len(history.bad), np.nan)
        for played in self.production:
            rows = history.rows(played.period)
            true_bad = history.bad[rows]
            errors[rows] = np.abs(played.recorded_bad - true_bad)
        return errors


def replay(
    history: CaseHistory, config: FeedbackConfig, roles: Roles, seed: int, trainer: Trainer | None = None
) -> ReplayRounds:
    """Every round of every policy and thresholding. The history must be long enough for one."""
    teams = []
    for policy, thresholding in product(config.policies, config.thresholds):
        arm = PolicyArm(policy, thresholding)
        teams.append(_TeamRecords(history, arm, config))
    n_rounds = len(history.periods) - config.periods_needed + 1
    rounds: list[ReplayRound] = []
    for number in counted(range(n_rounds), "rounds"):
        player = _RoundPlayer(history, config, roles, number, seed, trainer)
        rounds += player.play(teams)
    return ReplayRounds(rounds)


class _TeamRecords:
    """What a team that follows one policy knows."""

    def __init__(self, history: CaseHistory, arm: PolicyArm, config: FeedbackConfig) -> None:
        self.arm = arm
        self.config = config
        self.bad = history.bad.copy()
        # The user's trainer gets them unscaled, since the scale is a mean over later periods too.
        weight = history.sampling.weight if config.trainer else history.training_weight
        self.weight = weight.astype(float)
        self.declined = np.zeros(len(history.bad), dtype=bool)

    def record(self, rows: np.ndarray, declined: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Apply the policy to a period's decisions, and return which declined rows were released."""
        policy = self.arm.policy
        propensity = self.config.explore_rate
        self.declined[rows] = declined
        released = np.zeros(len(rows), dtype=bool)
        if policy == "explore":
            released = declined & (draws < propensity)
            self.weight[rows[released]] /= propensity  # inverse probability weighting
        unobserved = rows[declined & ~released]
        if policy == "assume_unfavourable":
            self.bad[unobserved] = BAD
        elif policy != "oracle":
            self.bad[unobserved] = np.nan
        return released

    def labelled(self, rows: np.ndarray) -> LabelledSample:
        return LabelledSample.of(rows, self.bad, self.weight)

    def taken_for_good(self, rows: np.ndarray) -> LabelledSample:
        """The rows that the threshold is set on.

        `worst_case` holds the upper Manski bound of the FPR to the target: each declined row counts as good, less the
        least share of bad cases that the stated precision allows.
        """
        row_weight = self.weight[rows]
        is_good = self.bad[rows] == GOOD
        weight = np.where(is_good, row_weight, 0)
        if self.arm.policy == "worst_case":
            least_precision, _ = self.config.precision or (0, 1)
            weight_if_declined = row_weight * (1 - least_precision)
            weight = np.where(self.declined[rows], weight_if_declined, weight)
        is_counted = weight > 0
        return LabelledSample(
            rows=rows[is_counted],
            bad=np.zeros(is_counted.sum()),
            weight=weight[is_counted],
        )


class _TrainingSplit(NamedTuple):
    training: LabelledSample
    validation: LabelledSample


class _ScoredFit(NamedTuple):
    at_thresholds: Callable[..., ThresholdedScorer]  # of the threshold, and then the attribute, bins and those by group
    scores: np.ndarray  # by row of the history; NaN outside the validation period and the period decided


class _RoundPlayer:
    """One round: train on the past, set the threshold on the validation period, and decide a later one."""

    def __init__(
        self,
        history: CaseHistory,
        config: FeedbackConfig,
        roles: Roles,
        number: int,
        seed: int,
        trainer: Trainer | None,
    ) -> None:
        self.trainer = trainer
        self.history = history
        self.config = config
        self.roles = roles
        self.number = number
        self.validation_period = config.initial_periods + number
        self.decided_period = self.validation_period + 1 + config.label_delay
        first_period = 0
        if config.window:
            first_period = max(0, self.validation_period - config.window)
        self.training_rows = history.rows(first_period, self.validation_period - 1)
        self.validation_rows = history.rows(self.validation_period)
        self.decided_rows = history.rows(self.decided_period)
        seeding = generator(seed, "round", number)
        self.training_seed = int(seeding.integers(2**31))
        exploring = generator(seed, "explore", number)
        self.release_draws = exploring.random(len(self.decided_rows))

    def play(self, teams: list[_TeamRecords]) -> Iterator[ReplayRound]:
        fits = self._train(teams)
        for team, fit in zip(teams, fits, strict=True):
            yield self._decide(team, fit)

    def _train(self, teams: list[_TeamRecords]) -> list[_ScoredFit | None]:
        """A model for each team. Those whose records are the same share one."""
        digests = []
        splits = {}
        for team in teams:
            training = team.labelled(self.training_rows)
            validation = team.labelled(self.validation_rows)
            digest = _digest(training)
            if self.config.trials:
                digest += _digest(validation)
            digests.append(digest)
            splits[digest] = _TrainingSplit(training, validation)
        if self.trainer:
            # One at a time, since the user's code may not be safe in threads.
            fits = []
            for digest, split in splits.items():
                fits.append(self._fit_users(self.trainer, split.training, is_production=digest == digests[0]))
        else:
            fits = parallel_map(self._fit, splits.values())
        by_digest = dict(zip(splits, fits, strict=True))
        return [by_digest[digest] for digest in digests]

    def _fit(self, split: _TrainingSplit) -> _ScoredFit | None:
        training, validation = split
        if not training.has_both_labels:
            return None
        matrix = self.history.matrix
        data = binned_dataset(self.history, matrix[training.rows], training)
        parameters = DEFAULT_PARAMETERS
        if self.config.trials and validation.has_both_labels:
            parameters = tune(matrix, data, training, validation, self.config, self.training_seed)
        booster = fit_booster(data, parameters, self.training_seed)
        scored = np.concatenate([self.validation_rows, self.decided_rows])
        scores = np.full(len(matrix), np.nan)
        scores[scored] = booster.predict(matrix[scored])
        encoder = self.history.encoder_before(self.validation_period)
        return _ScoredFit(partial(StoredModel, booster, encoder), scores)

    def _fit_users(self, trainer: Trainer, training: LabelledSample, is_production: bool) -> _ScoredFit | None:
        """Each period is scored by itself, so that the later one cannot move the threshold."""
        if not training.has_both_labels:
            return None
        fit = UsersFit.of(trainer, self.history, training)
        frame = self.history.frame
        scores = np.full(len(frame), np.nan)
        for rows in (self.validation_rows, self.decided_rows):
            scores[rows] = fit.risk(frame.take(rows))
        if not is_production:  # only its models are called again, for evasion and recourse
            fit.discard()
        return _ScoredFit(partial(UsersRoundModel, fit), scores)

    def _decide(self, team: _TeamRecords, fit: _ScoredFit | None) -> ReplayRound:
        good = team.taken_for_good(self.validation_rows)
        model = None
        reason: NoModel | None = None
        is_declined = np.zeros(len(team.bad), dtype=bool)
        if fit is None:
            reason = "one_class_in_training"
        elif not len(good.rows):
            reason = "no_good_to_set_threshold"
        elif team.arm.thresholding == "per_group":
            attribute = self.roles.protected[0]
            model = self._model_per_group(fit, good, attribute)
            groups = self.history.groups[attribute]
            is_declined = fit.scores > model.thresholds(groups)
        else:
            threshold = self._threshold(fit, good.rows, good.weight)
            model = fit.at_thresholds(threshold)
            is_declined = fit.scores > threshold
        declined = is_declined[self.decided_rows]
        released = team.record(self.decided_rows, declined, self.release_draws)
        return ReplayRound(
            arm=team.arm,
            number=self.number,
            period=self.decided_period,
            model=model,
            reason=reason,
            validation_good=good,
            validation_declined=is_declined[good.rows],
            declined=declined,
            released=released,
            recorded_bad=team.bad[self.decided_rows],
        )

    def _model_per_group(self, fit: _ScoredFit, good: LabelledSample, attribute: str) -> ThresholdedScorer:
        """A group with too few rows for even one false positive keeps the global threshold."""
        by_group = {}
        for segment, mask in self.history.segments(good.rows):
            if segment.attribute != attribute or segment.group is None:
                continue
            rows = good.rows[mask]
            n_false_positives = len(rows) * self.config.replay_fpr
            if n_false_positives >= 1:
                by_group[segment.group] = self._threshold(fit, rows, good.weight[mask])
        bins = {}
        if attribute in self.roles.bins:
            bins[attribute] = self.roles.bins[attribute]
        threshold = self._threshold(fit, good.rows, good.weight)
        return fit.at_thresholds(threshold, attribute, bins, by_group)

    def _threshold(self, fit: _ScoredFit, good_rows: np.ndarray, weight: np.ndarray) -> float:
        return threshold_at_fpr(fit.scores[good_rows], weight, self.config.replay_fpr)


def _digest(sample: LabelledSample) -> bytes:
    digest = hashlib.sha256()
    for array in (sample.rows, sample.bad, sample.weight):
        digest.update(array.tobytes())
    return digest.digest()
