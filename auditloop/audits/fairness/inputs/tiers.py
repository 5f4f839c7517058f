"""The steps of an ordered decision. Each is a yes or no: that tier or a better one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditloop.core import unknowns, values
from auditloop.core.errors import InputError, listing, require_columns
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows


@dataclass(frozen=True)
class TierStep:
    roles: Roles
    position: int  # of its tier, from 0 for the best

    @property
    def tier(self) -> str:
        return values.show(self.roles.tiers[self.position])

    @property
    def is_last(self) -> bool:
        """Whether only the worst tier falls short of it."""
        return self.position == len(self.roles.tiers) - 2

    @property
    def is_plain(self) -> bool:
        """Whether it divides the tiers as the favourable decision does."""
        verdicts = self.roles.judge_values(self.roles.tiers, "decision")
        reaches = np.arange(len(verdicts)) <= self.position
        return bool(np.array_equal(verdicts, reaches))

    def reached(self, frame: pd.DataFrame) -> np.ndarray:
        """1.0, 0.0 or, where a row is in no tier, NaN."""
        position_of = {values.meaning(tier): position for position, tier in enumerate(self.roles.tiers)}
        codes, seen = pd.factorize(frame[self.roles.decision])
        by_code = np.full(len(seen) + 1, np.nan)
        for code, value in enumerate(seen):
            position = position_of.get(values.meaning(value))
            if position is not None:
                by_code[code] = position <= self.position
        return by_code[codes]


def tier_steps(roles: Roles, basis: str) -> list[TierStep]:
    """None unless the logged decisions are what is audited."""
    if basis != "decision":
        return []
    return [TierStep(roles, position) for position in range(len(roles.tiers) - 1)]


def require_tiers_fit(rows: Rows, roles: Roles) -> None:
    """A decided value needs a tier. So does any other where a tier never occurs, since that may be its misspelling."""
    column = str(roles.decision)
    require_columns(rows.head, [column], "data.decision")
    seen = rows.counts(column).index
    tiers = values.meanings(roles.tiers)
    has_every_tier = tiers <= values.meanings(seen)
    verdicts = roles.judge_values(seen, "decision")
    unlisted = []
    for value, verdict in zip(seen, verdicts, strict=True):
        meaning = values.meaning(value)
        if meaning in tiers:
            continue
        is_explained = has_every_tier or unknowns.means_undecided(meaning, "decision")
        if not np.isnan(verdict) or not is_explained:
            unlisted.append(values.show(value))
    if unlisted:
        raise InputError(
            f"data.tiers lacks {len(unlisted):,} of the values of {column!r}. Add them in their order, best first, "
            "or list in data.missing those that are no decision.",
            cells=f"They are {listing(sorted(unlisted))}.",
        )
