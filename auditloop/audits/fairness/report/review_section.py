"""The grids of a fair-lending review: its summary, the denial reasons, and the regressions for the appendix."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from auditloop.audits.fairness.inputs.reasons import EXEMPT, NONE_GIVEN
from auditloop.audits.fairness.report.stored import reference_name
from auditloop.audits.fairness.report.vocabulary import vocabulary_of
from auditloop.audits.fairness.review.summary import gravest, raw_keys, separate_denial_step
from auditloop.core.findings import CROSSED
from auditloop.core.wording.figures import NOTHING, Withheld, chance, count, number, percent, ratio, text
from auditloop.core.wording.names import capital
from auditloop.reports.kit.view import Exhibit, Grid, Row, Source, distinct, having, plain, ranged
from auditloop.stats.estimate import ALPHA

MAX_LISTED = 200
_AGAINST_THE_LIMIT = {
    **dict.fromkeys(CROSSED, "past the limit"),
    "ok": "within the limit",
    "undetermined": "limit not settled",
}


def build(source: Source) -> Row:
    return {
        "summary": _summary(source),
        "reasons": _reasons(source),
        "n_price_pairs": len(source.rows("fairness_price_pairs")),
        "appendix": _regressions(source),
    }


def _summary(source: Source) -> Grid | None:
    """With neither controls nor amounts, it would only repeat the tables of rates."""
    settings = source.config["fairness"]
    if not settings.get("controls") and not settings.get("amounts"):
        return None
    statuses = {}
    for finding in source.rows("findings", audit=["fairness"]):
        statuses[finding["key"]] = source.status_of(finding)
    last_step = separate_denial_step(source.rows("fairness_tiers"))
    rows = [_with_one_status(row, statuses, last_step) for row in source.rows("fairness_summary")]
    columns: dict[str, Callable[[Row], Any]] = {
        "Outcome": partial(_outcome, source),
        "Group": source.who,
        "Control group": partial(reference_name, source),
        "Group, control": _both_figures,
        "Raw gap": lambda row: _signed(row)(row["raw"]),
        "Raw verdict": partial(_verdict, "raw", "raw_significant", "raw_status"),
        "Gap after controls": lambda row: ranged("adjusted", _signed(row), "ci")(row),
        "Verdict after controls": partial(_verdict, "adjusted", "significant", "status"),
        "Note": plain("reason"),
    }
    return source.grid(rows, columns, labels=3, most=MAX_LISTED)


def _with_one_status(row: Row, statuses: dict[str, str], last_step: list[Row]) -> Row:
    """The stored statuses are of this run's rows. A page takes in the earlier periods, and says where that tells."""
    shown = dict(row)
    of_regression = statuses.get(row["key"])
    if row["status"]:
        shown["status"] = of_regression or row["status"]
    if row["measure"] == "denial_rate":
        shown["raw_status"] = gravest(raw_keys(row, last_step), statuses) or row["raw_status"]
    elif row["raw_status"]:
        shown["raw_status"] = of_regression or row["raw_status"]
    shown["pooled"] = {column for column in ("raw_status", "status") if shown[column] != row[column]}
    return shown


def _outcome(source: Source, row: Row) -> str:
    if row["measure"] == "denial_rate":
        return capital(vocabulary_of(source.config).denial_rate)
    return capital(source.names.column(row["outcome"]))


def _both_figures(row: Row) -> str:
    if row["value"] is None or row["reference_value"] is None:
        return NOTHING
    show = percent if row["measure"] == "denial_rate" else number
    return f"{show(row['value'])}, {show(row['reference_value'])}"


def _signed(row: Row) -> Callable[[float | None], str]:
    return _signed_points if row["measure"] == "denial_rate" else _signed_number


def _signed_points(difference: float | None) -> str:
    if difference is None:
        return NOTHING
    return f"{100 * difference:+.1f}"


def _signed_number(difference: float | None) -> str:
    if difference is None or difference <= 0:
        return number(difference)
    return f"+{number(difference)}"


def _verdict(gap: str, significant: str, status: str, row: Row) -> str:
    """The arguments name columns."""
    parts = []
    if row[significant] is not None:
        parts.append(_significance(row[significant], row[gap] or 0, row["worse"]))
    if row[status] in _AGAINST_THE_LIMIT:
        parts.append(_AGAINST_THE_LIMIT[row[status]])
    if not parts:
        return NOTHING
    if status in row["pooled"]:
        *of_this_run, against_the_limit = parts
        parts = [*(f"{part} in this period" for part in of_this_run), f"{against_the_limit} over time"]
    return capital(", ".join(parts))


