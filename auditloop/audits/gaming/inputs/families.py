"""`gaming.levels`: families of codes for one service, each from its cheapest level to its dearest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs import prices
from auditloop.audits.gaming.inputs.code_lists import positions_in, read_list, require_each_once
from auditloop.audits.gaming.inputs.prices import PriceList
from auditloop.core.errors import InputError, listing
from auditloop.core.values import fold

KEY = "gaming.levels"
LEVELS = "levels"  # stands for all families together, wherever an outcome is named
MAX_LEVELS = 20
MAX_FAMILIES = 5_000


@dataclass(frozen=True)
class Families:
    """Families and levels are numbered from 0. An array of `shape` is padded for the families with fewer levels."""

    names: list[str]
    listed: pd.DataFrame  # `family`, `level` and `code`; a level may have several codes
    family_of_code: np.ndarray  # by code of the data, and last for no code; -1 if it is in none
    level_of_code: np.ndarray

    @classmethod
    def of(cls, given: list[list[str]] | pd.DataFrame, codes: pd.Index) -> "Families":
        """`codes` are the data's."""
        listed = _from_lists(given) if isinstance(given, list) else given
        listed = read_list(listed, KEY, texts=["family", "code"], numbers=["level"])
        require_each_once(listed["code"], KEY, "level")
        family, _ = pd.factorize(listed["family"].map(fold))
        names = listed["family"].groupby(family).first().tolist()
        level = listed["level"].groupby(family).rank(method="dense").astype(int) - 1
        listed = listed.assign(family=family, level=level)
        _require_ladders(names, listed)
        if LEVELS in codes:
            raise InputError(f"gaming.codes has a code {LEVELS!r}, which is the name of the findings of {KEY}.")
        position = positions_in(listed["code"].tolist(), codes)
        position = np.append(position, -1)
        return cls(
            names=names,
            listed=listed,
            family_of_code=np.append(family, -1)[position],
            level_of_code=np.append(level, -1)[position],
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.names), self.listed["level"].max() + 1

    @cached_property
    def n_codes(self) -> np.ndarray:
        """By family and level."""
        n_codes = np.zeros(self.shape, dtype=int)
        np.add.at(n_codes, (self.listed["family"], self.listed["level"]), 1)
        return n_codes

    @property
    def has_level(self) -> np.ndarray:
        return self.n_codes > 0

    @cached_property
    def labels(self) -> pd.Series:
        """By family and level, its codes."""
        return self.listed.groupby(["family", "level"])["code"].agg("/".join)

    @property
    def is_member(self) -> np.ndarray:
        """By code of the data."""
        return self.family_of_code[:-1] >= 0

    def stated_prices(self, price_list: PriceList) -> np.ndarray:
        """By family and level. A family that the data lacks need have none."""
        listed = self.listed.assign(price=price_list.of(self.listed["code"]))
        listed = listed[listed["family"].isin(self.family_of_code)]
        unpriced = listed["code"][listed["price"].isna()]
        if len(unpriced):
            raise InputError(f"{prices.KEY} has no price for {listing(unpriced)}, which {KEY} lists.")
        by_level = listed.groupby(["family", "level"], as_index=False)["price"].mean()
        stated = np.full(self.shape, np.nan)
        stated[by_level["family"], by_level["level"]] = by_level["price"]
        for family, level in np.argwhere(np.diff(stated) < 0)[:1]:
            raise self.out_of_order(family, level, level + 1, f"by {prices.KEY}")
        return stated

    def out_of_order(self, family: int, lower: int, higher: int, evidence: str) -> InputError:
        return InputError(
            f"{KEY} must list each family from its cheapest level to its dearest. But {evidence}, "
            f"{self.labels[family, higher]!r} pays less than {self.labels[family, lower]!r}, which comes before it."
        )


def _from_lists(families: list[list[str]]) -> pd.DataFrame:
    rows = []
    for codes in families:
        name = f"{codes[0]} to {codes[-1]}"
        for level, code in enumerate(codes):
            rows.append({"family": name, "level": level, "code": code})
    return pd.DataFrame(rows)


def _require_ladders(names: list[str], listed: pd.DataFrame) -> None:
    if len(names) > MAX_FAMILIES:
        raise InputError(f"{KEY} has {len(names):,} families; the limit is {MAX_FAMILIES:,}.")
    n_levels = listed.groupby("family")["level"].nunique()
    for name, n in zip(names, n_levels, strict=True):
        if not 2 <= n <= MAX_LEVELS:
            raise InputError(f"{KEY}: the family {name!r} has {n} level(s). It takes from 2 to {MAX_LEVELS}.")
