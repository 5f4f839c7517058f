"""The points that each feature costs a refused person x, against a reference group of accepted people r.

With g the model's points, feature j costs the mean over r of

    [g(x with r_j) - g(x)] / 2  +  [g(r) - g(r with x_j)] / 2:

what the person would gain with the other's value, and what the other would lose with the person's. On a scorecard
g = sum_j h_j(x_j), both are mean h_j(r_j) - h_j(x_j). Where features interact at most in pairs, their mean is the
Shapley value. The second term finds two rules that each refuse the person alone, which the first cannot.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import expit

from auditloop.audits.recourse.inputs.partitions import BATCH_ROWS
from auditloop.audits.recourse.methods.burden.search_state import distinct_rows
from auditloop.audits.recourse.methods.reasons.reference import PointScale, ReferenceGroup, answers, on_scale
from auditloop.core.values import is_numeric
from auditloop.models.decider import Decider
from auditloop.models.fitting.threads import parallel_map
from auditloop.models.trees.compiled_trees import UNCHANGED, CannotCompileError, CompiledTreeModel, frame_of, nodes_of

# The rows that one term of one feature may take. Past that, its mean is over a systematic sample of the reference.
MIN_SWAPS = 10_000
SWAPS_PER_PERSON = 8
TREE_SWAPS_PER_PERSON = 16
N_PATHS = 8
N_PROBED = 100  # people, for a first test of whether points add up
ADDITIVE_TOLERANCE = 1e-4  # of the points' range; single precision stays within it
PROBABILITY_TOLERANCE = 2e-7
NOISE = 1e-6  # of a person's largest loss or gain
DECIMALS = 9  # points that differ by less are equal


class _CodedModel:
    """Gives the points of rows of codes. Values that the model is known to treat alike have one code."""

    def __init__(self, model: Decider, reference: ReferenceGroup, frame: pd.DataFrame, workers: int) -> None:
        self.model = model
        self.scale = reference.scale
        self.workers = workers
        self.swaps_per_person = SWAPS_PER_PERSON
        self.trees: CompiledTreeModel | None = None
        self.values = []
        columns = []
        for name in model.features:
            column = frame[name]
            codes, distinct = pd.factorize(column, sort=is_numeric(column), use_na_sentinel=False)
            self.values.append(pd.Series(distinct, dtype=column.dtype, name=name))
            columns.append(codes)
        self.codes = np.column_stack(columns).astype(np.int32)
        self._no_change = np.full((1, len(columns)), UNCHANGED, dtype=np.int32)

    def compile_trees(self) -> None:
        self.trees = CompiledTreeModel(self.model, nodes_of(self.model), self.values, self.codes)
        self.codes = self.trees.classes
        self.scale = "score"
        self.swaps_per_person = TREE_SWAPS_PER_PERSON

    def scores(self, codes: np.ndarray) -> np.ndarray:
        def of_batch(start: int) -> np.ndarray:
            return self._scores(codes[start : start + BATCH_ROWS])

        by_batch = parallel_map(of_batch, range(0, len(codes), BATCH_ROWS), self.workers)
        return np.concatenate(by_batch)

    def points(self, codes: np.ndarray) -> np.ndarray:
        return on_scale(self.model, self.scale, self.scores(codes))

    def swapped(self, codes: np.ndarray, column: int, new_codes: np.ndarray) -> np.ndarray:
        """By row and new code, the points of the row with that code in the column."""
        n_new = len(new_codes)
        n_swaps = len(codes) * n_new

        def of_batch(start: int) -> np.ndarray:
            swaps = np.arange(start, min(start + BATCH_ROWS, n_swaps))
            rows, positions = np.divmod(swaps, n_new)
            changed = codes[rows]
            changed[:, column] = new_codes[positions]
            return on_scale(self.model, self.scale, self._scores(changed))

        by_batch = parallel_map(of_batch, range(0, n_swaps, BATCH_ROWS), self.workers)
        return np.concatenate(by_batch).reshape(-1, n_new)

    def _scores(self, codes: np.ndarray) -> np.ndarray:
        rows = np.arange(len(codes))
        if self.trees is None:
            frame = frame_of(self.values, codes, rows, self._no_change)
            return answers(self.model, self.scale, frame)
        return self.trees.forest.sums(codes, rows, self._no_change[0])


def points_lost(
    refused: pd.DataFrame,
    reference: ReferenceGroup,
    model: Decider,
    has_trees: bool,
    workers: int,
) -> np.ndarray:
    """By refused row, and by feature in the model's order. Every row has a feature that costs it some."""
    frame = pd.concat([reference.frame, refused[model.features]], ignore_index=True)
    coded = _CodedModel(model, reference, frame, workers)
    if has_trees and reference.scale != "decision":
        with suppress(CannotCompileError):
            coded.compile_trees()
    n_reference = len(reference.frame)
    others = coded.codes[:n_reference]
    first, person_of_row = distinct_rows(coded.codes[n_reference:])
    people = coded.codes[n_reference + first]

    lost = None
    if reference.scale != "decision":
        additive_scale = _additive_scale(coded, people, others[0])
        if additive_scale:
            coded.scale = additive_scale
            lost = _closed_form(coded, people, others, reference.weight)
    if lost is None:
        lost = _by_swaps(coded, people, others, reference.weight)
    lost = _without_noise(lost)
    is_unexplained = ~(lost > 0).any(axis=1)
    if is_unexplained.any():
        along_paths = _along_paths(coded, people[is_unexplained], others, reference.weight)
        lost[is_unexplained] = _without_noise(along_paths)
    return lost[person_of_row]


