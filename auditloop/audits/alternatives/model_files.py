"""Making a candidate a drop-in replacement: it takes the champion's columns, and scores the champion's way."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditloop.audits.alternatives.methods.search_data import ModelInterface
from auditloop.audits.alternatives.methods.selection import ModelSelection
from auditloop.core import values
from auditloop.models.casting import is_flag
from auditloop.models.decider import Decider
from auditloop.models.fitting.encoding import Encoder
from auditloop.models.monotonicity import Monotonicity

MAX_CODE = 10**6  # LightGBM keeps a bit for every code up to the largest, in each split
_BOOSTERS = ("LightGBM", "XGBoost", "CatBoost")  # these take as a number whatever they do not declare a category


class StoredFile(NamedTuple):
    text: str
    threshold: float


def interface_like(
    champion: Decider, rows: pd.DataFrame, features: list[str], monotonicity: Monotonicity
) -> ModelInterface:
    """`rows` are as the champion is given them. A category under a constraint is split on the order of its codes."""
    encoder = _encoder_like(champion, rows, features)
    to_risk = -1 if champion.high_is_favourable else 1
    categorical = []
    monotone = []
    for position, name in enumerate(features):
        sign = monotonicity.signs.get(name, 0)
        monotone.append(to_risk * sign)
        is_category = name in encoder.categories or name in champion.categorical
        if is_category and not sign:
            categorical.append(position)

    blanked = {}
    filled = {}
    for name in features:
        if name in champion.encoding.blanked:
            blanked[name] = list(map(_as_json, champion.encoding.blanked[name]))
        if champion.encoding.filled.get(name) is not None:
            filled[name] = _as_json(champion.encoding.filled[name])
    return ModelInterface(encoder, categorical, monotone, blanked, filled)


def _encoder_like(champion: Decider, rows: pd.DataFrame, features: list[str]) -> Encoder:
    """A category has the champion's own levels. If the champion takes its codes as they are, so does a candidate."""
    observed = Encoder.fit(rows, features).categories
    categories = {}
    for name in features:
        declared = champion.categories.get(name, ())
        levels = [level for level in declared if not pd.isna(level)]
        if levels:
            categories[name] = list(map(_as_json, levels))
        elif name in observed:
            if not _is_taken_as_number(champion, name, observed[name]):
                categories[name] = observed[name]
        elif name in champion.categorical and not _are_codes(rows[name]):
            distinct = rows[name].dropna().unique()
            categories[name] = list(map(_as_json, distinct))
    return Encoder(features, categories)


def _is_taken_as_number(champion: Decider, name: str, levels: list[Any]) -> bool:
    """Of a column that the table holds as text or as a category, such as yes and no."""
    if name in champion.categorical:
        return False
    if champion.scorer.library in _BOOSTERS:
        return True
    return name in champion.encoding.booleans and all(map(is_flag, levels))


def stored_models(selection: ModelSelection, champion: Decider) -> dict[str, StoredFile]:
    """By name, the files of the chosen candidate and of those on the frontier, as LightGBM itself is to load them."""
    feature_names = champions_spellings(champion)
    files = {}
    for name, candidate in selection.candidates.items():
        if name in selection.frontier or name == selection.chosen:
            model = candidate.model
            if champion.high_is_favourable:
                model = model.mirrored()
            files[name] = StoredFile(model.to_text(feature_names), model.threshold)
    return files


def champions_spellings(champion: Decider) -> dict[str, str]:
    """By column, the champion's own name for it, where that differs."""
    spellings = {}
    for spelling in champion.scorer.features or ():
        if spelling in champion.features:
            continue
        for column in champion.features:
            if values.loose_name(spelling) == values.loose_name(column):
                spellings[column] = spelling
    return spellings


def _are_codes(column: pd.Series) -> bool:
    numbers = values.numbers(column.dropna())
    is_whole = numbers % 1 == 0
    is_in_range = (numbers >= 0) & (numbers <= MAX_CODE)
    return bool(np.all(is_whole & is_in_range))


def _as_json(level: object) -> object:
    if isinstance(level, np.generic):
        level = level.item()
    if isinstance(level, str | int | float):
        return level
    return values.show(level)
