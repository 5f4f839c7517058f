"""`gaming.code_groups`: codes that are audited together, as one."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.code_lists import positions_in, read_list
from auditloop.core.errors import InputError, listing
from auditloop.core.text import TEXT
from auditloop.core.values import fold

KEY = "gaming.code_groups"


@dataclass(frozen=True)
class GroupedCodes:
    """A code in no group is audited as itself, and a code in several counts in each."""

    names: pd.Index  # of what is audited
    of_code: np.ndarray  # by code of the data, and last for no code: its numbers among those, padded with -1
    n_groups: int = 0  # they come first among `names`

    @classmethod
    def each_alone(cls, codes: pd.Index) -> "GroupedCodes":
        numbers = np.append(np.arange(len(codes)), -1)
        return cls(codes, numbers[:, None].astype(np.int32))


@dataclass(frozen=True)
class CodeGroups:
    names: list[str]
    codes: list[str]
    groups_of_code: list[list[int]]

    @classmethod
    def read(cls, table: pd.DataFrame) -> "CodeGroups":
        listed = read_list(table, KEY, texts=["code", "group"])
        group, _ = pd.factorize(listed["group"].map(fold))
        names = listed["group"].groupby(group).first()
        groups_of_code = defaultdict(set)
        for code, number in zip(listed["code"], group.tolist(), strict=True):
            groups_of_code[fold(code)].add(number)
        return cls(
            names=names.tolist(),
            codes=list(groups_of_code),
            groups_of_code=list(map(sorted, groups_of_code.values())),
        )

    @property
    def most_groups(self) -> int:
        """That one code is in."""
        return max(map(len, self.groups_of_code))

    def apply(self, codes: pd.Index) -> GroupedCodes:
        """`codes` are the data's."""
        position = positions_in(self.codes, codes)
        is_alone = position < 0
        if is_alone.all():
            raise InputError(
                f"{KEY} lists none of the data's codes.",
                cells=f"It has {listing(self.codes, 3)}, and the data has {listing(codes, 3)}.",
            )
        alone = codes[is_alone]
        self._require_own_names(alone)
        of_code = np.full((len(codes) + 1, self.most_groups), -1, dtype=np.int32)
        of_code[np.flatnonzero(is_alone), 0] = len(self.names) + np.arange(len(alone))
        for code in np.flatnonzero(~is_alone):
            groups = self.groups_of_code[position[code]]
            of_code[code, : len(groups)] = groups
        names = pd.Index([*self.names, *alone], dtype=TEXT)
        return GroupedCodes(names, of_code, len(self.names))

    def require_ungrouped(self, levels: pd.Series) -> None:
        """A level that is in a group would never be seen."""
        is_group = levels.map(fold).isin(map(fold, self.names))
        codes = levels[~is_group]
        grouped = codes[positions_in(self.codes, codes) >= 0]
        if len(grouped):
            raise InputError(
                f"gaming.levels lists {listing(grouped)}, which {KEY} puts in a group. "
                "List the group as the level, or take the code out of it."
            )

    def _require_own_names(self, ungrouped: pd.Index) -> None:
        taken = set(map(fold, ungrouped))
        for name in self.names:
            if fold(name) in taken:
                raise InputError(f"{KEY}: the group {name!r} has the name of a code that is in no group. Rename it.")
