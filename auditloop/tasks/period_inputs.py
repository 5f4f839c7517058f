"""What the ingest stage hands on."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.roles import Roles
from auditloop.core.score_baseline import ScoreBaseline
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.scan import is_large
from auditloop.data.ingest import Ingested
from auditloop.data.quality.reading import describe
from auditloop.store.manifest import PeriodChecksum


@dataclass
class PeriodInputs:
    """Everything that a period's audits read. Without [data] it is empty but for its fingerprint."""

    roles: Roles
    ingested: Ingested | None = None  # all history up to the period, if an audit needs that
    in_period: np.ndarray = field(default_factory=lambda: np.ones(0, dtype=bool))  # with its look-back
    baseline: pd.DataFrame | None = None
    score_baseline: ScoreBaseline | None = None
    side_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)  # the columns of ids and agents
    people: str | None = None  # a sketch of the period's, by which the monitor sees how many other periods share
    as_of: pd.Timestamp | None = None  # of the labels
    spellings: dict[str, list[str]] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    settled: dict[str, dict[str, Any]] = field(default_factory=dict)  # by audit, the settings read from the data
    fingerprint: str = ""
    checksum: PeriodChecksum | None = None
    model_failure: str | None = None  # for the model stage to raise, without waiting for it a second time

    @property
    def history(self) -> pd.DataFrame:
        """Held whole, whatever that takes."""
        if self.ingested is None:
            return pd.DataFrame()
        return self.ingested.frame

    @property
    def rows(self) -> Rows:
        """The same, as they are kept."""
        if self.ingested is None:
            return Rows.of(pd.DataFrame())
        return self.ingested.rows

    @cached_property
    def for_model(self) -> pd.DataFrame:
        """The period's rows or, where one process would not hold them whole, a sample of them."""
        rows = self.period_rows
        n_columns = rows.head.shape[1]
        if rows.is_in_memory or not is_large(len(self.rows), n_columns):
            return self.frame
        sample = rows.sample(rows.head, self.roles.person or None, 0)
        return sample.reset_index(drop=True)

    @cached_property
    def period_rows(self) -> Rows:
        if self.in_period.all():
            return self.rows
        return self.rows.where(self.in_period)

    @property
    def n_in_period(self) -> int:
        return int(self.in_period.sum())

    @cached_property
    def reading(self) -> list[dict[str, Any]]:
        """The rows of the table that says how these were understood."""
        if self.ingested is None:
            return []
        return describe(self.rows, self.roles, self.names)

    @cached_property
    def frame(self) -> pd.DataFrame:
        if self.in_period.all():
            return self.history
        return self.period_rows.whole()