def _additive_scale(coded: _CodedModel, people: np.ndarray, base: np.ndarray) -> PointScale | None:
    """The scale on which some people's points add up, if any. A model need not say that its score is a probability."""
    chosen = np.unique(np.linspace(0, len(people) - 1, N_PROBED).astype(int))
    sample = people[chosen]
    n_features = len(base)
    one_each = np.where(np.eye(n_features, dtype=bool), sample[:, None], base)
    rows = np.vstack([base, sample, one_each.reshape(-1, n_features)])
    score = coded.scores(rows)
    scales: list[PointScale] = ["score"]
    if coded.trees is None and score.min() >= 0 and score.max() <= 1:
        scales = ["log-odds", "score"]
    for scale in scales:
        of_base, actual, of_values = np.split(on_scale(coded.model, scale, score), [1, 1 + len(sample)])
        by_feature = of_values.reshape(sample.shape) - of_base
        if _adds_up(of_base + by_feature.sum(axis=1), actual, of_base[0], scale):
            return scale
    return None


def _adds_up(added_up: np.ndarray, actual: np.ndarray, of_base: float, scale: PointScale) -> bool:
    error = np.abs(added_up - actual)
    is_close = error <= ADDITIVE_TOLERANCE * np.abs(actual - of_base).max()
    if scale == "log-odds":
        # Far from the cutoff, a probability has too few digits for its logit.
        is_close |= np.abs(expit(added_up) - expit(actual)) <= PROBABILITY_TOLERANCE
    return bool(is_close.all())


def _closed_form(coded: _CodedModel, people: np.ndarray, others: np.ndarray, weight: np.ndarray) -> np.ndarray | None:
    """From one row for each value. None unless those points add up to everybody's own."""
    rows = np.vstack([others, people])
    actual = coded.points(rows)
    of_base = actual[0]
    by_feature = np.empty(rows.shape)
    for column in range(rows.shape[1]):
        distinct, position = np.unique(rows[:, column], return_inverse=True)
        of_values = coded.swapped(others[:1], column, distinct)[0]
        by_feature[:, column] = of_values[position] - of_base
    if not _adds_up(of_base + by_feature.sum(axis=1), actual, of_base, coded.scale):
        return None
    n_reference = len(others)
    reference_mean = weight @ by_feature[:n_reference]
    return reference_mean - by_feature[n_reference:]


def _without_noise(lost: np.ndarray) -> np.ndarray:
    largest = np.abs(lost).max(axis=1, keepdims=True)
    is_noise = np.abs(lost) < NOISE * largest
    return np.where(is_noise, 0, lost).round(DECIMALS)


def _by_swaps(
    coded: _CodedModel,
    people: np.ndarray,
    others: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    n_people, n_features = people.shape
    max_swaps = max(MIN_SWAPS, coded.swaps_per_person * n_people)
    own_points = coded.points(people)
    other_points = coded.points(others)
    lost = np.empty(people.shape)
    for column in range(n_features):
        their_codes, position = np.unique(others[:, column], return_inverse=True)
        chosen, share = systematic_sample(np.bincount(position, weight), max_swaps // n_people)
        with_theirs = coded.swapped(people, column, their_codes[chosen])
        own_gain = (with_theirs - own_points[:, None]) @ share

        own_codes, position = np.unique(people[:, column], return_inverse=True)
        chosen, share = systematic_sample(weight, max_swaps // len(own_codes))
        with_own = coded.swapped(others[chosen], column, own_codes)
        their_loss = share @ (other_points[chosen, None] - with_own)
        lost[:, column] = (own_gain + their_loss[position]) / 2
    return lost


def _along_paths(coded: _CodedModel, people: np.ndarray, others: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Where no one swap shows a loss: what each feature gains as the person becomes the other, one feature at a time.

    The gains add up to the distance between the two, so some are positive. Each path is taken in both orders.
    """
    n_features = people.shape[1]
    chosen, share = systematic_sample(weight, N_PATHS)
    targets = np.tile(others[chosen], (len(people), 1))
    lost = np.zeros(people.shape)
    forwards = range(n_features)
    orders: list[Sequence[int]] = [forwards, forwards[::-1]]
    for order in orders:
        codes = people.repeat(len(chosen), axis=0)
        before = coded.points(people).repeat(len(chosen))
        for column in order:
            codes[:, column] = targets[:, column]
            after = coded.points(codes)
            gain = (after - before).reshape(len(people), -1)
            lost[:, column] += gain @ share / len(orders)
            before = after
    return lost


def systematic_sample(weight: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions and their shares: all if there are at most `size`, else those at evenly spaced quantiles of weight."""
    if len(weight) <= size:
        return np.arange(len(weight)), weight
    quantiles = (np.arange(size) + 0.5) / size
    drawn = weight.cumsum().searchsorted(quantiles)
    chosen, n_draws = np.unique(drawn, return_counts=True)
    return chosen, n_draws / size
