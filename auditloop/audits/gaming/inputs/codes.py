"""The column of codes, or the several columns of a claim, from their cells to the codes that are audited."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from auditloop.audits.gaming.config import CODES_KEY, GamingConfig
from auditloop.audits.gaming.inputs.code_groups import GroupedCodes
from auditloop.audits.gaming.inputs.code_sets import each_once
from auditloop.audits.gaming.inputs.lists import CodeLists
from auditloop.audits.gaming.inputs.peer_groups import EncodedColumn, cross_tabulate, without_blanks
from auditloop.audits.gaming.inputs.prices import ListedPayments
from auditloop.audits.gaming.inputs.spellings import merge_spellings
from auditloop.core import column_patterns
from auditloop.core.errors import InputError, listing
from auditloop.core.roles import Roles
from auditloop.data.engine.grouping import Categories
from auditloop.data.engine.partitions import Rows


@dataclass(frozen=True)
class CodeColumns:
    columns: list[str]
    written: Categories  # the cells of all the columns, with one name for the spellings of a code
    grouped: GroupedCodes
    listed_payments: ListedPayments | None  # with `gaming.prices`, in place of `gaming.paid`
    are_claims: bool  # whether a row may have any number of codes, and not just one
    n_merged_spellings: int  # that were taken for another of the same code

    @classmethod
    def fit(
        cls, rows: Rows, config: GamingConfig, roles: Roles, lists: CodeLists, agents: EncodedColumn
    ) -> "CodeColumns":
        columns = _find_columns(list(rows.head), config, roles)
        if config.has_several_code_columns:
            as_spelled = without_blanks(Categories.of_columns(rows, columns, CODES_KEY, roles))
            if as_spelled.names.empty:
                raise InputError(f"{CODES_KEY}: the columns {listing(columns)} are empty throughout.")
        else:
            as_spelled = Categories.of(rows, columns[0], roles)
        written = merge_spellings(as_spelled, partial(_count_listings, rows, agents, columns, as_spelled))
        grouped = GroupedCodes.each_alone(written.names)
        are_claims = config.has_several_code_columns
        if lists.groups:
            grouped = lists.groups.apply(written.names)
            are_claims |= lists.groups.most_groups > 1
        listed_payments = None
        if lists.prices and not config.paid:
            listed_payments = ListedPayments.of(lists.prices, written.names, grouped)
        return cls(
            columns=columns,
            written=written,
            grouped=grouped,
            listed_payments=listed_payments,
            are_claims=are_claims,
            n_merged_spellings=len(as_spelled.names) - len(written.names),
        )

    @property
    def names(self) -> pd.Index:
        """Of the codes that are audited: the groups, and the codes in none."""
        return self.grouped.names

    def as_written(self, frame: pd.DataFrame) -> np.ndarray:
        """Rows by columns: numbers among `written.names`, or -1."""
        by_column = [self.written.codes(frame[name]) for name in self.columns]
        return np.column_stack(by_column)

    def audited(self, written: np.ndarray) -> np.ndarray:
        """Numbers among `names`, or -1. A row has each once."""
        by_group = self.grouped.of_code[written]
        n_rows, n_columns, most_groups = by_group.shape
        return each_once(by_group.reshape(n_rows, n_columns * most_groups))


def _find_columns(header: Sequence[str], config: GamingConfig, roles: Roles) -> list[str]:
    """A pattern passes over the columns that the config names for something else."""
    taken = {*config.columns, *config.covariates, *roles.role_columns().values(), *roles.protected}
    free = [name for name in header if name not in taken]
    columns = []
    for name in config.code_columns:
        if column_patterns.is_pattern(name):
            column_patterns.require_match(free, name, CODES_KEY)
            columns += column_patterns.matching(free, [name])
        else:
            columns.append(name)
    return list(dict.fromkeys(columns))


def _count_listings(rows: Rows, agents: EncodedColumn, columns: list[str], spelled: Categories) -> sparse.csr_array:
    """Agents by spellings, over all the columns."""
    first, *others = [cross_tabulate(rows, agents, EncodedColumn(name, spelled)) for name in columns]
    return sum(others, first)
