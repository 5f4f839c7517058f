"""The charts and grids of the fairness section's rates. Their words are in section.html."""

import math
from functools import partial

from auditloop.audits.fairness.config import fixes_reference, is_explained
from auditloop.audits.fairness.methods.impact_ratio import FOUR_FIFTHS
from auditloop.audits.fairness.report import decisions, review_section, score_section, why_section
from auditloop.audits.fairness.report.points import RATIO_AXIS, point, ratio_point
from auditloop.audits.fairness.report.vocabulary import vocabulary_of
from auditloop.audits.fairness.tables import UNKNOWN_GROUP
from auditloop.core.roles import JOIN
from auditloop.core.trades import is_hiring
from auditloop.core.wording.figures import NOTHING, beside, count, yes_no
from auditloop.reports.kit import charts
from auditloop.reports.kit.view import MAX_PARTS, Badge, Grid, Row, Source, distinct, having, plain, ranged

MAX_CHARTED = 25
MAX_LISTED = 200
_NOT_OF_THE_REFERENCE = ("ratio_low", "ratio_high", "below_four_fifths", "significant")  # it is not set against itself
_RATE_AXIS = charts.Axis("Share of the group", ".0%")


def build(source: Source) -> Row:
    groups = source.rows("fairness_groups")
    errors = source.rows("fairness_errors")
    attributes = distinct(groups, "attribute")
    parts = []
    for attribute in attributes[:MAX_PARTS]:
        part = _part(
            source,
            attribute,
            groups=having(groups, attribute=attribute),
            errors=having(errors, attribute=attribute),
        )
        parts.append(part)
    in_the_tables = []
    for finding in having(source.findings("fairness"), check="impact_ratio"):
        if finding["group"]:
            in_the_tables.append(finding["key"])
    first_group = groups[0] if groups else {}
    return {
        "parts": parts,
        "is_hiring": is_hiring(source.config),
        "told": in_the_tables,
        "more_parts": len(attributes[MAX_PARTS:]),
        "basis": first_group.get("basis"),
        "favourable": first_group.get("favourable"),
        "weight": source.config["data"].get("weight"),
        **decisions.build(source),
        "score_quality": score_section.build(source),
        **why_section.build(source),
        **review_section.build(source),
    }


def _part(source: Source, attribute: str, groups: list[Row], errors: list[Row]) -> Row:
    findings = source.rows("findings", check=["impact_ratio"], attribute=[attribute])
    limits = distinct(findings, "limit")
    limit = limits[0] if limits else FOUR_FIFTHS
    references = distinct(groups, "reference_group")
    settings = source.config["fairness"]
    fixed = settings.get("reference", {})
    columns = attribute.split(JOIN)
    is_score = groups[0]["basis"] == "score"
    rate_name = "Scoring rate" if is_score else vocabulary_of(source.config).selection_rate.capitalize()
    groups = _with_verdicts(source, groups, findings)
    n_unknown = None
    if attribute not in source.incomplete:
        n_unknown = _count_unknown(groups)
    errors_grid = None
    if is_explained(fixed, attribute):
        errors_grid = _errors_grid(source, errors)
    return {
        "attribute": attribute,
        "reference": references[0] if references else None,
        "is_fixed": fixes_reference(fixed, attribute, columns),
        "has_higher_rate": any(map(_is_above_reference, groups)),
        "charts": _charts(source, groups, rate_name, limit),
        "n_unknown": n_unknown,
        "rates": _rates_grid(source, groups, rate_name, limit),
        "errors": errors_grid,
    }


def _with_verdicts(source: Source, groups: list[Row], findings: list[Row]) -> list[Row]:
    """If there are too many to chart, the unknown and the worst off come first."""
    verdicts = {}
    for finding in having(findings, audit="fairness", detail=None):
        if finding["group"]:
            verdicts[finding["group"]] = finding | {"status": source.status_of(finding)}
    shown = []
    for group in groups:
        verdict = verdicts.get(group["group"])
        shown.append(_as_shown(group, verdict))
    if len(shown) > MAX_CHARTED:
        shown.sort(key=_unknown_then_worst_off)
    return shown


