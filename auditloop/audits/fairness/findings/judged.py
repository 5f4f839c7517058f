"""How the rows of the tables answer to findings."""

from typing import Any

Row = dict[str, Any]
GroupKey = tuple[str, str | None]  # an attribute, and one of its groups
RATE_CHECKS = ("impact_ratio", "refusal_ratio")


def key_of(row: Row) -> GroupKey:
    return row["attribute"], row["group"]


def as_judged(row: Row) -> Row:
    """A row of `fairness_adjusted` as its finding has it: with the doubly robust estimate, where the two disagree."""
    regression = row["estimate"]
    doubly_robust = row["flexible"]
    if row["agrees"] is not False or not regression or doubly_robust is None:
        return row
    judged = row | {"estimate": doubly_robust}
    if row["standardised"] is not None:
        judged["standardised"] *= doubly_robust / regression
    return judged
