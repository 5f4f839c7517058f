"""Tiers and shortlists on the page: their parts of the section, and their sentences on the first screen."""

from auditloop.audits.fairness.findings.shortlist import shortlist_detail
from auditloop.audits.fairness.findings.tiers import reaching_detail, shortfall_detail
from auditloop.audits.fairness.methods.impact_ratio import FOUR_FIFTHS
from auditloop.audits.fairness.report.points import RATIO_AXIS, ratio_point
from auditloop.core.values import quoted, show
from auditloop.core.wording.figures import NOTHING, beside, count, percent, yes_no
from auditloop.reports.kit import charts
from auditloop.reports.kit.view import MAX_PARTS, Badge, Row, Source, distinct, having, plain, ranged

MAX_CHARTED = 24
MAX_LISTED = 200
_NOT_OF_THE_REFERENCE = ("ratio_low", "ratio_high", "significant")


def detail_for(row: Row, config: Row, check: str) -> str | None:
    """The `detail` of a check's finding on a row of `fairness_tiers` or `fairness_shortlist`."""
    if "tier" not in row:
        return shortlist_detail(config["fairness"]["shortlist"]["top"])
    if check == "refusal_ratio":
        is_last = row["step"] == len(config["data"]["tiers"]) - 1
        return None if is_last else shortfall_detail(row["tier"])
    if row["is_plain"]:
        return None
    return reaching_detail(row["tier"], is_best=row["step"] == 1)


def rows_by_question(source: Source) -> dict[tuple, Row]:
    """Under the check, attribute, group and detail of a finding on each."""
    by_question = {}
    for row in [*source.rows("fairness_shortlist"), *source.rows("fairness_tiers")]:
        for check in ("impact_ratio", "refusal_ratio"):
            detail = detail_for(row, source.config, check)
            by_question[check, row["attribute"], row["group"], detail] = row
    return by_question


def where_the_gap_lies(row: Row, source: Source) -> str:
    """Of a row of either table: the group's share of the top, or its share in each tier beside the reference's."""
    if "tier" not in row:
        return _shares(row, source)
    of_attribute = having(source.rows("fairness_tiers"), attribute=row["attribute"])
    steps = having(of_attribute, group=row["group"])
    reference_steps = having(of_attribute, group=row["reference_group"])
    if row["reference_group"] in (None, row["group"]) or len(steps) < 2 or len(reference_steps) != len(steps):
        return ""
    tiers = [quoted(show(tier)) for tier in source.config["data"]["tiers"]]
    clauses = []
    for tier, own, other in zip(tiers, _in_each_tier(steps), _in_each_tier(reference_steps), strict=True):
        clauses.append(f"{tier} {percent(own)} against {percent(other)}")
    sentence = f"Beside {source.who(reference_steps[0])}, the decisions are: {'; '.join(clauses)}."
    last = steps[-1]
    if last["rate"] >= reference_steps[-1]["rate"]:
        return f"{sentence} So the group gets {tiers[-1]} no more often."
    if last["significant"] is False:
        return f"{sentence} The gap in {tiers[-1]} is not statistically significant."
    return sentence


def how_many(affected: str, row: Row, source: Source) -> str:
    cases = f"{affected} of the group's {count(row['n'])} cases"
    if "tier" in row:
        return f"{cases} had a decision worse than {quoted(row['tier'])}"
    return f"{cases} were outside the {detail_for(row, source.config, 'impact_ratio')}"


def _in_each_tier(steps: list[Row]) -> list[float]:
    shares = []
    better = 0.0
    for reached in [*(step["rate"] for step in steps), 1.0]:
        shares.append(reached - better)
        better = reached
    return shares


def _shares(row: Row, source: Source) -> str:
    top = detail_for(row, source.config, "impact_ratio")
    shares = f"The group is {percent(row['pool_share'])} of the pool and {percent(row['top_share'])} of the {top}."
    if not source.config["fairness"]["shortlist"].get("within"):
        return shares
    return f"{shares} Drawn by lot from each list, it would be {percent(row['expected_share'])}."


