"""audit.toml. Each audit's table is its own; see audits/base.py."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, ValidationError, create_model, field_validator

from auditloop.audits import Audit, Needs, Project, registry
from auditloop.core.errors import InputError, suggest
from auditloop.core.findings import Limit
from auditloop.core.locations import without_secrets
from auditloop.core.periods import Period
from auditloop.core.privacy import MIN_CELL
from auditloop.core.roles import Roles
from auditloop.core.section import Section
from auditloop.data.config import TO_CHOOSE, DataConfig, known_zone
from auditloop.models.config import ModelConfig

AnySection = TypeVar("AnySection", bound=Section)
_FORM_OF_A_UNION = re.compile(
    r"bool|int|float|str|callable|[A-Z][a-z]+|constrained-\w+|.*\[.*\]"
)  # as pydantic names it


def _cron_shape(expression: str) -> str:
    """Prefect judges the rest, once it is needed: see flows/schedule.py."""
    if len(expression.split()) not in (5, 6) and not expression.startswith("@"):
        raise ValueError(f'{expression!r} is no cron expression. Write it like "0 6 1 * *".')
    return expression


class ReportConfig(Section):
    title: str | None = Field(None, min_length=1, max_length=200)
    """The heading of the report and the history; by default, from `name`."""
    names: dict[str, Annotated[str, Field(min_length=1, max_length=200)]] = {}
    """What readers call a column, or a value of one, as in `{ dti = "Debt to income", "sex = F" = "Women" }`."""
    currency: str | None = Field(None, min_length=1, max_length=12)
    """What money is in, such as `"USD"` or `"€"`."""
    min_cell: int = Field(MIN_CELL, ge=0)
    """Pages, exports and webhooks show no group of fewer people than this. 0 is for a filing that needs them."""


class ScheduleConfig(Section):
    cron: str | None = None
    """When `serve` or a deployment runs, in `data.timezone`. By default at 06:00 on the first day of each period."""
    timezone: str | None = None
    """Another zone for `cron`."""
    webhook_env: str | None = Field(None, pattern=r"^\w+$")
    """The environment variable that holds a URL to tell of crossed limits and failed runs."""

    _cron = field_validator("cron")(_cron_shape)
    _zone = field_validator("timezone")(known_zone)


class Settings(Section):
    """All of audit.toml but the audits' own tables."""

    name: str = Field("audit", pattern=r"^\w[\w. -]{0,99}$")
    """The audit's name, and its folder in the store."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The same inputs and seed give the same tables."""
    out: str = "results"
    """The result store: a folder or an fsspec URL."""
    baseline: str | int | None = None
    """A period on which bins and populations are frozen, so that trends are real, and from which drift is measured."""
    data: DataConfig | None = None
    model: ModelConfig | None = None
    report: ReportConfig = ReportConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    limits: dict[str, Limit] = {}
    """By check, as `"audit.check"`."""

    _no_secrets = field_validator("out")(without_secrets)

    @field_validator("limits", mode="before")
    @classmethod
    def _unquoted_keys(cls, given: Any) -> Any:
        """TOML reads an unquoted audit.check as a table in a table."""
        if not isinstance(given, dict):
            return given
        flat: dict[str, Any] = {}
        for key, value in given.items():
            if key in registry.names() and isinstance(value, dict):
                flat |= {f"{key}.{check}": limit for check, limit in value.items()}
            else:
                flat[key] = value
        return flat


