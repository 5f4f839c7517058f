"""`gaming.prices`: what each code pays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.code_groups import GroupedCodes
from auditloop.audits.gaming.inputs.code_lists import positions_in, read_list, require_each_once
from auditloop.audits.gaming.inputs.code_sets import each_once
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


@dataclass(frozen=True)
class ListedPayments:
    """A row's payment as the sum of its codes' prices, each once.

    A code with no price of its own has that of its dearest group. A row is paid for such a group once.
    """

    item_of_code: np.ndarray  # by code of the data, and last for no code: what it is paid as, or -1
    price_of_item: np.ndarray  # with a last 0, for -1
    has_price: np.ndarray  # by audited code; for a group, whether it or any of its codes has one

    @classmethod
    def of(cls, price_list: PriceList, codes: pd.Index, grouped: GroupedCodes) -> "ListedPayments":
        """`codes` are the data's. The items are those, and then the audited codes."""
        own_price = price_list.of(codes)
        audited_price = price_list.of(grouped.names)
        groups = grouped.of_code[:-1]
        is_group = np.append(~grouped.names.isin(codes), False)
        group_price = np.append(np.nan_to_num(audited_price, nan=-1), -1)
        group_price = np.where(is_group, group_price, -1)[groups]
        each_code = np.arange(len(codes))
        dearest = groups[each_code, group_price.argmax(axis=1)]
        item = np.where(group_price.max(axis=1) >= 0, len(codes) + dearest, -1)
        item = np.where(np.isnan(own_price), item, each_code)
        has_price = np.isin(np.arange(len(grouped.names)), groups[item >= 0])
        return cls(
            item_of_code=np.append(item, -1),
            price_of_item=np.concatenate([own_price, audited_price, [0]]),
            has_price=has_price,
        )

    def lacks_a_price(self, written: np.ndarray) -> np.ndarray:
        """By row: whether it has codes, and none has a price. Most of a claim's diagnoses have none."""
        has_code = (written >= 0).any(axis=1)
        has_price = (self.item_of_code[written] >= 0).any(axis=1)
        return has_code & ~has_price

    def paid(self, written: np.ndarray, are_claims: bool) -> np.ndarray:
        """A line of an unlisted code has no known payment. A claim has that of its other codes."""
        items = each_once(self.item_of_code[written])
        paid = self.price_of_item[items].sum(axis=1)
        if not are_claims:
            paid[items[:, 0] < 0] = np.nan
        return paid
