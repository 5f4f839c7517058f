"""The recourse audit's items of the first screen: one for each group that has less recourse."""

import json
from collections import defaultdict
from dataclasses import dataclass

from auditloop.audits.recourse.config import LIMITS
from auditloop.audits.recourse.report.equivalent_change import equivalent_change
from auditloop.audits.recourse.report.stories import confidence_level, gap_interval, top_stories
from auditloop.core.findings import CROSSED
from auditloop.core.wording.figures import beside, count, percent
from auditloop.core.wording.names import capital
from auditloop.core.wording.templates import params_of
from auditloop.reports.kit.headlines import Headline, confidence_text, estimate_is_past_limit, harm_of
from auditloop.reports.kit.view import Row, Source, distinct, having

NEXT_STEP = "Check that the changes and their costs are realistic. If so, find out why they do less for this group."
_UNDETERMINED = "the data cannot tell whether that is past the limit"


@dataclass(frozen=True)
class _WorseOffGroup:
    attribute: str
    name: str | None


def build(source: Source) -> list[Headline]:
    by_group = defaultdict(list)
    for finding in source.findings("recourse"):
        if finding["check"] not in LIMITS or not estimate_is_past_limit(finding):
            continue
        attribute = finding["attribute"]
        name = finding["group"]
        if not name:
            name = _group_with_lowest_rate(source, attribute)
        group = _WorseOffGroup(attribute, name)
        by_group[group].append(finding)
    headlines = []
    for group, findings in by_group.items():
        headlines.append(_headline(source, group, findings))
    return headlines


def protected_reasons(source: Source) -> list[str]:
    """A notice for each protected feature that the model counts against some of those it refuses."""
    if not source.has("recourse_refusals"):
        return []
    features = set()
    for counted in source.rows("recourse_refusals"):
        features.update(json.loads(counted["protected"]))
    n_refusals = {}
    if source.has("recourse_protected_reasons"):
        for counted in source.rows("recourse_protected_reasons"):
            if not counted.get("withheld_counts"):
                n_refusals[counted["attribute"]] = counted["n"]
    notices = []
    for feature in sorted(features):
        n = n_refusals.get(feature)
        how_many = count(n) if n else "some"
        notices.append(
            f"The model uses {source.names.column(feature)}, a protected attribute, directly: "
            f"it is among the principal reasons for {how_many} of its refusals. "
            "Have that use reviewed before any notice is sent."
        )
    return notices


def _group_with_lowest_rate(source: Source, attribute: str) -> str | None:
    """Of the compared groups, if any of those may be shown."""
    groups = source.rows(
        "recourse_groups",
        attribute=[attribute],
        compared=[True],
    )
    compared = distinct(groups, "group")
    burdens = source.rows("recourse_burden", attribute=[attribute])
    rates = {}
    for burden in source.shown(burdens):
        group = burden["group"]
        if group:
            rates[group] = burden["reach"] or 0
    candidates = [group for group in rates if group in compared]
    return min(candidates or rates, key=rates.__getitem__, default=None)


def _is_settled(finding: Row) -> bool:
    return finding["status"] in CROSSED


def _is_gap(finding: Row) -> bool:
    return finding["check"] == "gap"


def _priority(finding: Row) -> tuple[bool, bool]:
    return _is_settled(finding), _is_gap(finding)


def _headline(source: Source, group: _WorseOffGroup, findings: list[Row]) -> Headline:
    findings.sort(key=_priority, reverse=True)
    lead, *others = findings
    who = source.names.who(group.attribute, str(group.name))
    if _is_gap(lead):
        says = _gap(source, lead)
        sure = _gap_interval(source, lead)
    else:
        says = _ratio(source, lead, group)
        sure = confidence_text(lead, beside(lead["limit"]))
    n_affected = lead["affected"]
    how_many = ""
    if n_affected:
        how_many = f"{count(n_affected)} refused people"
    return Headline(
        findings=findings,
        says=f"{capital(who)}: {says}.",
        sure=sure,
        how_many=how_many,
        next_step=NEXT_STEP,
        harm=max(map(_harm, findings)),
        also=_related(source, others, group),
        is_assumed=True,
    )


def _related(source: Source, findings: list[Row], group: _WorseOffGroup) -> list[str]:
    lines = []
    n_gaps = 0
    for finding in findings:
        if _is_gap(finding):
            n_gaps += 1
            continue
        line = _ratio(source, finding, group)
        if not _is_settled(finding):
            line += f" ({_UNDETERMINED})"
        lines.append(line)
    if n_gaps == 1:
        lines.append("1 other subgroup with a significant gap")
    elif n_gaps:
        lines.append(f"{n_gaps} other subgroups with a significant gap")
    return lines


def _harm(finding: Row) -> float:
    """A ratio with bounds and no estimate is here only if it is past its limit, and then counts by its mildest end."""
    if finding["value"] is None:
        finding = finding | {"value": finding["low"]}
    return harm_of(finding)


def _points(share: float) -> int:
    return round(100 * share)


def _gap(source: Source, finding: Row) -> str:
    stories = top_stories(
        source,
        attribute=finding["attribute"],
        most=source.config["recourse"]["top"],
    )
    for story in stories:
        if story.key == finding["key"]:
            return f"it is harder to overturn a refusal. Among {story.people}, {story.outcome}"
    gap = _points(finding["value"])
    return f"in one subgroup, the share whom a change gets accepted is {gap} points lower than in another group"


def _gap_interval(source: Source, finding: Row) -> str:
    level = confidence_level(source)
    ends = gap_interval(finding["low"], finding["high"], finding["limit"])
    interval = f"{level} confidence interval: a gap of {ends}"
    if _is_settled(finding):
        return interval
    return f"{interval}; {_UNDETERMINED}"


def _ratio(source: Source, finding: Row, group: _WorseOffGroup) -> str:
    """Of burden or of recourse rates. Without an estimate or the group's own figures, it gives the mildest end."""
    burdens = source.rows("recourse_burden", attribute=[group.attribute])
    burdens = having(burdens, group=group.name)
    has_estimate = burdens and finding["value"] is not None
    if finding["check"] == "reach":
        reference = _reference(source, finding, "the group with the highest rate")
        if not has_estimate:
            return f"the recourse rate is at most {_times(finding, 'high')} that of {reference}"
        rate = percent(burdens[0]["reach"])
        return f"the recourse rate is {rate}, which is {_times(finding, 'value')} that of {reference}"
    reference = _reference(source, finding, "the group with the lowest cost")
    if not has_estimate:
        return f"the mean cost of recourse is at least {_times(finding, 'low')} that of {reference}"
    ratio = _times(finding, "value")
    change = equivalent_change(source, burdens[0]["mean_cost"])
    return f"the mean cost of recourse is {ratio} that of {reference}, and is equivalent to {change}"


def _times(finding: Row, figure: str) -> str:
    show = beside(finding["limit"])
    return f"{show(finding[figure])} times"


def _reference(source: Source, finding: Row, unnamed: str) -> str:
    """A withheld finding has no parameters."""
    reference = params_of(finding).get("reference_group")
    if reference is None:
        return unnamed
    return source.names.who(finding["attribute"], reference)
