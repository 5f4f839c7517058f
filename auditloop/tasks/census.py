"""How many people each group and agent has, where people have several rows. Small-cell suppression goes by this."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from auditloop.core.privacy import CENSUS, MIN_CELL
from auditloop.core.roles import Roles
from auditloop.data.engine.grouping import Categories, Grouper
from auditloop.data.engine.partitions import Rows
from auditloop.reports.kit.view import is_group
from auditloop.tasks.job import Job
from auditloop.tasks.period_inputs import PeriodInputs

_CELL = ["code", "period"]


@dataclass(frozen=True)
class CensusGrouping:
    """A way to divide the rows: by a protected attribute, by agent, or not at all."""

    attribute: str | None
    names: list[str]
    codes: Callable[[pd.DataFrame], np.ndarray]  # each row's place among `names`; -1 for none


def census(job: Job, inputs: PeriodInputs, tables: Mapping[str, pa.Table]) -> pa.Table:
    """Of the attributes that `tables` are about, and of the agents."""
    roles = inputs.roles
    if inputs.ingested is None or not roles.person:
        return CENSUS.build()
    min_cell = job.config.settings.report.min_cell or MIN_CELL
    agents = _agent_columns(job)
    attributes = _attributes(roles, tables)
    columns = [roles.person, *roles.protected, *agents]
    scopes = [(inputs.period_rows, False)]
    if roles.time:
        columns.append(roles.time)
        scopes.append((inputs.rows, True))

    parts = []
    for rows, by_period in scopes:
        groupings = list(_groupings(rows, roles, attributes, agents))
        if len(rows.parts) > 1:
            rows = rows.regrouped(dict.fromkeys(columns), roles.person, 0)
        for grouping in groupings:
            count_rows = partial(_largest_row_counts, roles, grouping, by_period, min_cell)
            row_counts = rows.gather(count_rows)
            parts.append(_census_rows(row_counts, grouping, min_cell))
    return CENSUS.stack(parts)


def _agent_columns(job: Job) -> list[str]:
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


def _groupings(rows: Rows, roles: Roles, attributes: list[str], agents: list[str]) -> Iterator[CensusGrouping]:
    yield CensusGrouping(None, [], _no_group)
    columns = []
    for attribute in attributes:
        columns += roles.parts(attribute)
    grouper = Grouper.of(rows, roles, columns)
    for attribute in attributes:
        groups = grouper.groups(attribute).rows
        codes = partial(_group_codes, grouper, groups.codes)
        yield CensusGrouping(attribute, list(groups.categories), codes)
    for column in agents:
        categories = Categories.of(rows, column, roles)
        codes = partial(_agent_codes, categories, column)
        yield CensusGrouping(column, list(categories.names), codes)


def _no_group(frame: pd.DataFrame) -> np.ndarray:
    return np.full(len(frame), -1)


def _group_codes(grouper: Grouper, codes: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
    return codes[grouper.cells(frame)]


def _agent_codes(categories: Categories, column: str, frame: pd.DataFrame) -> np.ndarray:
    return categories.codes(frame[column])


def _largest_row_counts(
    roles: Roles, grouping: CensusGrouping, by_period: bool, n_people: int, frame: pd.DataFrame
) -> pd.DataFrame:
    """In each cell, the row counts of the `n_people` who have most. A row with no person is a person of its own."""
    person, _ = pd.factorize(frame[roles.person])
    nobody_else = -1 - np.arange(len(frame))
    cells = pd.DataFrame({"code": grouping.codes(frame)})
    cells["period"] = roles.periods(frame) if by_period else ""
    cells["person"] = np.where(person < 0, nobody_else, person)
    by_person = cells.groupby([*_CELL, "person"], observed=True)
    counts = by_person.size().reset_index(name="rows")
    counts = counts.sort_values("rows", ascending=False)
    largest = counts.groupby(_CELL, observed=True).head(n_people)
    return largest.drop(columns="person").astype({"period": str})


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
