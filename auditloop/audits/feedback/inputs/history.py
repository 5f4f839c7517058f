"""The log as arrays, in order of period."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditloop.audits.feedback.config import FeedbackConfig
from auditloop.core.errors import InputError, require_columns
from auditloop.core.periods import ALL
from auditloop.core.roles import Roles
from auditloop.models.fitting.encoding import Encoder
from auditloop.stats.sampling import Sampling

GOOD = 0
BAD = 1


class LogSegment(NamedTuple):
    """Everyone, or one group of a protected attribute."""

    attribute: str | None = None  # None for everyone
    group: str | None = None  # None for everyone, and for the rows whose group is not known


EVERYONE = LogSegment()


def periods_in(frame: pd.DataFrame, config: FeedbackConfig, roles: Roles) -> pd.Categorical:
    """Each row's period. In observed mode, a log with no time column is one period."""
    if roles.time is None and config.mode != "replay":
        codes = np.zeros(len(frame), dtype=int)
        return pd.Categorical.from_codes(codes, [ALL])
    return roles.periods(frame)


def require_a_period(periods: Collection[str]) -> None:
    if not periods:
        raise InputError("The feedback audit has no row with a time.")


def group_masks(attribute: str, names: pd.Index, codes: np.ndarray) -> Iterator[tuple[LogSegment, np.ndarray]]:
    """Each group that occurs among `codes`, with a mask over them."""
    for code in np.unique(codes):
        group = names[code] if code >= 0 else None
        yield LogSegment(attribute, group), codes == code


@dataclass
class CaseHistory:
    frame: pd.DataFrame
    features: list[str]
    periods: list[str]
    starts: np.ndarray  # the first row of each period, and the end
    bad: np.ndarray  # each row's class: GOOD, BAD, or NaN where it has no label
    groups: dict[str, pd.Categorical]
    sampling: Sampling

    @classmethod
    def of(cls, frame: pd.DataFrame, config: FeedbackConfig, roles: Roles) -> "CaseHistory":
        """Rows with no time are left out."""
        periods = periods_in(frame, config, roles)
        n_without_time = (periods.codes < 0).sum()
        order = np.argsort(periods.codes, kind="stable")
        order = order[n_without_time:]
        frame = frame.take(order).reset_index(drop=True)
        boundaries = np.arange(len(periods.categories) + 1)
        return cls(
            frame=frame,
            features=_features(frame, config, roles),
            periods=list(periods.categories),
            starts=np.searchsorted(periods.codes[order], boundaries),
            groups={attribute: roles.groups(frame, attribute) for attribute in roles.protected},
            bad=1 - roles.is_favourable(frame, "label"),
            sampling=roles.sampling(frame),
        )

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder.fit(self.frame, self.features)

    @cached_property
    def matrix(self) -> np.ndarray:
        return self.encoder.transform(self.frame)

    @cached_property
    def training_weight(self) -> np.ndarray:
        """Scaled to a mean of 1, which the learner's settings expect."""
        weight = self.sampling.weight
        return weight / (weight.mean() or 1)

    @property
    def last_period(self) -> int:
        return len(self.periods) - 1

    def encoder_before(self, period: int) -> Encoder:
        """The same codes, without the categories that first appear in `period` or later."""
        past = self.matrix[: self.starts[period]]
        categories = {}
        for name, levels in self.encoder.categories.items():
            column = self.features.index(name)
            highest_code = np.nanmax(past[:, column], initial=-1)
            categories[name] = levels[: int(highest_code) + 1]
        return Encoder(self.features, categories)

    def rows(self, first: int, last: int | None = None) -> np.ndarray:
        """The rows of one period, or of those from `first` to `last`."""
        if last is None:
            last = first
        return np.arange(self.starts[first], self.starts[last + 1])

    def segments(self, rows: np.ndarray) -> Iterator[tuple[LogSegment, np.ndarray]]:
        """Everyone, then each group that has any of `rows`, with a mask over them."""
        yield EVERYONE, np.ones(len(rows), dtype=bool)
        for attribute, groups in self.groups.items():
            yield from group_masks(attribute, groups.categories, groups.codes[rows])


def _features(frame: pd.DataFrame, config: FeedbackConfig, roles: Roles) -> list[str]:
    require_columns(frame, config.role_columns, "[feedback]")
    features = config.features
    if not features:
        candidates = frame.columns.drop(config.role_columns)
        features = roles.default_features(candidates, protected=False)
    require_columns(frame, features, "feedback.features")
    return features
