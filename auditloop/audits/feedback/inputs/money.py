"""Each case's amount of money."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditloop.core import values
from auditloop.core.errors import InputError, require_columns
from auditloop.core.unknowns import outermost
from auditloop.data.engine.partitions import Rows
from auditloop.data.quality import special_values


@dataclass(frozen=True)
class AmountColumn:
    """What is decided once for the whole table, so that each partition of it is read alike."""

    name: str
    codes: np.ndarray  # such as 999999999, which stand for "not known"

    @classmethod
    def of(cls, rows: Rows, name: str) -> "AmountColumn":
        require_columns(rows.head, [name], "feedback.amount")
        if not values.is_numeric(rows.head[name]):
            raise InputError(f"feedback.amount: the column {name!r} must hold amounts of money.")
        extremes, n_positive, n_negative = rows.add_up(partial(_survey, name))
        if n_negative >= n_positive:
            raise InputError(
                f"feedback.amount: {name!r} has {n_positive:,} amounts above 0, and {n_negative:,} below. "
                "Give what each case is worth as a positive number, in data.prepare if need be."
            )
        return cls(name, special_values.amount_codes(np.array(sorted(extremes))))

    def read(self, frame: pd.DataFrame) -> np.ndarray:
        """NaN where it is empty, a code, or negative, as a refund is."""
        amounts = special_values.without(values.numbers(frame[self.name]), self.codes)
        is_usable = np.isfinite(amounts) & (amounts >= 0)
        return np.where(is_usable, amounts, np.nan)


def _survey(name: str, frame: pd.DataFrame) -> tuple[set[float], int, int]:
    amounts = values.numbers(frame[name])
    return set(outermost(amounts)), int((amounts > 0).sum()), int((amounts < 0).sum())
