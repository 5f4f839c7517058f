"""audit.toml."""

import re
import tomllib
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

from cronsim import CronSim, CronSimError
from pydantic import Field, PrivateAttr, ValidationError, field_validator, model_validator

from auditloop.audits.fairness import config as fairness_config
from auditloop.audits.feedback import config as feedback_config
from auditloop.audits.gaming import config as gaming_config
from auditloop.audits.recourse import config as recourse_config
from auditloop.audits.strategic import config as strategic_config
from auditloop.core.errors import InputError, suggest
from auditloop.core.findings import Limit
from auditloop.core.locations import without_secrets
from auditloop.core.periods import Period
from auditloop.core.roles import Roles
from auditloop.core.section import Section
from auditloop.data.config import TO_CHOOSE, DataConfig, known_zone
from auditloop.models.config import ModelConfig

Table = TypeVar("Table", bound=Section)
LIMITS = {
    "fairness": fairness_config.LIMITS,
    "feedback": feedback_config.built_in_limits(),
    "recourse": recourse_config.LIMITS,
    "gaming": gaming_config.LIMITS,
    "strategic": strategic_config.LIMITS,
}


def known_cron(expression: str) -> str:
    try:
        CronSim(expression, datetime.min)
    except CronSimError as error:
        raise ValueError(f'{expression!r} is no cron expression ({error}). Write it like "0 6 1 * *".') from None
    return expression


class ReportConfig(Section):
    min_cell: int = Field(0, ge=0)
    """In the HTML, hide the figures of any group, subgroup or agent with fewer people than this."""


class ScheduleConfig(Section):
    cron: str | None = None
    """When `serve` runs, in `data.timezone`. By default at 06:00 on the first day of each period."""
    timezone: str | None = None
    """Another zone for `cron`."""
    webhook_env: str | None = Field(None, pattern=r"^\w+$")
    """The environment variable that holds a URL to tell of crossed limits and failed runs."""

    _cron = field_validator("cron")(known_cron)
    _zone = field_validator("timezone")(known_zone)


class Config(Section):
    name: str = Field("audit", pattern=r"^\w[\w. -]{0,99}$")
    """The audit's name, and its folder in the store."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The same inputs and seed give the same tables."""
    out: str = "results"
    """The result store: a folder or an fsspec URL."""
    baseline: str | int | None = None
    """A period on which recourse's bins and gaming's population are frozen, so that trends are real."""
    data: DataConfig | None = None
    model: ModelConfig | None = None
    fairness: fairness_config.FairnessConfig | None = None
    feedback: feedback_config.FeedbackConfig | None = None
    recourse: recourse_config.RecourseConfig | None = None
    gaming: gaming_config.GamingConfig | None = None
    strategic: strategic_config.StrategicConfig | None = None
    report: ReportConfig = ReportConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    limits: dict[str, Limit] = {}
    """By check, such as `"fairness.impact_ratio"`."""
    _path: Path = PrivateAttr(Path("audit.toml"))

    _no_secrets = field_validator("out")(without_secrets)

    @field_validator("limits", mode="before")
    @classmethod
    def _unquoted_keys(cls, given: Any) -> Any:
        """TOML reads an unquoted fairness.impact_ratio as a table in a table."""
        if not isinstance(given, dict):
            return given
        nested = {key: value for key, value in given.items() if key in LIMITS and isinstance(value, dict)}
        flat = {f"{audit}.{check}": limit for audit, checks in nested.items() for check, limit in checks.items()}
        return flat | {key: value for key, value in given.items() if key not in nested}

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not self.audits:
            raise ValueError(f"no audit is on. Add at least one of {', '.join(f'[{name}]' for name in LIMITS)}.")
        if self.data is None and (
            self.audits != ["strategic"] or self.model or (self.strategic and self.strategic.on_data)
        ):
            raise ValueError("[data] is missing. Only [strategic] without groups runs without it.")
        if self.recourse and not self.has_model:
            raise ValueError("[recourse] needs a model: add [model], or a [feedback] replay.")
        if self.feedback and self.feedback.recourse and not self.recourse:
            raise ValueError("feedback.recourse needs a [recourse] table.")
        if (
            self.data
            and not self.data.time
            and (self.feedback or self.baseline is not None or (self.model and self.model.live))
        ):
            raise ValueError("[feedback], baseline and model.live need data.time.")
        built_in = {f"{audit}.{check}": limit for audit, checks in LIMITS.items() for check, limit in checks.items()}
        for key, limit in self.limits.items():
            if key not in built_in:
                raise ValueError(f"limits: unknown check {key!r}. {suggest(key, built_in)}")
            if key.partition(".")[0] not in self.audits:
                raise ValueError(f"limits: {key!r} could never be checked, since [{key.partition('.')[0]}] is off.")
            if (limit.min is None) != (built_in[key].min is None):
                raise ValueError(f"limits: {key!r} takes a {'max' if built_in[key].min is None else 'min'}.")
        return self

    @property
    def path(self) -> Path:
        return self._path

    @property
    def folder(self) -> Path:
        return self._path.parent

    @property
    def audits(self) -> list[str]:
        return [name for name in LIMITS if getattr(self, name) is not None]

    @property
    def model_from_feedback(self) -> bool:
        return self.model is None and self.feedback is not None and self.feedback.mode == "replay"

    @property
    def has_model(self) -> bool:
        return self.model is not None or self.model_from_feedback

    @property
    def roles(self) -> Roles:
        """The roles of [data], with the columns that the audits' own tables give a role kept from the features."""
        if self.data is None:
            return Roles()
        taken = [name for section in (self.feedback, self.gaming) if section for name in section.role_columns]
        return self.data.model_copy(update={"exclude": [*self.data.exclude, *self.data.time_from, *taken]})

    def period(self, text: str | int) -> Period:
        if self.data is None or self.data.time is None:
            raise InputError(f"{self.path.name}: auditing by period needs data.time.")
        return Period.parse(str(text), self.data.period)


def load_config(path: str | Path) -> Config:
    path = Path(path).absolute()
    path = path / "audit.toml" if path.is_dir() else path
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path.name} is not valid TOML: {error}") from None
    if unmade := list(_unmade_choices(given)):
        raise InputError(f"{path.name}: replace {TO_CHOOSE} in {', '.join(unmade)}; the comments there say how.")
    config = validated(Config, given, path.name)
    config._path = path
    return config


def validated(kind: type[Table], given: dict[str, Any], source: str) -> Table:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{source}: {_describe(error)}") from None


def _unmade_choices(given: Any, key: str = "") -> Any:
    if isinstance(given, dict):
        for name, value in given.items():
            yield from _unmade_choices(value, f"{key}.{name}".lstrip("."))
    elif given in (TO_CHOOSE, [TO_CHOOSE]):
        yield key


def _describe(error: ValidationError) -> str:
    """The first fault. Of a value that could take several forms, the fault that got furthest into one."""
    faults = error.errors()
    fault = max((each for each in faults if each["loc"][:2] == faults[0]["loc"][:2]), key=lambda each: len(each["loc"]))
    forms = r"bool|int|float|str|callable|[A-Z][a-z]+|constrained-\w+|.*\[.*\]"
    key = ".".join(
        str(part) for place, part in enumerate(fault["loc"]) if place < 2 or not re.fullmatch(forms, str(part))
    )
    message = "this key is required" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