def _significance(is_significant: bool, difference: float, worse: str) -> str:
    if not is_significant:
        return "not significant"
    if worse == "lower":
        difference = -difference
    return "significant in its favour" if difference < 0 else "significant"


def _reasons(source: Source) -> Row | None:
    if not source.config["fairness"].get("reasons"):
        return None
    rows: list[Row] = []
    for row in source.rows("fairness_reasons"):
        rows.append(row | {"name": reason_name(source, row)})
    parts = []
    for attribute in distinct(rows, "attribute"):
        parts.append({"attribute": attribute, "grid": _reasons_grid(source, having(rows, attribute=attribute))})
    more_often = [row for row in rows if is_cited_more_often(row)]
    more_often.sort(key=lambda row: -row["difference"])
    return {"parts": parts, "more_often": more_often, "min_cell": source.min_cell}


def reason_name(source: Source, row: Row) -> str:
    """The reader's, if `report.names` has one for the code in any of the columns."""
    for column in source.config["fairness"]["reasons"]:
        if source.names.has_value(column, row["reason"]):
            return source.names.value(column, row["reason"])
    return text(row["name"])


def is_cited_more_often(row: Row) -> bool:
    """Significantly so, than for the reference group."""
    return row["q_value"] is not None and row["q_value"] <= ALPHA and row["difference"] > 0


def _reasons_grid(source: Source, rows: list[Row]) -> Grid:
    """A column for each group, the reference first. The reasons that it cites most come first."""
    reference = rows[0]["reference_group"]
    rows = sorted(
        rows, key=lambda row: (row["group"] != reference, row["reason"] in (NONE_GIVEN, EXEMPT), -row["share"])
    )
    groups = distinct(rows, "group")
    by_reason: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        by_reason[row["reason"]][row["group"]] = row
    headers = ["Reason"]
    denied = ["Number denied"]
    for group in groups:
        row = having(rows, group=group)[0]
        name = source.group(row)
        headers.append(f"{name} (control group)" if group == reference else name)
        denied.append(count(row["n"]))
    body: list[list] = [denied]
    for by_group in by_reason.values():
        name = next(iter(by_group.values()))["name"]
        body.append([name, *(_share(by_group[group]) for group in groups)])
    return Grid(headers, body)


_share = ranged("share", ends="ci")


def _regressions(source: Source) -> list[Exhibit]:
    by_model = defaultdict(list)
    for row in source.rows("fairness_regression"):
        by_model[row["outcome"], row["attribute"]].append(row)
    columns: dict[str, Callable[[Row], Any]] = {
        "Term": partial(_term, source),
        "Coefficient": ranged("coefficient", _figure, "ci"),
        "Standard error": plain("standard_error", _figure),
        "p-value": plain("p_value", chance),
        "Note": plain("reason"),
    }
    exhibits = []
    for (outcome, attribute), rows in by_model.items():
        title = f"Regression of {source.names.column(outcome)}, by {source.names.column(attribute)}"
        grid = source.grid(rows, columns, most=MAX_LISTED)
        exhibits.append(Exhibit(title, _about_the_fit(source, rows[0]), grid, "regression"))
    return exhibits


def _figure(value: float | None) -> str:
    """A coefficient of dollars is tiny, and still not 0."""
    if value is None:
        return ratio(value)
    if abs(value) >= 1000:
        return number(value)
    return f"{value:.4g}"


def _term(source: Source, row: Row) -> str:
    if row["kind"] == "intercept":
        return "Intercept"
    if row["group"] is not None:
        return source.who(row)
    column = source.names.column(row["term"])
    if row["kind"] == "missing":
        return f"{column}: missing"
    if row["level"] is None:
        return column
    return f"{column}: {source.names.value(row['term'], row['level'])}"


def _about_the_fit(source: Source, row: Row) -> str:
    model = "A linear regression, in the amount's own units"
    if row["model"] == "logistic":
        model = "A logistic regression of the favourable decision, in log-odds"
    sentences = [
        f"{model}, with {row['covariance']} standard errors.",
        "A number's coefficient is for one unit of it, and a missing number enters as 0 beside its own term.",
    ]
    if not isinstance(row["n"], Withheld):
        sentences += [
            f"Rows used: {count(row['n'])}.",
            f"Left out as undecided or with no such outcome: {count(row['n_no_outcome'])}.",
            f"Left out as of unknown group: {count(row['n_no_group'])}.",
        ]
        if row["n_not_sampled"]:
            sentences.append(f"Left out by sampling or for a weight of 0: {count(row['n_not_sampled'])}.")
    else:
        sentences.append("The numbers of rows are withheld, since a small group's would follow from them.")
    if source.min_cell > 1:
        sentences.append(f"A term of fewer than {source.min_cell} people is in the fit, and is not listed.")
    return " ".join(sentences)
