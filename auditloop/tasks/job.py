"""One period's audit, before it is run."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

from auditloop.config import Config
from auditloop.core.errors import InputError
from auditloop.core.locations import resolve, without_secrets
from auditloop.core.periods import ALL, Period
from auditloop.data.engine.on_dask import OnDask
from auditloop.data.engine.scan import SharedScans
from auditloop.models.config import ModelSource
from auditloop.tasks.outcome import StageResult

Location = str | os.PathLike[str]


def store_of(config: Config, out: Location | None) -> str:
    if out is None:
        return resolve(config.settings.out, config.folder)
    location = without_secrets(os.fspath(out))
    location = location.rstrip("/") or "/"
    return resolve(location, Path.cwd())


class Job:
    """Not a dataclass, since Prefect walks and copies those among a task's arguments."""

    def __init__(
        self,
        config: Config,
        period: Period | None,
        out: str,
        *,
        now: datetime | None = None,
        skip_if_current: bool = False,
    ) -> None:
        self.config = config
        self.period = period
        self.out = out
        self.skip_if_current = skip_if_current
        self.now = now or datetime.now(UTC)
        self.id = uuid4()
        self.frame: pd.DataFrame | None = None  # given in Python, in place of the config's source
        self.model: Any = None  # likewise
        self.spellings: Mapping[str, list[str]] = {}  # of the groups and agents that other periods have named
        self.shared: SharedScans | None = None  # with the other periods of a backfill
        self.extract: dict[str, Any] = {}  # what is known of the source as a whole, which they share too
        self.first_period = period  # of them
        self.cluster: OnDask | None = None  # whose workers read and reduce the partitions
        self.is_on_workers = False  # whether its stages are sent to other processes, and its rows with them
        self.is_scheduled = False  # whether its rows are looked for again, if it has none yet
        self.withdraw_if_empty = False  # whether the user vouches that a period with no rows was taken back
        self.checked: dict[str, StageResult] = {}  # the stages that the checks before the start have already done

    @property
    def label(self) -> str:
        return ALL if self.period is None else str(self.period)

    @property
    def home(self) -> str:
        return f"{self.out}/{self.config.name}"

    @property
    def local_now(self) -> pd.Timestamp:
        data = self.config.data
        zone = data.timezone if data else "UTC"
        now = pd.Timestamp(self.now).tz_convert(zone)
        return now.tz_localize(None)

    @property
    def labels_mature_at(self) -> pd.Timestamp | None:
        """When the last of the period's labels is mature."""
        end = self.period.end if self.period else None
        if self.config.data is None or not isinstance(end, pd.Timestamp):
            return None
        return end + self.config.data.maturity

    @property
    def model_source(self) -> ModelSource | None:
        """The user's own model that was live in the period."""
        model = self.config.model
        if model is None or model.train:
            return None
        if not model.live:
            return model
        if self.period is None:
            raise InputError("model.live names several models, so say which period to audit: --period, or backfill.")
        begun: dict[int, ModelSource] = {}
        for candidate in model.live:
            since = self.config.period(candidate.since).ordinal
            if since <= self.period.ordinal:
                begun.setdefault(since, candidate)
        if not begun:
            raise InputError(f"model.live has no model for period {self.period}.")
        live = begun[max(begun)]
        inherited = {}
        for key in {"interpreter", "timeout"} - live.model_fields_set:
            inherited[key] = getattr(model, key)
        return live.model_copy(update=inherited)


def share_reading(jobs: Sequence[Job]) -> None:
    """A source that cannot be read by period is then read once for them all."""
    shared = SharedScans() if len(jobs) > 1 else None
    for job in jobs:
        job.shared = shared
        job.extract = jobs[0].extract
        job.first_period = jobs[0].period


def one_job(config: Config, period: str | int | None, out: Location | None) -> Job:
    store = store_of(config, out)
    if period is None or str(period).lower() == ALL:
        return Job(config, None, store)
    return Job(config, config.period(period), store)
