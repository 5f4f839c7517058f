"""What the roles, the model and the audits together ask of the table's columns."""

from collections.abc import Collection
from dataclasses import dataclass, field

from auditloop.config import Config
from auditloop.core.errors import InputError
from auditloop.data.config import DataConfig
from auditloop.data.quality.gate import conditions, expectation_columns, sees_every_column
from auditloop.data.selection import Columns
from auditloop.models.decider import Model
from auditloop.models.scorers import scorer_for

Spellings = dict[str | None, list[str]]  # by column; under None, of any


@dataclass(frozen=True)
class ModelColumns:
    stated: list[str]  # by the user
    declared: list[str] = field(default_factory=list)  # by the model itself
    spellings: Spellings = field(default_factory=dict)

    @property
    def features(self) -> list[str]:
        return self.stated or self.declared


def columns_needed(config: Config, model: Model | None) -> Columns:
    data = config.data
    assert data
    of_model = _model_columns(config, model)
    features = of_model.features
    all_needs = config.needs.values()
    numbers = _number_columns(config, data)

    takes_any_column = config.model is not None and not features
    audits_take_all = any(needs.every_column for needs in all_needs)
    reads_all = sees_every_column(data) or takes_any_column or audits_take_all
    trains_here = config.project.model not in (None, "user")
    audits_take_partitions = all(needs.partitions for needs in all_needs)
    wants_origins = any(needs.origins for needs in all_needs)
    for_model: Collection[str] | None = ()
    if model:
        for_model = features or None
    return Columns(
        required=_required(config, data, of_model),
        optional=[*_optional(data), *of_model.declared],
        only_named=not reads_all,
        mentioned=conditions(data),
        names=_text_columns(config, data, features),
        sets=_column_sets(config),
        numbers=numbers,
        for_model=for_model,
        spellings=_spellings(config, data, of_model, numbers),
        in_partitions=audits_take_partitions and not trains_here,
        origins=wants_origins and not data.id,
    )


def _model_columns(config: Config, model: Model | None) -> ModelColumns:
    if model:
        scorer = scorer_for(model.estimator)
        stated = list(model.features or ())
        return ModelColumns(stated, scorer.features or [], scorer.spellings())
    if config.model:
        return ModelColumns(list(config.model.features or ()))
    return ModelColumns([])


def _optional(data: DataConfig) -> list[str]:
    columns = [*data.exclude, *data.text]
    if isinstance(data.missing, dict):
        columns += data.missing
    return columns


def _required(config: Config, data: DataConfig, of_model: ModelColumns) -> dict[str, str]:
    """Each column that must be there, and the last config key that names it."""
    by_key = {"data.time_from": list(data.time_from)}
    for role, column in data.role_columns().items():
        by_key[f"data.{role}"] = [column]
    by_key["data.protected"] = list(data.protected)
    by_key["data.bins"] = list(data.bins)
    by_key["data.categorical"] = list(data.categorical)
    by_key["data.spellings"] = list(data.spellings)
    by_key["data.proxies"] = data.proxy_columns
    by_key["data.expectations"] = expectation_columns(data)
    if not data.prepare:  # which may drop them
        by_key["[data]"] = _optional(data)
    by_key["model.features"] = of_model.stated
    for needs in config.needs.values():
        for key, columns in needs.columns.items():
            by_key[key] = list(columns)

    if data.count:
        _require_no_other_use(data.count, by_key | {"the model": of_model.declared})
        by_key["data.count"] = [data.count]

    required: dict[str, str] = {}
    for key, columns in by_key.items():
        required |= dict.fromkeys(columns, key)
    return required


def _require_no_other_use(count: str, by_key: dict[str, list[str]]) -> None:
    for key, columns in by_key.items():
        if count in columns and key != "[data]":
            raise InputError(f"{key} names {count!r}, which is data.count: a number of cases, and no cell of any one.")


def _text_columns(config: Config, data: DataConfig, features: list[str]) -> list[str]:
    """Names stay text, unless the model takes them as a feature and may want numbers. The id always does."""
    candidates = []
    if data.person:
        candidates.append(data.person)
    for needs in config.needs.values():
        candidates += needs.names
    names = [name for name in candidates if name not in features]
    if data.id:
        names.insert(0, data.id)
    return names


def _column_sets(config: Config) -> dict[str, str]:
    key_of_name: dict[str, str] = {}
    for needs in config.needs.values():
        for key, names in needs.column_sets.items():
            key_of_name |= dict.fromkeys(names, key)
    return key_of_name


def _number_columns(config: Config, data: DataConfig) -> list[str]:
    numbers = list(data.bins)
    if data.count and not data.prepare:  # which may mend a count that is suppressed
        numbers.append(data.count)
    for role, column in data.role_columns().items():
        if role in ("weight", "score"):
            numbers.append(column)
    for needs in config.needs.values():
        numbers += needs.chances
        numbers += needs.numbers
    return numbers


def _spellings(config: Config, data: DataConfig, of_model: ModelColumns, numbers: list[str]) -> Spellings:
    """The config's come first, then the model's, then the audits'."""
    wanted = dict(of_model.spellings)
    for needs in config.needs.values():
        for column, spelled in needs.spellings.items():
            if not wanted.get(column):
                wanted[column] = list(spelled)
    spellings: Spellings = {}
    for name, listed in wanted.items():
        # A model that only says that it takes text does not keep a column from being read as numbers for an audit.
        if listed or name not in numbers:
            spellings[name] = listed
    spellings.update(data.spellings.items())
    return spellings
