"""An item of the first screen, and what the audits write theirs with."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from auditloop.core.findings import CROSSED, WORST_FIRST, severity_rank
from auditloop.core.values import fold
from auditloop.core.wording.figures import Formatter, span
from auditloop.core.wording.names import parts_of
from auditloop.reports.kit.view import Row


@dataclass(frozen=True)
class Headline:
    """One thing that is wrong, told for a reader who does not write code.

    If none of its findings crosses a limit, it is shown briefly, under a heading of its own: `says`, `sure` and `why`.

    Args:
        findings: The rows of `findings` that it tells, the leading one first.
        says: Who, and how much.
        sure: How sure that is; see `confidence_text`.
        how_many: The people, cases or money that bear it.
        next_step: What the audit supports doing.
        harm: By which items are ordered; see `harm_of`.
        why: What is known of the cause.
        also: A few words on each related finding. Those on an undetermined one should say so, as the page only
            counts them.
        since: When it began, if the audit knows. Once there are earlier periods, the onset of its breach is shown.
        is_assumed: Whether it rests on assumed costs, and so stands under all that is measured.
        mends: An attribute, if this is told as the next step of the gaps by that attribute where there are any.
        file: One of the run's files that the next step needs.
        so_far: What the periods up to this one show together. The page fills it in.
        is_significant: Whether it tells a statistically significant gap. If that crosses no limit, it is on the first
            screen however many others there are, and with its next step.
        facts: Further lines after the next step, each with its label. They go with an item that `mends` another.
        mends_checks: The checks whose gaps it `mends`, such as `fairness.impact_ratio`, the best suited first. By
            default any.
    """

    findings: Sequence[Row]
    says: str
    sure: str = ""
    how_many: str = ""
    next_step: str = ""
    harm: float = 0.0
    why: str = ""
    also: Sequence[str] = ()
    since: str = ""
    is_assumed: bool = False
    mends: str | None = None
    file: str | None = None
    so_far: str = ""
    is_significant: bool = False
    facts: Sequence[tuple[str, str]] = ()
    mends_checks: Sequence[str] = ()

    @property
    def status(self) -> str:
        statuses = [finding["status"] for finding in self.findings]
        return min(statuses, key=WORST_FIRST.index)

    @property
    def is_crossed(self) -> bool:
        return self.status in CROSSED

    @property
    def keys(self) -> set[str]:
        return {finding["key"] for finding in self.findings}

    @property
    def n_undetermined(self) -> int:
        """Of its questions. One that this period leaves open may have been settled by the monitor."""
        open_keys = self.keys
        for finding in self.findings:
            if finding["status"] != "undetermined":
                open_keys.discard(finding["key"])
        return len(open_keys)


def harm_of(finding: Row) -> float:
    """A score to order findings by: size² * log10(10 + the people affected), with a size from 0 to 1."""
    if finding["value"] is None:
        return 0.0
    size = max(_size(finding), 0)
    n_affected = finding.get("affected") or finding.get("n") or 0
    return size**2 * math.log10(10 + n_affected)


def _size(finding: Row) -> float:
    """A ratio's is its distance from 1, and any other figure's is figure / (figure + 2 limit)."""
    limit = finding["limit"]
    if finding["limit_side"] == "min":
        return 1 - _mildest(finding, "high") / max(limit or 1, 1)
    figure = _mildest(finding, "low")
    if limit is not None and limit > 1 and finding["unit"] != "amount":
        return 1 - 1 / max(figure, 1)
    if figure <= 0:
        return 0
    scale = 2 * (limit or 0.1)
    return figure / (figure + scale)


def _mildest(finding: Row, end: str) -> float:
    """A figure that has crossed its limit counts by this end of its confidence interval."""
    if finding["status"] in CROSSED and finding[end] is not None:
        return finding[end]
    return finding["value"]


def estimate_is_past_limit(finding: Row) -> bool:
    """Whether it has crossed its limit, or is undetermined with a point estimate past it."""
    if finding["status"] != "undetermined":
        return finding["status"] in CROSSED
    value = finding["value"]
    limit = finding["limit"]
    if value is None or limit is None:
        return False
    if finding["limit_side"] == "min":
        return value < limit
    return value > limit


def gravest_first(findings: Iterable[Row]) -> list[Row]:
    return sorted(findings, key=_gravity)


def _gravity(finding: Row) -> tuple[int, float]:
    return severity_rank(finding), -harm_of(finding)


def folded(findings: Iterable[Row]) -> list[list[Row]]:
    """Each finding under the first that is about some of the same people, or else at the head of a list of its own."""
    clusters: list[list[Row]] = []
    for finding in findings:
        groups = _groups_of(finding)
        for cluster in clusters:
            if groups & _groups_of(cluster[0]):
                cluster.append(finding)
                break
        else:
            clusters.append([finding])
    return clusters


def contains(wider: Row, finding: Row) -> bool:
    """Whether a finding is on an intersection, of which the other's group is a part."""
    if not (wider["group"] and finding["group"]):
        return False
    return _groups_of(wider) < _groups_of(finding)


def _groups_of(finding: Row) -> set[tuple[str, str]]:
    """Each part of an intersection is one."""
    groups = set()
    parts = parts_of(finding["attribute"], finding["group"])
    for column, value in parts:
        group = fold(value or "")
        groups.add((column, group))
    return groups


def confidence_text(finding: Row, show: Formatter, confidence: float = 0.95) -> str:
    """A finding's confidence interval in words, or its one-sided bound, or nothing if it has neither."""
    low = _finite(finding["low"])
    high = _finite(finding["high"])
    if low is None and high is None:
        return ""
    if low is None:
        ends = f"bound: at most {show(high)}"
    elif high is None:
        ends = f"bound: at least {show(low)}"
    else:
        ends = f"interval: {span(low, high, show)}"
    sentence = f"{confidence:.0%} confidence {ends}"
    if finding["status"] == "undetermined":
        sentence += ", which does not settle it"
    return sentence


def _finite(end: float | None) -> float | None:
    if end is None or math.isinf(end):
        return None
    return end
