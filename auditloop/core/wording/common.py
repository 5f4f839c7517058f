"""The templates that every audit shares: the verdict against a limit, and what would settle an open one."""

from typing import TYPE_CHECKING

from auditloop.core.wording.figures import ratio_limit
from auditloop.core.wording.names import Names
from auditloop.core.wording.templates import Templates

if TYPE_CHECKING:
    from auditloop.core.findings import Finding

TEMPLATES = Templates("common")


@TEMPLATES.add
def plain_text(finding: "Finding", names: Names, *, text: str) -> str:
    """A sentence that was given whole, as a plug-in with no templates gives it."""
    return text


@TEMPLATES.add
def verdict(finding: "Finding", names: Names, *, side: str) -> str:
    past = "above" if side == "max" else "below"
    limit = show_limit(finding)
    if finding.status == "undetermined":
        return f"The data cannot tell whether the true figure is {past} the limit of {limit}."
    if finding.status == "ok":
        return f"That is within the limit of {limit}."
    return f"That is {past} the limit of {limit}."


@TEMPLATES.add
def rows_to_settle(finding: "Finding", names: Names, *, multiple: int, rows: float | None) -> str:
    if rows is None:
        return f"About {multiple:,} times as many rows would probably settle it."
    return f"About {rows:,.0f} rows, {multiple:,} times as many, would probably settle it."


@TEMPLATES.add
def out_of_reach(finding: "Finding", names: Names, *, multiple: int) -> str:
    return f"More rows are unlikely to settle it soon: it would take over {multiple:,} times as many."


@TEMPLATES.add
def tipped_by_unknown_rows(finding: "Finding", names: Names, *, fare_worse: bool, side: str) -> str:
    """It gives no figure of those rows, since they may be too few to show."""
    fare = "worse" if fare_worse else "better"
    whose = "this group" if fare_worse else "another group"
    past = "above" if side == "max" else "below"
    return (
        f"But that leaves out rows of unknown group, which fare significantly {fare} than the rest. "
        f"If they are mostly of {whose}, the true figure could be {past} the limit of {show_limit(finding)}. "
        "To settle it, find out their groups and audit them again."
    )


@TEMPLATES.add
def unused_weight(finding: "Finding", names: Names) -> str:
    return (
        f"The {finding.audit} audit counts every row once. Its figures describe the rows, not the weighted population."
    )


@TEMPLATES.add
def no_model_yet(finding: "Finding", names: Names) -> str:
    return f"The {finding.audit} audit has no model to audit yet: the period is too early for one to be trained."


def show_limit(finding: "Finding") -> str:
    """A finding's limit, in its unit."""
    assert finding.limit is not None
    if finding.unit == "share":
        return f"{100 * finding.limit:g}%"
    if finding.unit == "points":
        return f"{100 * finding.limit:g} points"
    if finding.unit == "standard deviations":
        return f"{finding.limit:g} standard deviations"
    if finding.unit == "ratio":
        return ratio_limit(finding.limit)
    return f"{finding.limit:g}"
