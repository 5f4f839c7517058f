"""`gaming.prices`: what each code pays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.code_lists import positions_in, read_list, require_each_once
from auditloop.core.errors import InputError

KEY = "gaming.prices"


@dataclass(frozen=True)
class PriceList:
    codes: list[str]
    prices: np.ndarray

    @classmethod
    def read(cls, table: pd.DataFrame) -> "PriceList":
        listed = read_list(table, KEY, texts=["code"], numbers=["price"])
        require_each_once(listed["code"], KEY, "price")
        negative = listed["code"][listed["price"] < 0]
        if len(negative):
            raise InputError(f"{KEY} gives the code {negative.iloc[0]!r} a negative price.")
        return cls(listed["code"].tolist(), listed["price"].to_numpy())

    def of(self, codes: Iterable[str]) -> np.ndarray:
        """NaN for a code that is not listed."""
        or_unknown = np.append(self.prices, np.nan)
        return or_unknown[positions_in(self.codes, codes)]
