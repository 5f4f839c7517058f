"""Frames as the matrices that LightGBM takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.errors import InputError
from auditloop.core.values import fold, show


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
                matrix[:, position] = _codes(column, self.categories[name])
            elif column.dtype.kind == "M":
                matrix[:, position] = (column.dt.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(days=1)
            else:
                try:
                    matrix[:, position] = column.to_numpy(dtype=float, na_value=np.nan)
                except (TypeError, ValueError) as error:
                    raise InputError(f"The model takes {name!r} as a number, but the data has text: {error}") from error
        return matrix


def _codes(column: pd.Series, categories: list[Any]) -> np.ndarray:
    exact = {show(each): code for code, each in enumerate(categories)}
    loose = {fold(each): code for code, each in enumerate(categories)}
    rows, distinct = pd.factorize(column)
    return np.array([*(exact.get(show(each), loose.get(fold(each), np.nan)) for each in distinct), np.nan])[rows]
