"""Frames as the matrices that LightGBM takes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.cell import fold, show
from auditloop.core.errors import InputError


@dataclass(frozen=True)
class Encoder:
    features: list[str]
    categories: dict[str, list[Any]]

    @classmethod
    def fit(cls, frame: pd.DataFrame, features: Sequence[str]) -> "Encoder":
        """Categories are coded by first appearance, so that later rows never change an earlier row's code."""
        if not features:
            raise InputError("No column is left to use as a feature: each has a role or is excluded.")
        categories = {}
        for name in features:
            if not pd.api.types.is_numeric_dtype(frame[name]) and frame[name].dtype.kind != "M":
                seen = frame[name].dropna().unique().tolist()
                categories[name] = [each if isinstance(each, str | int | float) else show(each) for each in seen]
        return cls(list(features), categories)

    @property
    def categorical(self) -> list[int]:
        return [position for position, name in enumerate(self.features) if name in self.categories]

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """Columns are matched by name. A category that was not seen in training is missing."""
        matrix = np.empty((len(frame), len(self.features)))
        for position, name in enumerate(self.features):
            column = frame[name]
            if name in self.categories:
                matrix[:, position] = codes_of(column, self.categories[name])
            elif column.dtype.kind == "M":
                matrix[:, position] = (column.dt.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(days=1)
            else:
                try:
                    matrix[:, position] = column.to_numpy(dtype=float, na_value=np.nan)
                except (TypeError, ValueError) as error:
                    raise InputError(f"The model takes {name!r} as a number, but the data has text: {error}") from error
        return matrix


def codes_of(column: pd.Series, categories: list[Any]) -> np.ndarray:
    """Each cell's place among a model's categories; NaN if it is none of them, however it is spelled."""
    rows, distinct = pd.factorize(column)
    codes = np.full(len(distinct) + 1, np.nan)
    unmatched = list(enumerate(distinct))
    for key in (show, fold, _as_number):
        if not unmatched:
            break
        keys = [key(each) for each in categories]
        # A looser key that two categories share cannot choose between them.
        twice = {each for each, count in Counter(keys).items() if count > 1} if key is _as_number else set()
        known = {each: code for code, each in enumerate(keys) if each not in twice}
        for place, value in unmatched:
            codes[place] = known.get(key(value), np.nan)
        unmatched = [(place, value) for place, value in unmatched if np.isnan(codes[place])]
    return codes[rows]


def _as_number(value: object) -> str:
    """A reader that took 06001 for a number gave the model 6001, and one that took TRUE for a flag gave it True."""
    text = fold(value)
    text = {"true": "1", "false": "0"}.get(text, text)
    try:
        return show(int(text) if text.isdecimal() else float(text))
    except ValueError:
        return text
