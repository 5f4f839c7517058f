"""The part of the fairness section on the score itself, and its items of the first screen."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from auditloop.audits.fairness.report.messages import TEMPLATES
from auditloop.audits.fairness.report.score_messages import LABELLED_CASES, NEXT_STEPS
from auditloop.core.findings import CROSSED
from auditloop.core.wording.figures import NOTHING, Rounded, count, percent, ratio
from auditloop.core.wording.templates import SEQUELS, params_of
from auditloop.reports.kit.headlines import Headline, confidence_text, gravest_first, harm_of
from auditloop.reports.kit.view import Badge, Grid, Row, Source, having, plain, ranged

CHECKS = ("auc_gap", "score_drift")
_FIGURE_NAMES = {"auc_gap": "gap in AUC", "score_drift": "PSI"}


def build(source: Source) -> Row | None:
    """None where there is no score."""
    rows = source.shown(source.rows("fairness_scores"))
    if not rows:
        return None
    first = rows[0]
    with_auc = [row for row in rows if row["auc"] is not None]
    with_psi = [row for row in rows if row["psi"] is not None]
    everyone = having(with_auc, attribute=None)
    judged = [row for row in rows if row["attribute"] is None or row["reference_group"] is not None]
    findings = source.rows("findings", audit=["fairness"], check=CHECKS)
    statuses = {}
    for finding in findings:
        statuses[finding["check"], finding["attribute"], finding["group"]] = source.status_of(finding)
    return {
        "everyone": everyone[0] if everyone else None,
        "accuracy": _accuracy_grid(source, judged, statuses) if with_auc else None,
        "has_probabilities": any(row["predicted"] is not None for row in rows),
        "of_cases": LABELLED_CASES.get(first["labelled"]),
        "why_no_auc": first["reason"],
        "drift": _drift_grid(source, judged, statuses) if with_psi else None,
        "baseline": first["baseline"],
        "is_logged": bool(source.config["data"].get("score")),
        "why_no_psi": first["psi_reason"],
        "show": _three_decimals,
    }


def _accuracy_grid(source: Source, rows: list[Row], statuses: dict[tuple, str]) -> Grid:
    calibration_gap = ranged("calibration_gap", _in_points)
    columns: dict[str, Callable[[Row], Any]] = {
        "Group": source.who,
        "Cases": plain("n", count),
        "AUC": ranged("auc", _three_decimals, "ci"),
        "Gap in AUC": _or_reference("reference_group", partial(_verdict, statuses, "auc_gap")),
        "KS": ranged("ks", ratio),
        "Unfavourable outcomes": ranged("observed"),
        "Predicted": plain("predicted", percent),
        "Calibration gap, in points": _or_reference("calibration_reference_group", calibration_gap),
        "Note": plain("reason"),
    }
    return source.grid(rows, columns)


def _drift_grid(source: Source, rows: list[Row], statuses: dict[tuple, str]) -> Grid:
    columns: dict[str, Callable[[Row], Any]] = {
        "Group": source.who,
        "Cases": plain("n_scored", count),
        "PSI": plain("psi", _three_decimals),
        "Corrected for sample size": ranged("psi_corrected", _three_decimals),
        "Verdict": partial(_verdict, statuses, "score_drift"),
        "Note": plain("psi_reason"),
    }
    return source.grid(rows, columns)


def _or_reference(column: str, show_gap: Callable[[Row], Any]) -> Callable[[Row], Any]:
    """Each gap has its own reference group, which `column` names."""

    def cell(row: Row) -> Any:
        if row["group"] is not None and row["group"] == row.get(column):
            return "reference"
        return show_gap(row)

    return cell


def _verdict(statuses: dict[tuple, str], check: str, row: Row) -> str:
    status = statuses.get((check, row["attribute"], row["group"]))
    return Badge(status) if status else NOTHING


def _three_decimals(figure: float | None) -> str:
    """Fewer, if it was rounded to protect a small group."""
    if figure is None:
        return NOTHING
    decimals = min(figure.decimals, 3) if isinstance(figure, Rounded) else 3
    return f"{figure:.{decimals}f}"


def _in_points(gap: float | None) -> str:
    return percent(gap).removesuffix("%")


def headlines(source: Source) -> list[Headline]:
    """One for each check that is past its limit. Both figures are noisy in small groups, so an open one is not told."""
    items = []
    for check in CHECKS:
        findings = having(source.findings("fairness"), check=check)
        crossed = gravest_first(finding for finding in findings if finding["status"] in CROSSED)
        crossed.sort(key=_is_of_one_group)
        if crossed:
            items.append(_headline(source, crossed))
    return items


def _is_of_one_group(finding: Row) -> bool:
    return finding["group"] is not None


def _headline(source: Source, findings: list[Row]) -> Headline:
    lead, *related = findings
    check = lead["check"]
    also = []
    for finding in related:
        also.append(f"{source.who(finding)}, {_FIGURE_NAMES[check]} {_three_decimals(finding['value'])}")
    return Headline(
        findings=findings,
        says=f"{source.statement(lead, TEMPLATES)} The limit is {lead['limit']:g}.",
        sure=confidence_text(lead, _three_decimals),
        how_many=f"It rests on {count(lead['affected'])} cases" if lead["affected"] else "",
        next_step=NEXT_STEPS[check],
        harm=harm_of(lead) / 4,  # neither shows by itself that anyone was harmed, so a like gap in decisions leads
        why=_caveats(source, lead),
        also=also,
    )


def _caveats(source: Source, finding: Row) -> str:
    """This audit's sentences that follow the verdict."""
    sentences = []
    for sequel in params_of(finding).get(SEQUELS, ()):
        if sequel["kind"] in TEMPLATES.by_kind:
            as_finding = finding | {"kind": sequel["kind"], "params": json.dumps(sequel["params"])}
            sentences.append(source.statement(as_finding, TEMPLATES))
    return " ".join(sentences)
