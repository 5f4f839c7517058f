"""The period from which a score's drift is measured."""

import hashlib
from dataclasses import dataclass
from typing import Literal

import pandas as pd

# Among a run's hashes: of the baseline's rows, and of its name.
ROWS_HASH = "score_baseline"
PERIOD_HASH = "score_baseline_period"
NoBaselineReason = Literal["no_period", "is_baseline", "looks_back", "too_early", "few_rows", "unreadable"]


@dataclass(frozen=True)
class ScoreBaseline:
    """Either `rows`, or the `reason` why a run has none to be compared with."""

    period: str | None = None
    rows: pd.DataFrame | None = None
    reason: NoBaselineReason | None = None
    error: str = ""  # why it is unreadable


def period_hash(period: object) -> str:
    return hashlib.sha256(str(period).encode()).hexdigest()
