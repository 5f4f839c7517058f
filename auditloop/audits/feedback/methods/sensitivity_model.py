"""What labelled cases say of unlabelled cases like them, under a bound on unmeasured confounding.

One side of the decision has labels: the accepted for a lender, the declined for an inspector. Its labelled rows are the
*reference*, and the other side's unlabelled rows the *target*. With mu(x) the reference's probability of a bad outcome,
a target row's odds are taken to be between those of mu(x) and G times them, where G is `confounding` if the target was
declined and 1 / `confounding` if it was accepted. Any other unlabelled row may have either outcome. So may a target
row outside the region of overlap, where the reference has next to no case like it.

Rambachan, Coston and Kennedy (2022), "Robust design and evaluation of predictive algorithms under unobserved
confounding", arXiv 2212.09844. The nuisance models are cross-fitted, with a person's rows in one fold.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from auditloop.audits.feedback.inputs.log import DecisionLog, Side
from auditloop.audits.feedback.methods.log_summary import LogSummary, PooledPeriods, Segmenter
from auditloop.audits.feedback.methods.sensitivity_features import FeatureChoice, additive_features, choose_features
from auditloop.audits.feedback.methods.sensitivity_learner import BoostedLogit, Covariates
from auditloop.audits.feedback.methods.sensitivity_yardstick import Yardstick, strongest_feature
from auditloop.audits.feedback.methods.sufficient_statistics import LogCounts
from auditloop.core.errors import require_columns
from auditloop.data.engine.draws import DRAW
from auditloop.data.engine.partitions import Rows
from auditloop.models.fitting.design import Basis
from auditloop.models.fitting.encoding import Encoder

NoModel = Literal["no_side", "no_features", "few_labels"]
MAX_PROPENSITY = 0.97  # of being in the target. Above it, a row is outside the region of overlap
_MIN_EDGE = 0.8
MIN_CASES = 10  # in each fold's training rows: of the target, and of each outcome in the reference
N_FOLDS = 3
FITTED_ROWS = 60_000
_HELD_OUT_EVERY = 5
_EDGE_ODDS = MAX_PROPENSITY / (1 - MAX_PROPENSITY)


class BadProbability(NamedTuple):
    """By row. Both are the label where that is known, and they are 0 and 1 where nothing is."""

    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class RowRisks:
    """The arrays are by row. A row outside the periods that the model is of is in neither mask."""

    log: DecisionLog
    side: Side  # of the target
    reference: np.ndarray  # within the region of overlap
    target: np.ndarray  # likewise
    mu: np.ndarray
    odds: np.ndarray  # of being in the target: how many of its rows a reference row stands for

    def take(self, rows: np.ndarray) -> "RowRisks":
        arrays = [array[rows] for array in (self.reference, self.target, self.mu, self.odds)]
        return RowRisks(self.log.take(rows), self.side, *arrays)

    def tilt(self, confounding: float) -> float:
        return confounding if self.side == "declined" else 1 / confounding

    def tilted(self, tilt: float) -> np.ndarray:
        """The probability whose odds are `tilt` times those of mu."""
        return tilt * self.mu / (1 - self.mu + tilt * self.mu)

    def influence(self, tilt: float) -> np.ndarray:
        """Times a reference row's residual, bad - mu, this corrects the target's sum of `tilted` for error in mu."""
        derivative = tilt / (1 - self.mu + tilt * self.mu) ** 2
        return self.odds * derivative

    def bad_probability(self, confounding: float) -> BadProbability:
        """These are the model's own, with no sampling error."""
        least, greatest = sorted([1, self.tilt(confounding)])
        low = np.where(self.target, self.tilted(least), np.nan_to_num(self.log.bad, nan=0))
        high = np.where(self.target, self.tilted(greatest), np.nan_to_num(self.log.bad, nan=1))
        return BadProbability(low, high)


