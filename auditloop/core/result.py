"""What an audit returns: tidy tables with explicit schemas."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from auditloop.core.errors import suggest
from auditloop.core.findings import Finding

_TYPES = {"text": pa.large_string(), "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}
Rows = Sequence[Mapping[str, Any]]


class Table:
    """A stored table. Each column is given as `name="type: meaning"`."""

    def __init__(self, name: str, grain: str, /, **columns: str) -> None:
        self.name = name
        self.grain = grain
        self.columns = {column: text.split(": ", 1) for column, text in columns.items()}
        self.schema = pa.schema([(column, _TYPES[kind]) for column, (kind, _) in self.columns.items()])

    def build(self, data: Rows | Mapping[str, Any] | pd.DataFrame = ()) -> pa.Table:
        """The table from rows or columns. NaN, and a column that is left out, become null."""
        if isinstance(data, pa.Table):
            return data
        if isinstance(data, Sequence):
            data = {name: [row.get(name) for row in data] for name in {name for row in data for name in row}}
        if unknown := set(data) - set(self.columns):
            raise KeyError(f"{self.name} has no column {sorted(unknown)}")
        given = {name: _array(data[name], self.schema.field(name).type) for name in data}
        size = max(map(len, given.values()), default=0)
        arrays = [given[each.name] if each.name in given else pa.nulls(size, each.type) for each in self.schema]
        return pa.table(arrays, schema=self.schema)

    def stack(self, parts: Iterable[Any]) -> pa.Table:
        return pa.concat_tables([self.build(), *map(self.build, parts)])


def _array(values: Any, kind: pa.DataType) -> pa.Array:
    if not isinstance(values, pa.Array):
        values = pa.array(values, from_pandas=True)
    return values.cast(kind)


def with_interval(name: str, meaning: str) -> dict[str, str]:
    """The columns that `stats.estimate` fills."""
    ends = {f"{name}_{end}": f"float: the {end} end of its 95% interval" for end in ("low", "high")}
    return {name: f"float: {meaning}", **ends}


FINDINGS = Table(
    "findings",
    "verdict",
    audit="text: the audit that made it",
    check="text: what was checked",
    subject="text: the group, subgroup, agent or policy that it is about",
    status="text: `ok`, `warn`, `fail` or `undetermined`",
    value="float: the estimate",
    limit="float: the limit that it is held to",
    message="text: the finding, in plain words",
    low="float: the low end of the interval that was judged",
    high="float: its high end",
    n="int: rows in the smallest group that the message speaks of",
    fails_run="bool: whether it gives exit code 3",
)


@dataclass(frozen=True)
class AuditResult:
    """The tables of one audit. `result["findings"]`, or any other table's name, gives a DataFrame."""

    tables: dict[str, pa.Table] = field(repr=False)
    models: dict[str, str] = field(default_factory=dict, repr=False)
    """LightGBM text of each model that the audit trained, by name. The first is the one to audit further."""

    @classmethod
    def of(
        cls, findings: Iterable[Finding], tables: Mapping[Table, Any], models: dict[str, str] | None = None
    ) -> "AuditResult":
        built = {table.name: table.build(data) for table, data in tables.items()}
        return cls({"findings": FINDINGS.build([asdict(finding) for finding in findings]), **built}, models or {})

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise KeyError(f"No table {name!r}. {suggest(name, self.tables)}")
        return self.tables[name].to_pandas()

    def __repr__(self) -> str:
        return f"AuditResult({', '.join(f'{name}: {len(table):,} rows' for name, table in self.tables.items())})"