@dataclass(frozen=True)
class Config:
    """A config that has been checked: its settings, and the audits that it turns on."""

    settings: Settings
    audits: dict[str, Audit]
    path: Path  # other paths are relative to its folder

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def data(self) -> DataConfig | None:
        return self.settings.data

    @property
    def model(self) -> ModelConfig | None:
        return self.settings.model

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def trainer(self) -> Audit | None:
        """The audit whose model the others get, where there is no [model]."""
        trainers = (audit for audit in self.audits.values() if audit.trains_model)
        return None if self.model else next(trainers, None)

    @cached_property
    def project(self) -> Project:
        model: Literal["user", "train", "audit"] | None = None
        if self.model:
            model = "train" if self.model.train else "user"
        elif self.trainer:
            model = "audit"
        others = {name: audit.config for name, audit in self.audits.items()}
        return Project(self.data or Roles(), model, others, self.settings.report.currency)

    @cached_property
    def needs(self) -> dict[str, Needs]:
        return {name: audit.needs(self.project) for name, audit in self.audits.items()}

    @cached_property
    def roles(self) -> Roles:
        """The roles of [data], with the columns that audits give a role kept from the features."""
        if self.data is None:
            return Roles()
        excluded = [*self.data.exclude, *self.data.time_from]
        for needs in self.needs.values():
            excluded += needs.not_features
            for names in needs.column_sets.values():
                excluded += names
        roles = self.data.model_copy(update={"exclude": excluded})
        if all(needs.review_band for needs in self.needs.values()):
            return roles.reading_reviews()
        return roles

    def period(self, text: str | int) -> Period:
        if self.data is None or self.data.time is None:
            raise InputError(f"{self.path.name}: auditing by period needs data.time.")
        return Period.parse(str(text), self.data.period)

    def as_json(self) -> dict[str, Any]:
        """Every key, with its default if it was not given."""
        tables = {name: _as_json(audit.config) for name, audit in self.audits.items()}
        return _as_json(self.settings) | tables


def _as_json(section: Section) -> dict[str, Any]:
    return section.model_dump(mode="json", exclude_none=True, fallback=_name_of)


def _name_of(given: Any) -> str:
    """What is recorded of a function in a config that was written in Python."""
    return f"<{getattr(given, '__qualname__', type(given).__name__)}>"


def schema() -> dict[str, Any]:
    """The JSON Schema of audit.toml, with a table for each installed audit."""
    tables: dict[str, Any] = {audit.name: (audit.Config | None, None) for audit in registry.installed()}
    whole = create_model("Config", __base__=Settings, **tables)
    described = whole.model_json_schema()
    for table in described["$defs"].values():
        table.pop("description", None)  # a class's docstring speaks of Python
    # Limits come last, after the audits whose checks they name.
    described["properties"]["limits"] = described["properties"].pop("limits")
    return described


def load_config(path: str | os.PathLike[str], *, has_frame: bool = False, has_model: bool = False) -> Config:
    path = Path(path).absolute()
    if path.is_dir():
        path = path / "audit.toml"
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path.name} is not valid TOML: {error}") from None
    if unmade := list(_unmade_choices(given)):
        raise InputError(f"{path.name}: replace {TO_CHOOSE} in {', '.join(unmade)}; the comments there say how.")
    return parse_config(given, path, has_frame=has_frame, has_model=has_model)


def parse_config(given: Mapping[str, Any], path: Path, *, has_frame: bool = False, has_model: bool = False) -> Config:
    """With `has_frame` or `has_model`, the caller brings that object, and it takes the place of what the keys name."""
    given = {key: value for key, value in given.items() if value is not None}
    known = [*Settings.model_fields, *registry.names()]
    for key in given:
        if key not in known:
            raise InputError(f"{path.name}: unknown key {key!r}. {suggest(str(key), known)}")
    audits = {}
    for kind in registry.in_order(list(given)):
        table = given.pop(kind.name)
        audit_config = validated(kind.Config, table, path.name, kind.name)
        audits[kind.name] = kind(audit_config)
    if has_frame:
        given.setdefault("data", {})
    if has_model:
        given.setdefault("model", {})
    settings = validated(Settings, given, path.name)
    config = Config(settings, audits, path)
    if has_frame and config.data:
        without_source = config.data.model_copy(update={"path": None, "sql": None})
        config = _changed(config, data=without_source)
    if has_model and config.model:
        config = _changed(config, model=config.model.without_source())
    try:
        _require_sources(config, has_frame, has_model)
        _require_fit(config)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    return config


