"""Matched pairs for file review: one refused and one accepted, alike in the controls but for the group."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import norm

from auditloop.audits.fairness.rates import Contrast
from auditloop.core import values
from auditloop.core.stats import at_most, generator

MAX_PAIRS = 200  # of a group
MAX_SEARCHED = 20_000  # refused rows of a group
CALIPER = 0.25  # standard deviations, in every number; categories must be the same
NEIGHBOURS = 10


def pair_rows(
    frame: pd.DataFrame, controls: list[str], contrast: Contrast, favoured: np.ndarray, id_column: str | None, seed: int
) -> list[dict[str, Any]]:
    """The closest pairs of each group. No row is in two of them."""
    points, codes, names = _points(frame[controls]), contrast.groups.codes, contrast.groups.categories
    accepted = np.flatnonzero((codes == contrast.reference) & (favoured == 1))
    tree, rows = KDTree(points[accepted]), []
    for code in contrast.others:
        refused = at_most(np.flatnonzero((codes == code) & (favoured == 0)), MAX_SEARCHED, generator(seed, "pairs"))
        key = {"attribute": contrast.attribute, "group": names[code], "reference_group": names[contrast.reference]}
        for number, (one, other, distance) in enumerate(_closest(tree, points[refused]), 1):
            row = key | {"pair": number, "distance": distance}
            for side, place in (("refused", refused[one]), ("accepted", accepted[other])):
                cells = {name: _shown(frame[name].iloc[place]) for name in controls}
                row |= {f"{side}_row": place, f"{side}_values": json.dumps(cells, ensure_ascii=False)}
                row[f"{side}_id"] = _shown(frame[id_column].iloc[place]) if id_column else None
            rows.append(row)
    return rows


def _points(controls: pd.DataFrame) -> np.ndarray:
    """Numbers go by their rank, so that a few huge incomes do not make all the others look alike."""
    ordered = [name for name, column in controls.items() if values.is_numeric(column) or column.dtype.kind == "M"]
    ranks = (controls[ordered].rank() - 0.5) / controls[ordered].count()
    kinds = controls.assign(**{name: controls[name].isna() for name in ordered})
    kind = kinds.groupby(list(kinds), dropna=False, sort=False).ngroup().to_numpy()
    return np.column_stack([np.nan_to_num(norm.ppf(ranks.to_numpy(dtype=float, na_value=np.nan))), 10 * kind])


def _closest(tree: KDTree, refused: np.ndarray) -> list[tuple[int, int, float]]:
    if not tree.n or not len(refused):
        return []
    distance, nearest = tree.query(refused, NEIGHBOURS, p=np.inf, distance_upper_bound=CALIPER)
    pairs: dict[int, tuple[int, int, float]] = {}
    taken = set()
    for flat in np.argsort(distance, axis=None, kind="stable")[: np.isfinite(distance).sum()]:
        one, other = flat // NEIGHBOURS, nearest.flat[flat]
        if one not in pairs and other not in taken:
            pairs[one] = one, other, distance.flat[flat]
            taken.add(other)
        if len(pairs) == MAX_PAIRS:
            break
    return list(pairs.values())


def _shown(cell: object) -> str | None:
    return None if pd.isna(cell) else values.show(cell)
