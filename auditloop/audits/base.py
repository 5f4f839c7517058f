"""What an audit says of itself, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd

from auditloop.audits.interval_watches import interval_watches
from auditloop.core.definition import Definition, RunSettings
from auditloop.core.findings import Limit, Limits
from auditloop.core.privacy import Privacy
from auditloop.core.result import AuditResult, Table
from auditloop.core.roles import Roles
from auditloop.core.score_baseline import ScoreBaseline
from auditloop.core.section import Section
from auditloop.core.watch import Watch
from auditloop.core.wording.templates import Templates
from auditloop.data.engine.origins import Origins
from auditloop.data.engine.partitions import Rows
from auditloop.models.config import TrainerSource
from auditloop.models.decider import Decider
from auditloop.models.training_function import Trainer

if TYPE_CHECKING:
    from auditloop.reports.kit import Headline, Source

Row = dict[str, Any]


@dataclass(frozen=True)
class Check:
    """A figure that the user can set a limit on, as `[limits] "audit.check"`.

    Args:
        title: What the pages call it.
        limit: The built-in limit.
        next_step: What to do when it is crossed, unless a headline of the audit says.
    """

    title: str
    limit: Limit
    next_step: str = ""


@dataclass(frozen=True)
class Project:
    """What an audit may know of the rest of the config.

    Args:
        roles: The parts that the columns play.
        model: Where the audited model comes from: the `user`, `[model] train`, an `audit` that trains one, or None.
        others: The config of every audit that is on, by name.
        currency: What money is in, if the config says.
    """

    roles: Roles
    model: Literal["user", "train", "audit"] | None
    others: Mapping[str, Section]
    currency: str | None = None


@dataclass(frozen=True)
class SideTable:
    """A further file that an audit's config names. `key` is the column that it must have."""

    path: str
    key: str
    names: Sequence[str] = ()  # further columns that stay text
    numbers: Sequence[str] = ()
    is_sheet: bool = False  # whether it is one of the audit's `sheets` come back, and so not written as the data is


@dataclass(frozen=True)
class Needs:
    """What an audit needs, given its config. The defaults are one period's rows and no model.

    Args:
        columns: The columns that it reads besides those with a role, under the config key that names them.
        data: Whether it needs rows at all.
        groups: Whether it compares protected groups, so that there must be two.
        history: Whether it gets all rows up to the period, and not the period's alone. That needs `data.time`.
        baseline: Whether it gets the rows of the `baseline` period.
        model: Whether it gets the audited model.
        model_if_any: Whether it gets the model if there is one that works, and runs all the same if there is not.
        numbers: Columns that are of no use to it but as numbers.
        weights: Whether it uses `data.weight`. If not, a finding says so.
        every_column: Whether it works on whatever columns the data has.
        not_features: Columns that it gives a role, and that are therefore never default features.
        names: Columns of names or ids, which stay text.
        compared: Those of `names` that it reports by, which have one spelling in every period.
        column_sets: Under the config key that names them, columns and patterns such as `dx_*` that hold one kind of
            name between them. They stay text, are no default features, and have one spelling in every period.
        filled: Columns that the gate holds to not being empty.
        chances: Columns that the gate holds to numbers from 0 to 1.
        spellings: By column, the spellings that its config uses.
        side_tables: Further files, under the config key that names them.
        origins: Whether it gets each row's file and line.
        partitions: Whether it works on `Inputs.rows` alone, so that a large table need never be held whole.
        payments: The column of money in which a negative line reverses another. The gate lets the two share an id.
        single_rows: Why it needs one row a case, if it does, as in `"to follow each case"`. It is then refused with
            `data.count`. Otherwise it gets each row as many times as its count says.
        suppressed_counts: Whether it allows for `data.suppressed_below`, with which it is refused otherwise. It then
            gets the rows unrepeated, and `Inputs.origins.suppressed` names their column of counts.
        trainer: The user's training function, which the key `trainer` of its config names.
        review_band: Whether it takes a decision such as `review` as a third outcome, so that the gate need not ask.
        model_amount: The favourable end of the model's answer, if it audits that as an amount. Unless a threshold
            is set, the model then has no decisions to give any other audit.
        score_baseline: Whether it gets the scores, or the model's features, of the period that drift is measured from.

    Example:
        >>> Needs(columns={"delay.days": ["days_to_answer"]}, groups=True).model
        False
    """

    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    data: bool = True
    groups: bool = False
    history: bool = False
    baseline: bool = False
    model: bool = False
    weights: bool = False
    every_column: bool = False
    not_features: Sequence[str] = ()
    names: Sequence[str] = ()
    compared: Sequence[str] = ()
    filled: Sequence[str] = ()
    chances: Sequence[str] = ()
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    side_tables: Mapping[str, SideTable] = field(default_factory=dict)
    model_if_any: bool = False
    numbers: Sequence[str] = ()
    origins: bool = False
    partitions: bool = False
    payments: str | None = None
    single_rows: str | None = None
    suppressed_counts: bool = False
    column_sets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    trainer: TrainerSource | Callable[..., Any] | None = None
    review_band: bool = False
    model_amount: Literal["low", "high"] | None = None
    score_baseline: bool = False


