"""What an audit tells the monitor of its agents in one period."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from auditloop.core.findings import About
from auditloop.core.reviews import Review


@dataclass(frozen=True, eq=False)
class Excesses:
    """Every agent's figure on every outcome in one period, as a table, since there may be a million.

    Args:
        attribute: The column of agents.
        about: What an agent and an outcome are, as in the finding on them.
        rows: With the `COLUMNS`, of which all but the first five may be null.
        are_counts: Whether `value` is the rate of a code, with a `size`. Otherwise it is an excess, with an `error`.
        min_reports: Of a code among peers, in all periods so far, for it to be watched.
        is_complete: Whether an agent with no row for a code did not report it.
        is_share: Whether `value` is an estimate of a share of its reports, which may lie outside 0 to 1.
        reviews: All that the run was given, of whichever period.
    """

    COLUMNS: ClassVar[list[str]] = [
        "agent",
        "outcome",
        "peer_group",  # null if all are peers
        "n",  # the agent's rows
        "value",
        "error",
        "max_bias",  # how far from `value` the truth could be at any sample size
        "spread_scale",  # if ordinary agents do not all vary alike, a number that this one's variation goes with
        "as_percent",
        "matters",  # the excess that must be ruled out for it to be `ok`
        "size",  # the effective sample size of a rate
        "expected",  # what its peers would report for its cases; without it, their plain rate is taken
        "expected_error",
        "imbalance",  # the standardised mean difference between its cases and its peers'
        "false_rate",  # the rate of its false reports, estimated from downstream outcomes
        "false_error",
        "cheaper",  # 1 if the outcome costs less than what it would replace, and 0 if not
        "withheld",  # of a flag: 1 if its finding is no warning, and 0 if it is
        "relative_q",  # of a flag: its q-value, over the highest that is flagged
        "rate",  # what it reports, of which `value` is the excess; not for counts
        "cases",  # its rows, or their weight, in the run's own period, without those of a lookback
        "cases_rate",  # what it reported in those
        "cases_expected",  # what its peers would have
        "uplift",  # what one excess report was paid beyond what was due
        "uplift_low",
        "uplift_high",
    ]

    attribute: str | None
    about: Callable[[str, str], About]
    rows: pd.DataFrame
    are_counts: bool = False
    min_reports: int = 0
    is_complete: bool = False
    is_share: bool = False
    reviews: Sequence[Review] = ()
