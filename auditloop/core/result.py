"""What an audit returns: tidy tables with explicit schemas."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from auditloop.core.errors import suggest
from auditloop.core.findings import Finding

_TYPES = {"text": pa.large_string(), "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}
Rows = Sequence[Mapping[str, Any]]


class Table:
    """A stored table.

    Args:
        name: Its file's name, without `.parquet`.
        grain: What one row stands for.
        columns: Each as `name="type: meaning"`, where the type is `text`, `int`, `float` or `bool`.

    Example:
        >>> table = Table("delay_groups", "group", group="text: the group", days="float: its mean wait")
        >>> table.build([{"group": "F", "days": 41}]).to_pylist()
        [{'group': 'F', 'days': 41.0}]
    """

    def __init__(self, name: str, grain: str, /, **columns: str) -> None:
        self.name = name
        self.grain = grain
        self.columns: dict[str, list[str]] = {}
        fields = []
        for column, text in columns.items():
            type_name, meaning = text.split(": ", 1)
            self.columns[column] = [type_name, meaning]
            fields.append(pa.field(column, _TYPES[type_name]))
        self.schema = pa.schema(fields)

    def build(self, data: Rows | Mapping[str, Any] | pd.DataFrame = ()) -> pa.Table:
        """The table from rows or columns. NaN, and a column that is left out, become null."""
        if isinstance(data, pa.Table):
            return data
        if isinstance(data, Sequence):
            data = _as_columns(data)
        unknown = set(data).difference(self.columns)
        if unknown:
            raise KeyError(f"{self.name} has no column {sorted(unknown)}")
        given = {}
        for column in self.schema:
            if column.name in data:
                given[column.name] = _array(data[column.name], column.type)
        n_rows = max(map(len, given.values()), default=0)
        arrays = []
        for column in self.schema:
            array = given.get(column.name)
            if array is None:
                array = pa.nulls(n_rows, column.type)
            arrays.append(array)
        return pa.table(arrays, schema=self.schema)

    def stack(self, parts: Iterable[Any]) -> pa.Table:
        tables = [self.build()]
        for part in parts:
            tables.append(self.build(part))
        return pa.concat_tables(tables)


def _as_columns(rows: Rows) -> dict[str, list[Any]]:
    names: set[str] = set()
    for row in rows:
        names.update(row)
    columns = {}
    for name in names:
        columns[name] = [row.get(name) for row in rows]
    return columns


def _array(values: Any, arrow_type: pa.DataType) -> pa.Array:
    if not isinstance(values, pa.Array):
        values = pa.array(values, from_pandas=True)
    return values.cast(arrow_type)


def with_interval(name: str, meaning: str) -> dict[str, str]:
    """The columns that `wilson_columns` fills."""
    return {
        name: f"float: {meaning}",
        f"{name}_low": "float: the lower limit of its 95% confidence interval",
        f"{name}_high": "float: the upper limit of its 95% confidence interval",
    }


FINDINGS = Table(
    "findings",
    "verdict",
    audit="text: the audit that made it",
    check="text: what was checked",
    subject="text: the group, subgroup, agent or policy that it is about",
    status="text: `ok`, `warn`, `fail` or `undetermined`, on the rows of this run alone",
    value="float: the estimate",
    limit="float: the limit that it is held to",
    message="text: the finding in words, rendered from `kind` and `params`",
    low="float: the lower limit of the confidence interval that was judged",
    high="float: its upper limit",
    n="int: rows in the smallest group that the message speaks of",
    fails_run="bool: whether it gives exit code 3",
    key="text: the same for the same question in every period",
    attribute="text: the column whose groups or agents are compared",
    group="text: the group or agent",
    affected="int: the people or cases affected: a group's refused, the wrongly blocked, an agent's cases",
    detail="text: whatever else distinguishes this question from others of the same check, such as an outcome",
    unit="text: of the estimate, its interval and its limit. A `share` and `points` are fractions of 1",
    kind="text: what it says, as the name of the template that words it",
    params="text: the template's parameters, as JSON. Under `then` are the verdict and the caveats that follow",
    limit_side="text: whether the limit is a `min` or a `max`",
    onset="text: the period in which the harm began, if the run's own rows date it",
    amount="float: the money at stake in the run's rows, from `onset` on",
)


@dataclass(frozen=True)
class AuditResult:
    """The tables of one audit. `result["findings"]`, or any other table's name, gives a DataFrame.

    Attributes:
        tables: The same tables in Arrow, by name.
        models: The LightGBM text of each model that the audit trained, by name.

    Example:
        >>> result = audit_fairness(loans, roles=Roles(protected=["sex"], decision="approved", favourable=1))
        >>> result["fairness_groups"]["group"].tolist()
        ['female', 'male']
    """

    tables: dict[str, pa.Table] = field(repr=False)
    models: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls, findings: Iterable[Finding], tables: Mapping[Table, Any], models: dict[str, str] | None = None
    ) -> "AuditResult":
        """The result of an audit that made these findings, and for each of its tables these rows or columns."""
        rows = [finding.as_row() for finding in findings]
        built = {FINDINGS.name: FINDINGS.build(rows)}
        for table, data in tables.items():
            built[table.name] = table.build(data)
        return cls(built, models or {})

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise KeyError(f"No table {name!r}. {suggest(name, self.tables)}")
        return self.tables[name].to_pandas()

    def __repr__(self) -> str:
        sizes = []
        for name, table in self.tables.items():
            sizes.append(f"{name}: {len(table):,} rows")
        return f"AuditResult({', '.join(sizes)})"
