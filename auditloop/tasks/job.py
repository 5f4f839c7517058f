"""One period's audit, and what its stages hand to each other."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from auditloop.config import Config
from auditloop.core.errors import InputError, UnreachableError
from auditloop.core.locations import resolve, without_secrets
from auditloop.core.periods import ALL, Period
from auditloop.models.config import ModelSource
from auditloop.models.threads import one_thread_each
from auditloop.reports.manifest import FAILED, SKIPPED, SUCCEEDED


def store_of(config: Config, out: str | Path | None) -> str:
    return (
        resolve(config.out, config.folder)
        if out is None
        else resolve(without_secrets(str(out)).rstrip("/") or "/", Path.cwd())
    )


# Job and Stage are plain classes: Prefect walks and copies the dataclasses among a task's arguments.
class Job:
    def __init__(
        self,
        config: Config,
        period: Period | None,
        out: str,
        *,
        now: datetime | None = None,
        skip_if_current: bool = False,
    ) -> None:
        self.config, self.period, self.out, self.skip_if_current = config, period, out, skip_if_current
        self.now = now or datetime.now(UTC)
        self.label = ALL if period is None else str(period)
        self.done: dict[str, Stage] = {}  # the stages that ran before Prefect started

    @property
    def home(self) -> str:
        return f"{self.out}/{self.config.name}"

    @property
    def local_now(self) -> pd.Timestamp:
        return (
            pd.Timestamp(self.now)
            .tz_convert(self.config.data.timezone if self.config.data else "UTC")
            .tz_localize(None)
        )

    @property
    def ripe_at(self) -> pd.Timestamp | None:
        """When the last of the period's labels has settled."""
        end = self.period.end if self.period else None
        return end + self.config.data.maturity if self.config.data and isinstance(end, pd.Timestamp) else None

    @property
    def as_of(self) -> pd.Timestamp:
        """Labels are those known at this time. It stops moving once the period is ripe, so a rerun sees the same."""
        return min(self.local_now, self.ripe_at or self.local_now)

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
        begun = [each for each in model.live if self.config.period(each.since).ordinal <= self.period.ordinal]
        if not begun:
            raise InputError(f"model.live has no model for period {self.period}.")
        return max(begun, key=lambda each: self.config.period(each.since).ordinal)


def one_job(config: Config, period: str | int | None, out: str | None) -> Job:
    whole = period is None or str(period).lower() == ALL
    return Job(config, None if whole else config.period(str(period)), store_of(config, out))


class Stage:
    """How a stage ended. A failure is a value and not an exception, so that the stages beside it still publish."""

    def __init__(
        self,
        name: str,
        value: Any = None,
        error: Exception | None = None,
        seconds: float = 0.0,
        skipped: str | None = None,
    ) -> None:
        self.name, self.value, self.seconds = name, value, seconds
        self.status = SKIPPED if skipped else FAILED if error else SUCCEEDED
        self.kind = type(error) if isinstance(error, InputError | UnreachableError) else None
        self.message = skipped or (error and (str(error) if self.kind else f"{type(error).__name__}: {error}"))
        self.trace = "".join(traceback.format_exception(error)) if error and not self.kind else None

    @classmethod
    def attempt(cls, name: str, work: Callable[[], Any]) -> "Stage":
        start = time.perf_counter()
        try:
            with one_thread_each():
                return cls(name, work(), seconds=time.perf_counter() - start)
        except Exception as error:
            return cls(name, error=error, seconds=time.perf_counter() - start)

    @property
    def ok(self) -> bool:
        return self.status == SUCCEEDED

    def failed_with(self, kind: type[Exception]) -> bool:
        return self.kind is not None and issubclass(self.kind, kind)

    def require(self) -> Any:
        """The value, or the failure as an exception."""
        if not self.ok:
            raise (self.kind or RuntimeError)(self.trace or self.message)
        return self.value


@dataclass(frozen=True)
class Outcome:
    """What became of a job."""

    name: str
    period: str
    status: str  # succeeded, partial, up_to_date, empty or failed
    exit_code: int
    location: str | None
    errors: list[str]
    attention: list[dict[str, Any]]  # the findings that are not ok, worst first