@dataclass(frozen=True)
class _Fold:
    outcome: BoostedLogit
    selection: BoostedLogit
    least: np.ndarray  # by column, among the reference's rows; NaN where they have no value
    greatest: np.ndarray

    @classmethod
    def fit(cls, x: Covariates, log: DecisionLog, is_target: np.ndarray, held_out: np.ndarray) -> "_Fold":
        weight = log.sampling.weight
        rows = np.flatnonzero(~is_target)
        reference = x.take(rows)
        return cls(
            outcome=BoostedLogit.fit(reference, log.bad[rows], weight[rows], held_out[rows]),
            selection=BoostedLogit.fit(x, is_target.astype(float), weight, held_out, _EDGE_ODDS),
            least=np.fmin.reduce(reference.matrix),
            greatest=np.fmax.reduce(reference.matrix),
        )

    def propensity(self, x: Covariates) -> np.ndarray:
        """It is 1 for a row with a number beyond all of the reference's, however few such rows there are."""
        is_beyond = (x.matrix < self.least) | (x.matrix > self.greatest)
        is_beyond[:, x.categorical] = False
        return np.where(is_beyond.any(axis=1), 1, self.selection.probability(x))


@dataclass(frozen=True)
class _Encoding:
    """The features, then each protected attribute's group, then the period."""

    encoder: Encoder
    basis: Basis

    @classmethod
    def fit(cls, columns: pd.DataFrame, n_features: int) -> "_Encoding":
        names = list(columns)
        encoder = Encoder.fit(columns, names[n_features:] + names[:n_features])
        return cls(encoder, Basis.fit(columns, additive_features(encoder), "feedback.features"))

    def covariates(self, columns: pd.DataFrame) -> Covariates:
        matrix = self.encoder.transform(columns)
        matrix[np.isinf(matrix)] = np.nan
        return Covariates(self.basis.design(columns).terms, self.basis.bent, matrix, self.encoder.categorical)


