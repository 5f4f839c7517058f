"""The charts and grids of the fairness section. Its words are in section.html."""

from auditloop.audits.fairness import why_section
from auditloop.reports.kit import charts
from auditloop.reports.kit.view import (
    MAX_PARTS,
    Row,
    Source,
    count,
    distinct,
    group_name,
    having,
    plain,
    ranged,
    ratio,
    yes_no,
)

MAX_CHARTED = 25


def build(source: Source) -> Row:
    groups, errors = source.rows("fairness_groups"), source.rows("fairness_errors")
    attributes = distinct(groups, "attribute")
    parts = [
        _part(source, name, having(groups, attribute=name), having(errors, attribute=name))
        for name in attributes[:MAX_PARTS]
    ]
    return {
        "parts": parts,
        "more_parts": len(attributes[MAX_PARTS:]),
        "basis": groups[0]["basis"] if groups else None,
        "favourable": groups[0]["favourable"] if groups else None,
        **why_section.build(source),
        "weight": source.config["data"].get("weight"),
    }


def _part(source: Source, attribute: str, groups: list[Row], errors: list[Row]) -> Row:
    # The unknown, and the worst off, come first if there are too many to show.
    if len(groups) > MAX_CHARTED:
        groups = sorted(
            groups, key=lambda row: (row["group"] is not None, row["impact_ratio"] is None, row["impact_ratio"])
        )
    charted = source.shown(groups)[:MAX_CHARTED]
    rates = [
        {"label": group_name(row), "value": row["rate"], "low": row["ci_low"], "high": row["ci_high"]}
        for row in charted
    ]
    ratios = [
        {
            "label": group_name(row),
            "value": row["impact_ratio"],
            "low": row["ratio_low"],
            "high": min(row["ratio_high"], max(2, row["impact_ratio"])),
        }
        for row in charted
        if row["impact_ratio"] is not None
    ]
    columns = {
        "Group": group_name,
        "People": plain("n", count),
        "Favourable": plain("n_favourable", count),
        "Undecided": lambda row: count(row["n_undecided"] or None),
        "Rate": ranged("rate", ends="ci"),
        "Impact ratio": ranged("impact_ratio", ratio, "ratio"),
        "Below four fifths": plain("below_four_fifths", yes_no),
        "Significant": plain("significant", yes_no),
        "Note": plain("reason"),
    }
    error_columns = {
        "Group": group_name,
        "With the favourable label": plain("n_deserving", count),
        "Wrongly refused": ranged("wrongly_refused"),
        "With the other": plain("n_undeserving", count),
        "Wrongly accepted": ranged("wrongly_accepted"),
        "Note": plain("reason"),
    }
    return {
        "attribute": attribute,
        "reference": next(iter(distinct(groups, "reference_group")), None),
        "charts": [
            charts.intervals("Favourable rate", rates, charts.Axis("Share of the group", ".0%")),
            charts.intervals(
                "Impact ratio", ratios, charts.Axis("Rate over the reference group's"), {"four fifths": 0.8}
            ),
        ],
        "rates": source.grid(groups, columns, most=200),
        "errors": source.grid(errors, error_columns) if " & " not in attribute else None,
    }
