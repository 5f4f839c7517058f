"""The rows that hand a stored model over: what it takes, and the rows on which to check its figures."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype

from auditloop.audits.alternatives import tables
from auditloop.audits.alternatives.methods.search_data import SearchData
from auditloop.audits.alternatives.model_files import champions_spellings
from auditloop.core.roles import Roles
from auditloop.core.values import show
from auditloop.data.engine.origins import Origins
from auditloop.models.decider import Decider
from auditloop.models.fitting.stored import lightgbm_names

Row = dict[str, Any]
MAX_LEVELS = 8  # of a feature, that a card may quote


def feature_rows(data: SearchData, champion: Decider, frame: pd.DataFrame) -> list[Row]:
    """One for each of the champion's features, in its order."""
    interface = data.interface
    names_in_file = lightgbm_names(data.features, champions_spellings(champion))
    rows = []
    for name in champion.features:
        row: Row = {"feature": name}
        if name in data.features:
            position = data.features.index(name)
            levels = interface.encoder.categories.get(name)
            row.update(
                position=position,
                name_in_file=names_in_file[position],
                kind=_kind(data, position, frame[name]),
                levels=len(levels) if levels else None,
                has_champions_levels=bool(champion.categories.get(name)) if levels else None,
                monotone=data.monotonicity.signs.get(name, 0),
                loses_constraint=name in data.monotonicity.untraced,
                is_recoded=name in interface.blanked or name in interface.filled,
            )
        rows.append(row)
    return rows


def _kind(data: SearchData, position: int, column: pd.Series) -> str:
    if column.name in data.interface.encoder.categories:
        return "category"
    if position in data.interface.categorical:
        return "codes"
    if column.dtype.kind == "M":
        return "date"
    return "number" if is_numeric_dtype(column) else "converted"


def level_rows(data: SearchData) -> list[Row]:
    """The first levels of each category, of those that some row has."""
    rows = []
    for name, levels in data.interface.encoder.categories.items():
        codes = data.matrix[:, data.features.index(name)]
        for code, level in enumerate(levels[:MAX_LEVELS]):
            people = np.unique(data.sampling.people[codes == code])
            if len(people):
                rows.append({"feature": name, "code": code, "level": show(level), "n": len(people)})
    return rows


def held_out_columns(data: SearchData, frame: pd.DataFrame, roles: Roles) -> Row:
    """Of the test rows."""
    positions = np.sort(data.position[data.test])
    columns: Row = {"row": positions}
    if roles.id in frame:
        ids = frame[roles.id].take(positions)
        columns["id"] = ids.astype(object).map(show, na_action="ignore").tolist()
    return columns


def with_origins(test_rows: pa.Table, origins: Origins) -> pa.Table:
    """The model's rows may be only some of those that a run read."""
    positions = test_rows["row"].to_numpy()
    columns: Row = {"row": positions, "id": test_rows["id"].combine_chunks()}
    if origins.chosen is not None:
        columns["row"] = origins.chosen[positions]
    if origins.are_known:
        columns["source"] = origins.of(positions)
    return tables.TEST_ROWS.build(columns)