def build(source: Source) -> Row:
    shortlist = source.config["fairness"].get("shortlist") or {}
    within = shortlist.get("within") or []
    return {
        "tiers": _tiers(source),
        "tier_names": list(map(show, source.config["data"].get("tiers") or [])),
        "shortlists": _shortlists(source, has_lists=bool(within)),
        "top": shortlist.get("top"),
        "within": [within] if isinstance(within, str) else within,
    }


def _tiers(source: Source) -> list[Row]:
    columns = {
        "Group": source.group,
        "Decision": _step_name,
        "Cases": plain("n", count),
        "Number": plain("n_favourable", count),
        "Rate": ranged("rate", ends="ci"),
    }
    return _parts(source, source.rows("fairness_tiers"), columns, labels=2)


def _shortlists(source: Source, has_lists: bool) -> list[Row]:
    columns = {
        "Group": source.group,
        "In the pool": plain("n", count),
        "In the top": plain("n_top", count),
        "Undecided": lambda row: count(row["n_undecided"] or None),
        "Share of the pool": plain("pool_share", percent),
        "Share of the top": plain("top_share", percent),
    }
    if has_lists:
        columns["Share if drawn by lot"] = plain("expected_share", percent)
    selection_rate = {"Selection rate": ranged("rate", ends="ci")}
    return _parts(source, source.rows("fairness_shortlist"), columns | selection_rate, labels=1)


def _parts(source: Source, rows: list[Row], leading: Row, labels: int) -> list[Row]:
    """One for each attribute."""
    parts = []
    for attribute in distinct(rows, "attribute")[:MAX_PARTS]:
        findings = source.rows("findings", audit=["fairness"], check=["impact_ratio"], attribute=[attribute])
        limits = distinct(findings, "limit")
        limit = limits[0] if limits else FOUR_FIFTHS
        verdicts = {(finding["group"], finding["detail"]): finding for finding in findings if finding["group"]}
        shown = [_as_shown(row, verdicts, source) for row in having(rows, attribute=attribute)]
        columns = leading | {
            "Impact ratio": ranged("impact_ratio", beside(limit), "ratio"),
            "Significant": plain("significant", yes_no),
            "Verdict": lambda row: row["verdict"],
            "Note": plain("reason"),
        }
        part = {
            "attribute": attribute,
            "chart": _chart(source, shown, limit),
            "grid": source.grid(shown, columns, labels=labels, most=MAX_LISTED),
        }
        parts.append(part)
    return parts


def _as_shown(row: Row, verdicts: dict[tuple, Row], source: Source) -> Row:
    """A verdict is never shown without its figure, which the stored table lacks for a small group."""
    shown = row | {"verdict": NOTHING}
    if row["group"] and row["group"] == row["reference_group"]:
        return shown | dict.fromkeys(_NOT_OF_THE_REFERENCE) | {"reason": "reference group"}
    finding = verdicts.get((row["group"], detail_for(row, source.config, "impact_ratio")))
    if finding:
        shown["verdict"] = Badge(source.status_of(finding))
    if finding and row["impact_ratio"] is None:
        shown |= {"impact_ratio": finding["value"], "ratio_low": finding["low"], "ratio_high": finding["high"]}
    return shown


def _chart(source: Source, rows: list[Row], limit: float) -> charts.Chart | None:
    points = []
    for row in source.shown(rows):
        if row["impact_ratio"] is None or row["ratio_low"] is None:
            continue
        label = source.group(row)
        if "tier" in row:
            label = f"{label}: {_step_name(row)}"
        points.append(ratio_point(label, row))
    limit_name = "four fifths" if limit == FOUR_FIFTHS else "limit"
    return charts.intervals("Impact ratio", points[:MAX_CHARTED], RATIO_AXIS, {limit_name: limit})


def _step_name(row: Row) -> str:
    return reaching_detail(row["tier"], is_best=row["step"] == 1)