@dataclass(frozen=True)
class Inputs:
    """What `Audit.check` and `Audit.run` are given.

    Args:
        frame: The rows, which have passed the gate: the history if that is needed, else the model's if that is,
            else the period's. Other audits share them, so never change them. With `Needs.partitions`, use `rows`.
        roles: The parts that their columns play.
        project: The rest of the config.
        limits: The user's limits, by `audit.check`.
        seed: The same seed must give the same tables.
        model: The audited model, if needed. Under `check` it is None if another audit has yet to train it.
        baseline: The baseline period's rows, if needed and configured.
        side_tables: The rows of each side table, under its config key.
        model_rows: The rows that the model is audited on.
        training_rows: The period's other rows, if the model was trained on them here.
        origins: The file and line of each of the period's rows, if needed.
        partitioned: The same rows as `frame`, where that is left empty because they are too many.
        periods: The run's period, after those of its look-back. None in a run of all rows.
        trainer: The user's training function, if needed, ready to be called.
        model_origins: The file and line of each of `model_rows`, where those are held whole.
        score_baseline: That period's name and rows, or why there are none, if needed. None in a run of all rows.
    """

    frame: pd.DataFrame
    roles: Roles
    project: Project
    limits: Limits
    seed: int
    model: Decider | None = None
    baseline: pd.DataFrame | None = None
    side_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    model_rows: pd.DataFrame | None = None
    training_rows: pd.DataFrame | None = None
    origins: Origins | None = None
    partitioned: Rows | None = None
    periods: Sequence[str] | None = None
    trainer: Trainer | None = None
    model_origins: Origins | None = None
    score_baseline: ScoreBaseline | None = None

    @property
    def rows(self) -> Rows:
        """The rows, in one partition or many."""
        return self.partitioned or Rows.of(self.frame)


@dataclass(frozen=True)
class TrainedModel:
    """A model that an audit trained, for the others to audit where the config has no [model]."""

    text: str  # as stored under models/
    rows: np.ndarray  # a mask over the history: those to audit it on
    description: str


@dataclass(frozen=True)
class HoldoutRequest:
    """The options of `auditloop holdout`. At most one of the first three is given."""

    width: float | None
    rows: int | None
    budget: float | None
    cost: float | str | None  # of one fraud, or the column that holds it


@dataclass(frozen=True)
class Advice:
    summary: Row  # for --json
    lines: list[str]


