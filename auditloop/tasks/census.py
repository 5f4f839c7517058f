"""How many people each group and agent has, where people have several rows. Small-cell suppression goes by this."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.core.privacy import CENSUS, MIN_CELL
from auditloop.core.roles import Roles
from auditloop.data.engine.grouping import Categories, Grouper
from auditloop.data.engine.partitions import Rows
from auditloop.data.quality.reading import period_counts
from auditloop.reports.kit.view import is_group
from auditloop.tasks.job import Job
from auditloop.tasks.period_inputs import PeriodInputs

_CELL = ["code", "period"]


@dataclass(frozen=True)
class CensusGrouping:
    """A way to divide the rows: by a protected attribute, by agent, or not at all."""

    attribute: str | None
    names: list[str]
    of_cell: np.ndarray | None = None  # for each cell of the grouper, its place among `names`
    agents: Categories | None = None


@dataclass(frozen=True)
class _Division:
    grouper: Grouper
    groupings: list[CensusGrouping]

    @classmethod
    def of(cls, rows: Rows, roles: Roles, attributes: list[str], agents: list[str]) -> "_Division":
        grouper = Grouper.of(rows, roles, attributes)
        groupings = [CensusGrouping(None, [])]
        for attribute in attributes:
            groups = grouper.groups(attribute).rows
            groupings.append(CensusGrouping(attribute, list(groups.categories), of_cell=groups.codes))
        for column in agents:
            categories = Categories.of(rows, column, roles)
            groupings.append(CensusGrouping(column, list(categories.names), agents=categories))
        return cls(grouper, groupings)

    def codes(self, frame: pd.DataFrame) -> Iterator[np.ndarray]:
        """For each grouping, each row's place among its names; -1 for none."""
        cells = self.grouper.cells(frame) if self.grouper.levels else None
        for grouping in self.groupings:
            if grouping.agents:
                yield grouping.agents.codes(frame[grouping.attribute])
            elif grouping.of_cell is not None:
                yield grouping.of_cell[cells]
            else:
                yield np.full(len(frame), -1)


def census(job: Job, inputs: PeriodInputs, tables: Mapping[str, pa.Table]) -> pa.Table:
    """Of the attributes that `tables` are about, and of the agents."""
    roles = inputs.roles
    if inputs.ingested is None or not roles.person:
        return CENSUS.build()
    min_cell = job.config.settings.report.min_cell or MIN_CELL
    agents = agent_columns(job)
    attributes = _attributes(roles, tables)
    columns = [*roles.protected, *agents]
    if roles.time:
        columns.append(roles.time)
    count = partial(_count_people, roles, columns, attributes, agents, min_cell)

    overall = count(inputs.period_rows, by_period=False)
    if not roles.time:
        return CENSUS.stack(overall)
    periods = period_counts(inputs.rows, roles)
    if periods.tolist() == [len(inputs.period_rows)] == [len(inputs.rows)]:
        by_period = [cells.assign(period=periods.index[0]) for cells in overall]
    else:
        by_period = count(inputs.rows, by_period=True)
    return CENSUS.stack(overall + by_period)


def _count_people(
    roles: Roles,
    columns: list[str],
    attributes: list[str],
    agents: list[str],
    min_cell: int,
    rows: Rows,
    by_period: bool,
) -> list[pd.DataFrame]:
    division = _Division.of(rows, roles, attributes, agents)
    rows, person = rows.by_person(columns, str(roles.person))
    count_rows = partial(_largest_row_counts, roles, person, division, by_period, min_cell)
    rows = rows.select([person, *columns]).for_lookup([*division.grouper.levels, *agents])
    by_partition = rows.each(count_rows)
    by_grouping = zip(*by_partition, strict=True)
    parts = []
    for grouping, row_counts in zip(division.groupings, by_grouping, strict=True):
        parts.append(_census_rows(pd.concat(row_counts), grouping, min_cell))
    return parts


def agent_columns(job: Job) -> list[str]:
    config_keys = set()
    for audit in job.config.audits.values():
        for privacy in audit.privacy.values():
            if privacy.attribute_key:
                config_keys.add(privacy.attribute_key)
    settings = job.config.as_json()
    columns = []
    for config_key in sorted(config_keys):
        section, _, name = config_key.partition(".")
        columns.append(settings[section][name])
    return columns


def _attributes(roles: Roles, tables: Mapping[str, pa.Table]) -> list[str]:
    """The protected columns, and those of their intersections that were audited."""
    named = set()
    for table in tables.values():
        if "attribute" in table.column_names and "group" in table.column_names:
            of_groups = table.filter(table["group"].is_valid())
            attributes = of_groups["attribute"].drop_null()
            named.update(attributes.unique().to_pylist())
    if "reading" in tables:
        for row in tables["reading"].to_pylist():
            if is_group(row):
                named.add(row["column"])
    protected = set(roles.protected)
    return sorted(name for name in named if protected.issuperset(roles.parts(name)))


def _largest_row_counts(
    roles: Roles, person_column: str, division: _Division, by_period: bool, n_people: int, frame: pd.DataFrame
) -> list[pd.DataFrame]:
    """For each grouping, and in each of its cells, the row counts of the `n_people` who have most."""
    person, _ = pd.factorize(frame[person_column])
    is_nobody = person < 0  # and so a person of its own
    person[is_nobody] = person.max(initial=0) + 1 + np.arange(is_nobody.sum())
    period = np.zeros(len(frame), dtype=np.int64)
    period_names = np.array([""])
    if by_period:
        periods = roles.periods(frame)
        period = periods.codes.astype(np.int64)
        period_names = periods.categories.to_numpy()
    has_period = period >= 0
    n_periods = max(1, len(period_names))
    by_grouping = []
    for codes in division.codes(frame):
        cell = (codes.astype(np.int64) + 1) * n_periods + period
        cell, n_rows = _largest_in_each_cell(cell[has_period], person[has_period], n_people)
        counts = {"code": cell // n_periods - 1, "period": period_names[cell % n_periods], "rows": n_rows}
        by_grouping.append(pd.DataFrame(counts))
    return by_grouping


def _largest_in_each_cell(cell: np.ndarray, person: np.ndarray, n_people: int) -> tuple[np.ndarray, np.ndarray]:
    """The cell and the number of rows of each of the `n_people` who have most rows in a cell."""
    n_numbers = person.max(initial=0) + 1
    pairs, n_rows = np.unique(cell * n_numbers + person, return_counts=True)
    n_sizes = n_rows.max(initial=0) + 1
    by_cell_and_size = np.sort(pairs // n_numbers * n_sizes + n_rows)
    cell, n_rows = np.divmod(by_cell_and_size, n_sizes)
    is_among_largest = np.ones(len(cell), dtype=bool)
    is_among_largest[:-n_people] = cell[:-n_people] != cell[n_people:]
    return cell[is_among_largest], n_rows[is_among_largest]


def _census_rows(row_counts: pd.DataFrame, grouping: CensusGrouping, min_cell: int) -> pd.DataFrame:
    row_counts = row_counts.sort_values("rows", ascending=False)
    by_cell = row_counts.groupby(_CELL)
    n_people = by_cell.size()
    too_few = by_cell.head(min_cell - 1)
    cells = pd.DataFrame(
        {
            "people": n_people.where(n_people < min_cell),
            "most_rows": too_few.groupby(_CELL)["rows"].sum(),
        }
    ).reset_index()
    codes = cells.pop("code").to_numpy(dtype=int)
    names = np.array([*grouping.names, None], dtype=object)
    period = cells["period"]
    return cells.assign(attribute=grouping.attribute, group=names[codes], period=period.where(period != ""))
