"""The rows of a search, split three ways: training (to fit), validation (to choose) and test (to report)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.alternatives.methods.paired_comparison import EvaluationSample, ScoredDecisions
from auditloop.models.fitting.encoding import Encoder
from auditloop.models.monotonicity import Monotonicity
from auditloop.stats.sampling import Sampling


@dataclass(frozen=True)
class ModelInterface:
    """What every candidate takes over from the champion."""

    encoder: Encoder
    categorical: list[int]  # columns of the matrix
    monotone: list[int]  # by column: 1 if the risk may only rise with it, -1 if it may only fall, and otherwise 0
    blanked: dict[str, list[Any]]  # by feature, the cells that become missing before the champion gets them
    filled: dict[str, Any]  # and what a missing cell becomes


@dataclass(frozen=True)
class SearchData:
    """Arrays are over the rows of all three splits. `train`, `validation` and `test` are positions among those."""

    interface: ModelInterface
    monotonicity: Monotonicity  # the champion's
    matrix: np.ndarray
    position: np.ndarray  # in the audited frame, for the held-out rows
    label: np.ndarray  # 1 if favourable, 0 if not, and NaN where there is no true one
    sampling: Sampling
    attributes: list[str]  # the lowest of whose impact ratios is to rise
    unsearched: list[str]  # those that were asked for, but have under two groups to compare
    groups: dict[str, pd.Categorical]  # by protected column, only the groups that are compared
    leaves_out_groups: bool  # whether a searched attribute has a group that is too small to compare
    champion: ScoredDecisions
    champion_has_score: bool
    champion_may_have_seen: bool
    labels_are_selective: bool
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @property
    def features(self) -> list[str]:
        return self.interface.encoder.features

    @property
    def held_out(self) -> np.ndarray:
        return np.concatenate([self.validation, self.test])

    @property
    def approval_rate(self) -> float:
        """The champion's, on the held-out rows."""
        rows = self.held_out
        weight = self.sampling.weight[rows]
        return float(np.average(self.champion.approved[rows], weights=weight))

    def group_codes(self, attribute: str, rows: np.ndarray) -> np.ndarray:
        """-1 for a row whose group is not compared."""
        return self.groups[attribute].codes[rows].astype(int)

    def evaluation_sample(self, rows: np.ndarray) -> EvaluationSample:
        return EvaluationSample(
            label=self.label[rows],
            attributes=self.attributes,
            groups={attribute: self.group_codes(attribute, rows) for attribute in self.groups},
            sampling=self.sampling.take(rows),
            champion=self.champion.take(rows),
        )