def _changed(config: Config, **tables: Section) -> Config:
    return replace(config, settings=config.settings.model_copy(update=tables))


def _require_sources(config: Config, has_frame: bool, has_model: bool) -> None:
    if config.data and not has_frame:
        sources = [config.data.path, config.data.sql]
        if sources.count(None) != 1:
            raise InputError("data: give exactly one of path and sql")
    if config.model and not has_model and config.model.n_sources != 1:
        raise InputError("model: give exactly one of python, file, train and live")


def _require_fit(config: Config) -> None:
    if not config.audits:
        tables = ", ".join(f"[{name}]" for name in registry.names())
        raise InputError(f"no audit is on. Add at least one of {tables}.")
    timed = config.data is not None and config.data.time is not None
    for name, needs in config.needs.items():
        if needs.data and config.data is None:
            raise InputError(f"[data] is missing, and [{name}] needs it.")
        if needs.model and config.project.model is None:
            raise InputError(f"[{name}] needs a model: add [model], or an audit that trains one and stores it.")
        if needs.history and not timed:
            raise InputError(f"[{name}] works period by period, so it needs data.time.")
    if config.model and config.data is None:
        raise InputError("[data] is missing, and [model] needs it.")
    if config.data and config.data.count:
        _require_no_need_of_single_rows(config)
    if config.data and config.data.suppressed_below:
        _require_allowance_for_suppression(config)
    has_baseline = config.settings.baseline is not None
    has_live_models = config.model and config.model.live
    if config.data and not timed and (has_baseline or has_live_models):
        raise InputError("baseline and model.live need data.time.")
    registry.require_known_limits(config.settings.limits)
    for key in config.settings.limits:
        name, _, _ = key.partition(".")
        if name not in config.audits:
            raise InputError(f"limits: {key!r} could never be checked, since [{name}] is off.")


def _require_allowance_for_suppression(config: Config) -> None:
    unfit = [f"[{name}]" for name, needs in config.needs.items() if needs.data and not needs.suppressed_counts]
    if config.model:
        unfit.append("[model]")
    if unfit:
        raise InputError(
            f"{unfit[0]} cannot allow for data.suppressed_below: with the small counts left out, the rates of small "
            "groups and agents look extreme. Only the test of gaming.levels allows for it. Get the full counts."
        )


def _require_no_need_of_single_rows(config: Config) -> None:
    purposes = {f"[{name}]": needs.single_rows for name, needs in config.needs.items()}
    if config.model and config.model.train:
        purposes["model.train"] = "to hold some out of the training"
    for key, purpose in purposes.items():
        if purpose:
            raise InputError(
                f"{key} needs single rows, {purpose}, and with data.count a row stands for many cases. "
                "Leave it out, or give a table with one row a case."
            )


def validated(kind: type[AnySection], given: Any, source: str, table: str = "") -> AnySection:
    """`given` as a `kind`, or an error that names the `source` and the key, within `table` if there is one."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{source}: {_describe(error, table)}") from None


def _unmade_choices(given: Any, key: str = "") -> Iterator[str]:
    if isinstance(given, dict):
        for name, value in given.items():
            yield from _unmade_choices(value, f"{key}.{name}".lstrip("."))
    elif given in (TO_CHOOSE, [TO_CHOOSE]):
        yield key


def _describe(error: ValidationError, table: str) -> str:
    """The first fault. Of a value that could take several forms, the fault that got furthest into one."""
    prefix = (table,) if table else ()
    faults: dict[tuple, Any] = {}
    for fault in error.errors():
        faults.setdefault(prefix + fault["loc"], fault)
    first_key = next(iter(faults))[:2]
    of_that_key = [place for place in faults if place[:2] == first_key]
    deepest = max(of_that_key, key=len)

    parts = [str(part) for part in deepest]
    parts[2:] = [part for part in parts[2:] if not _FORM_OF_A_UNION.fullmatch(part)]
    fault = faults[deepest]
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        message = "this key is required"
    if not parts:
        return message
    return f"{'.'.join(parts)}: {message}"