def _as_shown(group: Row, verdict: Row | None) -> Row:
    """With its `status` and `note`.

    The stored table leaves out a group that the law lets it, but a verdict is never shown without its figure.
    """
    name = group["group"]
    reason = group["reason"]
    shown = group | {"status": None, "note": reason}
    if name and name == group["reference_group"]:
        shown["note"] = "reference group"
        return shown | dict.fromkeys(_NOT_OF_THE_REFERENCE)
    if verdict is None:
        return shown
    shown["status"] = verdict["status"]
    if group["impact_ratio"] is None and verdict["value"] is not None:
        shown["impact_ratio"] = verdict["value"]
        shown["ratio_low"] = verdict["low"]
        shown["ratio_high"] = verdict["high"]
        if reason:
            shown["note"] = f"{reason}, but enough for a verdict"
    return shown


def _unknown_then_worst_off(group: Row) -> tuple[bool, float]:
    ratio = group["impact_ratio"]
    is_known = group["group"] is not None
    if ratio is None:
        return is_known, math.inf
    return is_known, ratio


def _is_above_reference(group: Row) -> bool:
    ratio = group["impact_ratio"]
    return ratio is not None and ratio > 1


def _count_unknown(groups: list[Row]) -> str:
    n_unknown = 0
    for group in having(groups, reason=UNKNOWN_GROUP):
        n_unknown += group["n"]
    return count(n_unknown)


def _charts(source: Source, groups: list[Row], rate_name: str, limit: float) -> list[charts.Chart | None]:
    rates = []
    ratios = []
    for group in source.shown(groups)[:MAX_CHARTED]:
        label = source.group(group)
        rates.append(point(label, group, "rate"))
        if group["impact_ratio"] is not None:
            ratios.append(ratio_point(label, group))
    limit_name = "four fifths" if limit == FOUR_FIFTHS else "limit"
    return [
        charts.intervals(rate_name, rates, _RATE_AXIS),
        charts.intervals("Impact ratio", ratios, RATIO_AXIS, {limit_name: limit}),
    ]


def _rates_grid(source: Source, groups: list[Row], rate_name: str, limit: float) -> Grid:
    vocabulary = vocabulary_of(source.config)
    show_ratio = partial(_beside_both_limits, limit)
    columns = {
        "Group": source.group,
        vocabulary.n_cases: plain("n", count),
        vocabulary.n_selected: plain("n_favourable", count),
        "Undecided": _undecided,
        rate_name: ranged("rate", ends="ci"),
        "Impact ratio": ranged("impact_ratio", show_ratio, "ratio"),
        "Below four fifths": plain("below_four_fifths", yes_no),
        "Significant": plain("significant", yes_no),
        "Verdict": _verdict,
        "Note": plain("note"),
    }
    return source.grid(groups, columns, most=MAX_LISTED)


def _errors_grid(source: Source, errors: list[Row]) -> Grid:
    columns = {
        "Group": source.group,
        "True outcome favourable": plain("n_deserving", count),
        "Wrongly refused": ranged("wrongly_refused"),
        "True outcome unfavourable": plain("n_undeserving", count),
        "Wrongly accepted": ranged("wrongly_accepted"),
        "Note": plain("reason"),
    }
    return source.grid(errors, columns)


def _undecided(group: Row) -> str:
    return count(group["n_undecided"] or None)


def _verdict(group: Row) -> str:
    status = group["status"]
    return Badge(status) if status else NOTHING


def _beside_both_limits(limit: float, ratio: float | None) -> str:
    """With the digits that tell it from four fifths and from the user's limit."""
    beside_four_fifths = beside(FOUR_FIFTHS)(ratio)
    beside_limit = beside(limit)(ratio)
    return max(beside_four_fifths, beside_limit, key=len)