@dataclass(frozen=True)
class _Scope:
    segmenter: Segmenter
    periods: list[str]
    side: Side

    def period_codes(self, frame: pd.DataFrame) -> np.ndarray:
        """-1 outside the periods."""
        return self.segmenter.periods(frame).set_categories(self.periods).codes

    def sides(self, frame: pd.DataFrame, log: DecisionLog) -> tuple[np.ndarray, np.ndarray]:
        """The reference and the target."""
        is_counted = (self.period_codes(frame) >= 0) & (log.sampling.weight > 0)
        is_unlabelled = np.isnan(log.bad)
        labelled_side, other_side = log.accepted, log.declined
        if self.side == "accepted":
            labelled_side, other_side = other_side, labelled_side
        return is_counted & labelled_side & ~is_unlabelled, is_counted & other_side & is_unlabelled

    def sample(self, share: float, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame[frame[DRAW] < share]
        reference, target = self.sides(frame, self.segmenter.reader.read(frame))
        return frame[reference | target]

    def columns(self, frame: pd.DataFrame, features: list[str]) -> pd.DataFrame:
        """The group is among them, since a stricter standard makes a group's labelled cases a safer selection."""
        columns = [frame[name].array for name in features]
        for codes in self.segmenter.group_codes(frame).values():
            columns.append(pd.Categorical(codes))
        columns.append(self.period_codes(frame))
        return pd.DataFrame({str(position): column for position, column in enumerate(columns)})


@dataclass(frozen=True)
class OutcomeModel:
    """It is sent to the workers, so it holds no rows. Its frames are the partitions of `with_folds`."""

    scope: _Scope
    features: FeatureChoice
    yardstick: Yardstick | None
    encoding: _Encoding
    folds: list[_Fold]
    max_propensity: float

    @classmethod
    def fit(cls, rows: Rows, summary: LogSummary, pooled: PooledPeriods) -> "OutcomeModel | NoModel":
        """On a sample of the pooled periods, or why there is no model."""
        side = unlabelled_side(pooled.everyone.n)
        if side is None:
            return "no_side"
        scope = _Scope(summary.segmenter, pooled.periods, side)
        sample = rows.gather(partial(scope.sample, FITTED_ROWS / pooled.everyone.n.all))
        log = scope.segmenter.reader.read(sample)
        reference, target = scope.sides(sample, log)
        fold, held_out = _folds(sample)
        training = [np.flatnonzero(fold != number) for number in range(N_FOLDS)]
        for kind in (target, log.bad == 0, log.bad == 1):
            if min(kind[part].sum() for part in training) < MIN_CASES:
                return "few_labels"

        features = choose_features(sample, _candidates(rows, scope.segmenter), reference, target, log.bad)
        if not features.used:
            return "no_features"
        columns = scope.columns(sample, features.used)
        encoding = _Encoding.fit(columns, len(features.used))
        x = encoding.covariates(columns)
        folds = [_Fold.fit(x.take(part), log.take(part), target[part], held_out[part]) for part in training]
        yardstick = strongest_feature(sample, features.used, log, target, side == "declined")
        propensities = []
        for number, models in enumerate(folds):
            unseen = np.flatnonzero(target & (fold == number))
            if len(unseen):
                propensities.append(models.propensity(x.take(unseen)))
        return cls(scope, features, yardstick, encoding, folds, _edge_of_overlap(np.concatenate(propensities)))

    @property
    def side(self) -> Side:
        return self.scope.side

    def risks(self, frame: pd.DataFrame) -> RowRisks:
        log = self.scope.segmenter.reader.read(frame)
        reference, target = self.scope.sides(frame, log)
        fold, _ = _folds(frame)
        mu = np.zeros(len(frame))
        propensity = np.ones(len(frame))
        for number, models in enumerate(self.folds):
            rows = np.flatnonzero((reference | target) & (fold == number))
            if len(rows):
                x = self.encoding.covariates(self.scope.columns(frame.take(rows), self.features.used))
                mu[rows] = models.outcome.probability(x)
                propensity[rows] = models.propensity(x)
        overlaps = propensity <= self.max_propensity
        propensity[~overlaps] = 0
        odds = propensity / (1 - propensity)
        return RowRisks(log, self.side, reference & overlaps, target & overlaps, mu, odds)


def with_folds(rows: Rows, person: str | None, seed: int) -> Rows:
    """With a person's rows in one partition, and a draw that depends on neither the order of rows nor their files."""
    return rows.regrouped([name for name in rows.head if name != DRAW], person, seed)


def unlabelled_side(n: LogCounts) -> Side | None:
    """The side that lacks labels, if the other has most of its own. A few late labels of the accepted make no side."""
    of_declined = n.unlabelled_declined / max(n.declined, 1)
    of_accepted = n.unlabelled_accepted / max(n.accepted, 1)
    if of_accepted < min(of_declined, 0.5):
        return "declined"
    if of_declined < 0.5 < of_accepted:
        return "accepted"
    return None


def _edge_of_overlap(propensities: np.ndarray) -> float:
    """Of the target's rows. A model blurs a hard cutoff, so the rows seen to be beyond one get a margin of as many."""
    share_beyond = np.mean(propensities > MAX_PROPENSITY)
    edge = np.quantile(propensities, max(1 - 2 * share_beyond, 0))
    return float(np.clip(edge, _MIN_EDGE, MAX_PROPENSITY))


def _candidates(rows: Rows, segmenter: Segmenter) -> list[str]:
    config = segmenter.reader.config
    roles = segmenter.reader.roles
    columns = rows.head.columns.drop([DRAW, *config.role_columns])
    features = config.features or roles.default_features(columns, protected=False)
    require_columns(rows.head, features, "feedback.features")
    score = roles.role_columns().get("score")
    if score and score in columns:
        features = [score, *features]
    return [name for name in dict.fromkeys(features) if name != roles.person]


def _folds(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each row's fold, and whether it is held out to stop the boosting. The first digits choose the sample."""
    digits = (frame[DRAW].to_numpy() * 2**40).astype(np.int64)
    return digits % N_FOLDS, digits % _HELD_OUT_EVERY == 0
