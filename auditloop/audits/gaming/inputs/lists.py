"""The user's further tables about codes."""

from dataclasses import dataclass

import pandas as pd

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.inputs.code_groups import CodeGroups
from auditloop.audits.gaming.inputs.prices import PriceList
from auditloop.core.errors import InputError


@dataclass(frozen=True)
class CodeLists:
    levels: list[list[str]] | pd.DataFrame | None = None
    prices: PriceList | None = None
    groups: CodeGroups | None = None

    @classmethod
    def of(
        cls,
        config: GamingConfig,
        levels: pd.DataFrame | None,
        prices: pd.DataFrame | None,
        code_groups: pd.DataFrame | None,
    ) -> "CodeLists":
        _require_table("levels", config.levels, levels)
        _require_table("prices", config.prices, prices)
        _require_table("code_groups", config.code_groups, code_groups)
        return cls(
            levels=config.levels if isinstance(config.levels, list) else levels,
            prices=None if prices is None else PriceList.read(prices),
            groups=None if code_groups is None else CodeGroups.read(code_groups),
        )


def _require_table(name: str, setting: object, table: pd.DataFrame | None) -> None:
    """A run reads the file that the config names. A caller of `audit_gaming` gives its rows."""
    names_a_file = isinstance(setting, str)
    if names_a_file and table is None:
        raise InputError(f"gaming.{name} names a file, which audit_gaming does not read. Pass its rows as {name}=.")
    if table is not None and not names_a_file:
        raise InputError(f"{name}= is the rows of the file that gaming.{name} names. Set that key to any name.")