class Audit(ABC):
    """One kind of audit. A subclass is named in the entry-point group `auditloop.audits`.

    The config, its schema, `check`, the DAG, the store and the report all go by what the class says.
    docs/contributing.md has a whole example.

    Attributes:
        name: Its table in audit.toml, and the name of its entry point.
        title: The heading of its section.
        Config: The keys of that table.
        tables: What it stores besides findings. Each name starts with the audit's.
        privacy: By name, whom the rows of a table are about, where the defaults of `Privacy` do not say it.
        checks: The figures that limits can be set on.
        position: Audits are listed by this, then by name.
        sheets: By file name, those of its tables that are also stored as CSV, for a person to work in.
        totals: For each finding that only adds up the money of others, and so has no breach, its check and theirs.
        terms: What its terms mean. A page explains each where it first appears.
        plans_holdouts: Whether its `plan_holdout` answers `auditloop holdout`.
        templates: The wording of each kind of its findings, which pages render in the reader's names.
        section_file: The Jinja template of its section, relative to the class's file.
        config: The user's settings, an instance of `Config`.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    Config: ClassVar[type[Section]] = Section
    tables: ClassVar[Sequence[Table]] = ()
    privacy: ClassVar[Mapping[str, Privacy]] = {}
    checks: ClassVar[Mapping[str, Check]] = {}
    position: ClassVar[int] = 100
    sheets: ClassVar[Mapping[str, Table]] = {}
    totals: ClassVar[Mapping[str, str]] = {}
    terms: ClassVar[Mapping[str, str]] = {}
    plans_holdouts: ClassVar[bool] = False
    templates: ClassVar[Templates] = Templates("")
    section_file: ClassVar[str] = "section.html"

    def __init__(self, config: Any) -> None:
        self.config = config

    @classmethod
    def built_in_limits(cls) -> dict[str, Limit]:
        """By check, as `Findings` takes them."""
        return {name: check.limit for name, check in cls.checks.items()}

    def needs(self, project: Project) -> Needs:
        """What it needs. Raise InputError if its config does not fit the rest."""
        return Needs()

    @property
    def open_settings(self) -> Sequence[str]:
        """The keys of its config that are left for `settle` to read from the data."""
        return ()

    def settle(self, roles: Roles, read_outcomes: Callable[[], Rows]) -> Row:
        """A value for each of `open_settings`, which the run's config and its manifest then have.

        `read_outcomes` gives the time, the label and the decision of all periods, so that each is audited alike.
        """
        return {}

    def warm_up(self) -> None:  # noqa: B027
        """Work that needs no rows, such as compiling. It is done while a run waits for Prefect's server, if it does."""

    def check(self, inputs: Inputs) -> str:
        """Raise InputError for what can be known to go wrong without the work, and describe that work in a line."""
        return f"{len(inputs.frame):,} rows"

    @abstractmethod
    def run(self, inputs: Inputs) -> AuditResult:
        """Do the work. It fails by raising, and the other audits still publish."""

    @classmethod
    def notices(cls, source: "Source") -> list[str]:
        """Sentences for the first screen, on facts that a reader must know and that no limit judges."""
        return []

    @classmethod
    def section(cls, source: "Source") -> Row:
        """What `section_file` gets as `section`. It is drawn from stored tables alone.

        An audit with no such template is shown as its findings and tables.
        """
        return {}

    @classmethod
    def headlines(cls, source: "Source") -> Sequence["Headline"]:
        """Its items for the first screen. A finding that needs attention and is in none is shown as it was stored."""
        return ()

    @classmethod
    def documents(cls, source: "Source") -> Mapping[str, str]:
        """By path in the run's folder, further pages that are stored with the report, from what may be shown."""
        return {}

    @classmethod
    def checks_of(cls, config: Row) -> Mapping[str, Check]:
        """Its checks as they are worded for a run with this stored config, if that is not always as in `checks`."""
        return cls.checks

    @classmethod
    def terms_of(cls, source: "Source") -> Mapping[str, str]:
        """What its terms mean in one run, if that is not always `terms`."""
        return cls.terms

    @classmethod
    def subject(cls, finding: Row, source: "Source") -> str | None:
        """What the pages call the `group` of a finding, if that is no protected group."""
        return None

    @property
    def trains_model(self) -> bool:
        """Whether it has a `trained_model`."""
        return False

    def trained_model(self, result: AuditResult, history: pd.DataFrame, roles: Roles) -> TrainedModel | None:
        """None if the history is still too short to train on, which is no failure."""
        raise NotImplementedError

    def plan_holdout(self, inputs: Inputs, request: HoldoutRequest) -> Advice:
        raise NotImplementedError

    @classmethod
    def watches(cls, source: "Source") -> Sequence[Watch]:
        """The figures of a stored run that the monitor adds up over periods.

        By default they are its findings that have an estimate, a confidence interval and a limit.
        """
        titles = {name: check.title for name, check in cls.checks.items()}
        return interval_watches(source.rows("findings", audit=[cls.name]), titles)

    @classmethod
    def definition(cls, settings: RunSettings, check: str, attribute: str | None) -> Definition:
        """The settings that decide what a check measures. Where they change, the monitor starts its pool again.

        By default they are all of the audit's own, the model, the coding of the outcomes, and the groups.
        """
        own_keys = [f"{cls.name}.{key}" for key in settings.get(cls.name) or ()]
        definition = settings.keys(*own_keys) | settings.rows() | settings.decider()
        definition |= settings.coding("label") | settings.coding("decision")
        return definition | settings.groups(attribute)
