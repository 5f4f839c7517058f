"""The charts and grids of the parts of the fairness section that ask why. Their words are in section.html."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter

from auditloop.audits.fairness.findings.judged import as_judged, key_of
from auditloop.audits.fairness.methods.impact_ratio import FOUR_FIFTHS
from auditloop.audits.fairness.report.phrases import amount_apart, points_apart
from auditloop.audits.fairness.report.points import RATIO_AXIS, point, ratio_point
from auditloop.audits.fairness.report.stored import by_group, main_drivers, reference_name, shown_rows, with_ratio
from auditloop.core.wording.figures import NOTHING, chance, count, number, percent, ratio, yes_no
from auditloop.reports.kit import charts
from auditloop.reports.kit.charts import Axis, Chart
from auditloop.reports.kit.view import MAX_PARTS, Row, Source, distinct, having, plain, ranged
from auditloop.stats.estimate import ALPHA

GridColumns = dict[str, Callable[[Row], object]]
MAX_CHARTED = 12
MAX_FEATURES = 8
MAX_EXPLAINED = 4  # groups
BEFORE = "before controls"
AFTER = "after controls"
_DIFFERENCE = "Difference from the reference group"
_FOUR_FIFTHS = {"four fifths": FOUR_FIFTHS}
_SCALES = {
    "log_odds": "score, in log-odds",
    "score": "score",
    "amount": "the amount, in the group's favour",
    "decision": "selection rate",
}


def build(source: Source) -> Row:
    settings = source.config["fairness"]
    controls = settings.get("controls", [])
    amounts = settings.get("amounts", {})
    of_decisions = []
    of_amounts = []
    for stored in source.rows("fairness_adjusted"):
        row = as_judged(stored)
        row["n"] = min(row["n"], row["reference_n"])  # a comparison is as small as its smaller side
        if row["outcome"] in amounts:
            of_amounts.append(row)
        else:
            of_decisions.append(row)
    return {
        "controls": controls,
        "adjusted": _adjusted(source, of_decisions),
        "n_pairs": len(source.rows("fairness_pairs")),
        "amounts": _amounts(source, of_amounts, has_controls=bool(controls)),
        "drivers": _drivers(source),
        "score": _score(source),
        "proxied": _proxied(source),
    }


def _adjusted(source: Source, rows: list[Row]) -> Row | None:
    odds_ratios = by_group(having(rows, measure="odds_ratio"))
    gaps = []
    for difference in having(rows, measure="difference"):
        (odds,) = odds_ratios[key_of(difference)]
        odds_columns = {
            "raw_odds": odds["raw"],
            "odds": odds["estimate"],
            "odds_low": odds["ci_low"],
            "odds_high": odds["ci_high"],
        }
        gaps.append(difference | odds_columns)
    if not gaps:
        return None
    columns: GridColumns = {
        "Group": partial(_against, source),
        "Gap before controls, points": plain("raw", _signed_points),
        "Gap after controls, points": ranged("estimate", _signed_points, "ci"),
        "Odds ratio before controls": plain("raw_odds", ratio),
        "Odds ratio after controls": ranged("odds", ratio),
        "q-value": plain("q_value", chance),
        "Second method agrees": plain("agrees", yes_no),
        "Share with similar cases": plain("overlap", percent),
        "Note": plain("reason"),
    }
    estimated = _estimated(source, gaps)
    lead = None
    if estimated:
        worst_off = min(estimated, key=itemgetter("estimate"))
        lead = _lead(worst_off, points_apart)
    axis = Axis(_DIFFERENCE, "+.0%")
    return {
        "lead": lead,
        "chart": _gaps_chart(source, "Gap in the selection rate", estimated, axis, has_controls=True),
        "grid": source.grid(gaps, columns),
    }


def _amounts(source: Source, gaps: list[Row], has_controls: bool) -> Row | None:
    if not gaps:
        return None
    columns: GridColumns = {
        "Amount": plain("outcome", source.names.column),
        "Group": partial(_against, source),
    }
    if has_controls:
        columns["Gap before controls"] = plain("raw", number)
    gap_name = "Gap after controls" if has_controls else "Gap"
    columns |= {
        gap_name: ranged("estimate", number, "ci"),
        "In standard deviations": plain("standardised", ratio),
        "q-value": plain("q_value", chance),
        "Second method agrees": plain("agrees", yes_no),
        "Note": plain("reason"),
    }
    estimated = _estimated(source, gaps)
    axis = Axis(_DIFFERENCE)
    drawn = []
    for amount in distinct(estimated, "outcome")[:MAX_PARTS]:
        name = source.names.column(amount)
        of_amount = having(estimated, outcome=amount)
        chart = _gaps_chart(source, f"Gap in mean {name}", of_amount, axis, has_controls)
        drawn.append(chart)
    lead = None
    if estimated:
        widest = max(estimated, key=_standardised_size)
        lead = _lead(widest, amount_apart)
    return {
        "lead": lead,
        "charts": drawn,
        "grid": source.grid(gaps, columns, labels=2),
    }


def _estimated(source: Source, gaps: list[Row]) -> list[Row]:
    return [gap for gap in source.shown(gaps) if gap["estimate"] is not None]


def _lead(gap: Row, apart: Callable[[float], str]) -> Row:
    return gap | {
        "apart": apart(gap["estimate"]),
        "raw_apart": apart(gap["raw"]),
        "is_significant": gap["q_value"] <= ALPHA,
    }


def _standardised_size(gap: Row) -> float:
    return abs(gap["standardised"] or 0)


def _gaps_chart(source: Source, title: str, gaps: list[Row], axis: Axis, has_controls: bool) -> Chart | None:
    points = []
    for gap in gaps[:MAX_CHARTED]:
        label = source.who(gap)
        estimate = point(label, gap, "estimate")
        if has_controls:
            raw = {"label": label, "value": gap["raw"], "series": BEFORE}
            points.append(raw)
            estimate["series"] = AFTER
        points.append(estimate)
    order = [BEFORE, AFTER] if has_controls else []
    return charts.intervals(title, points, axis, {"equal": 0}, order)


def _against(source: Source, row: Row) -> str:
    group = source.who(row)
    reference = reference_name(source, row)
    return f"{group} against {reference}"


def _signed_points(difference: float | None) -> str:
    if difference is None:
        return NOTHING
    return f"{100 * difference:+.1f}"


def _drivers(source: Source) -> list[Row]:
    """The widest gaps first."""
    rows = shown_rows(source, "fairness_drivers")
    rows.sort(key=itemgetter("gap"))
    groups = list(by_group(rows).values())
    auc_of = {}
    for row in source.rows("fairness_predictability"):
        auc_of[key_of(row)] = row["auc"]
    explained = []
    for features in groups[:MAX_EXPLAINED]:
        group = features[0]
        told = {
            "against": main_drivers(features),
            "is_insignificant": group.get("gap_significant") is False,
            "auc": auc_of.get(key_of(group)),
            "chart": _drivers_chart(source, features),
        }
        explained.append(group | told)
    return explained


def _drivers_chart(source: Source, features: list[Row]) -> Chart | None:
    points = []
    for feature in features[:MAX_FEATURES]:
        label = source.names.column(feature["feature"])
        points.append(point(label, feature, "contribution"))
    group = features[0]
    title = _against(source, group)
    scale = _SCALES[group["scale"]]
    axis = Axis(f"Part of the gap in {scale}")
    return charts.intervals(title, points, axis, {"none": 0})


def _score(source: Source) -> Row | None:
    cutoffs = shown_rows(source, "fairness_cutoffs")
    bands = shown_rows(source, "fairness_calibration")
    rated = with_ratio(cutoffs)
    if not rated:
        return None
    drawn = []
    for attribute in distinct(rated, "attribute")[:MAX_PARTS]:
        drawn += _score_charts(
            source,
            attribute,
            cutoffs=having(rated, attribute=attribute),
            bands=having(bands, attribute=attribute),
        )
    failing = set()
    for row in rated:
        high = row["ratio_high"]
        if high is not None and high < FOUR_FIFTHS:
            failing.add(row["cutoff"])
    return {
        "n_cutoffs": len(distinct(rated, "cutoff")),
        "n_failing": len(failing),
        "charts": drawn,
    }


def _score_charts(source: Source, attribute: str, cutoffs: list[Row], bands: list[Row]) -> list[Chart | None]:
    largest_first = sorted(cutoffs, key=itemgetter("n"), reverse=True)
    groups = distinct(largest_first, "group")[:MAX_PARTS]
    column = source.names.column(attribute)
    sweep = charts.curves(
        f"Every cutoff, by {column}",
        _curve_points(source, cutoffs, groups, x="overall_rate", y="impact_ratio"),
        Axis("Share of all who pass the cutoff", ".0%"),
        Axis("Impact ratio"),
        _FOUR_FIFTHS,
        marks=[],
    )
    reliability = charts.curves(
        f"What a score means, by {column}",
        _curve_points(source, bands, groups, x="mean_score", y="rate"),
        Axis("Score", zero=False),
        Axis("True outcome favourable", ".0%"),
    )
    return [sweep, reliability]


def _curve_points(source: Source, rows: list[Row], groups: list[str], x: str, y: str) -> list[Row]:
    points = []
    for group in groups:
        for row in having(rows, group=group):
            on_curve = {
                "x": row[x],
                "y": row[y],
                "series": source.group(row),
            }
            points.append(on_curve)
    return points


def _proxied(source: Source) -> Row | None:
    rows = source.rows("fairness_proxied")
    if not rows:
        return None
    compared = []
    for row in with_ratio(source.shown(rows)):
        if row["group"] != row["reference_group"]:
            compared.append(row)
    points = []
    for row in compared[: 2 * MAX_CHARTED]:
        estimator = row["estimator"]
        group = source.who(row)
        drawn = ratio_point(f"{group}, {estimator}", row)
        points.append(drawn | {"series": estimator})
    columns = {
        "Group": source.who,
        "Method": plain("estimator"),
        "Estimated number": plain("n", count),
        "Selection rate": ranged("rate", ends="ci"),
        "Impact ratio": ranged("impact_ratio", ratio, "ratio"),
        "Note": plain("reason"),
    }
    linear = having(compared, estimator="linear")
    return {
        "lead": min(linear, key=itemgetter("impact_ratio"), default=None),
        "n_left_out": rows[0]["n_left_out"],
        "chart": charts.intervals("Impact ratio", points, RATIO_AXIS, _FOUR_FIFTHS),
        "grid": source.grid(rows, columns, labels=2),
    }
