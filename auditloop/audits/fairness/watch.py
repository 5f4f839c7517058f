"""What the monitor adds up of the fairness audit."""

from dataclasses import replace

from auditloop.audits.fairness.config import fixes_reference, is_explained
from auditloop.audits.fairness.decision_watches import decision_watches
from auditloop.audits.fairness.findings.adjusted import detail_of
from auditloop.audits.fairness.findings.proxies import about_proxied
from auditloop.audits.fairness.report.score_messages import IS_UNDERRATED
from auditloop.audits.fairness.report.vocabulary import vocabulary_of
from auditloop.audits.fairness.score_watch import score_watches
from auditloop.audits.fairness.tables import AT_RISK, UNKNOWN_GROUP
from auditloop.core.findings import About
from auditloop.core.roles import JOIN
from auditloop.core.watch import Reading, Watch
from auditloop.reports.kit.view import Row, Source, distinct, having

_ERROR_MEASURES = {
    "wrongly_refused": "gap in wrong refusals",
    "wrongly_accepted": "gap in wrong acceptances",
}
_WHATEVER_IS_FAVOURABLE = ("amount_gap", "calibration", "auc_gap", "score_drift")


def watches(source: Source) -> list[Watch]:
    watched = [*_of_rates(source), *decision_watches(source), *_of_regressions(source), *score_watches(source)]
    if source.rows("findings", audit=["fairness"], check=["median_ties"]):
        # The sum of many periods could settle a limit under one reading of the ties, and not the other.
        return [watch for watch in watched if watch.check in _WHATEVER_IS_FAVOURABLE]
    return watched


def _is_fixed(source: Source, attribute: str) -> bool:
    fixed = source.config["fairness"].get("reference", {})
    return fixes_reference(fixed, attribute, attribute.split(JOIN))


def _of_rates(source: Source) -> list[Watch]:
    all_groups = source.rows("fairness_groups")
    all_errors = source.rows("fairness_errors")
    vocabulary = vocabulary_of(source.config)
    has_tiers = bool(source.rows("fairness_tiers"))
    judges_denials = bool(source.rows("findings", audit=["fairness"], check=["refusal_ratio"]))
    watched = []
    for attribute in distinct(all_groups, "attribute"):
        is_fixed = _is_fixed(source, attribute)
        groups = _known(having(all_groups, attribute=attribute))
        unknown = having(all_groups, attribute=attribute, reason=UNKNOWN_GROUP)
        selected = _selection_rates(groups)
        unknown_selected = _selection_rates(unknown)
        watched.append(Watch("impact_ratio", "impact ratio", "ratio", selected, is_fixed, unknown=unknown_selected))
        if not is_explained(source.config["fairness"].get("reference", {}), attribute):
            continue
        denied = _with_reference(_denial_rates(selected), groups, is_fixed)
        denials = Watch(
            "refusal_ratio", f"{vocabulary.denial_rate} ratio", "ratio", denied, is_fixed, is_judged=judges_denials
        )
        if not has_tiers:  # whose last step gives the denial rates
            watched.append(replace(denials, unknown=_denial_rates(unknown_selected)))
        errors = having(all_errors, attribute=attribute)
        for error, measure in _ERROR_MEASURES.items():
            wronged = _with_reference(_error_rates(error, groups, errors), groups, is_fixed)
            gaps = Watch(error, measure, "difference", wronged, is_fixed, as_percent=True, unit="points")
            watched.append(replace(gaps, unknown=_error_rates(error, unknown, errors)))
    return watched


def _known(groups: list[Row]) -> list[Row]:
    return [row for row in groups if row["reason"] != UNKNOWN_GROUP]


def _reference_of(groups: list[Row]) -> str | None:
    references = distinct(groups, "reference_group")
    return references[0] if references else None


def _selection_rates(groups: list[Row]) -> list[Reading]:
    reference = _reference_of(groups)
    readings = []
    for row in groups:
        if row["rate"] is None:
            continue
        reading = Reading(
            about=About.one_group(row["attribute"], row["group"]),
            value=row["rate"],
            n=row["n"],
            size=row["effective_n"],
            is_reference=row["group"] == reference,
        )
        readings.append(reading)
    return readings


def _denial_rates(selection_rates: list[Reading]) -> list[Reading]:
    return [replace(reading, value=1 - reading.value) for reading in selection_rates]


def _error_rates(error: str, groups: list[Row], errors: list[Row]) -> list[Reading]:
    names = {row["group"] for row in groups}
    readings = []
    for row in errors:
        if row["group"] not in names or row[error] is None:
            continue
        reading = Reading(
            about=About.one_group(row["attribute"], row["group"]),
            value=row[error],
            n=row[AT_RISK[error]],
            size=row[f"{error}_effective_n"],
        )
        readings.append(reading)
    return readings


def _with_reference(adverse_rates: list[Reading], groups: list[Row], is_fixed: bool) -> list[Reading]:
    """Unless it is fixed, it has the lowest rate of the groups that have an impact ratio."""
    reference = _reference_of(groups)
    if not is_fixed:
        compared = {row["group"] for row in groups if row["impact_ratio"] is not None}
        eligible = [reading for reading in adverse_rates if reading.about.group in compared]
        lowest = min(eligible, key=_rate_then_larger, default=None)
        reference = lowest.about.group if lowest else None
    return [replace(reading, is_reference=reading.about.group == reference) for reading in adverse_rates]


def _rate_then_larger(reading: Reading) -> tuple[float, int]:
    return reading.value, -(reading.n or 0)


def _of_regressions(source: Source) -> list[Watch]:
    by_question: dict[tuple, list[Row]] = {}
    for row in source.rows("fairness_readings"):
        by_question.setdefault((row["check"], row["attribute"], row["amount"]), []).append(row)
    watched = []
    for (check, attribute, amount), rows in by_question.items():
        is_fixed = _is_fixed(source, attribute)
        readings = [_regression_reading(row) for row in rows]
        if check == "impact_ratio":
            watched.append(Watch(check, "impact ratio by proxy", "ratio", readings, is_fixed))
        elif check == "calibration":
            watched.append(_calibration_gaps(readings, is_fixed))
        elif check == "adjusted_odds_ratio":
            odds_ratios = Watch(check, "odds ratio after controls", "ratio", readings, is_fixed, is_log=True)
            watched += _either_way(odds_ratios, rows[0]["n_groups"])
        else:
            gaps = _amount_gaps(source, amount, readings, is_fixed, rows[0]["standard_deviation"])
            watched += _either_way(gaps, rows[0]["n_groups"])
    return watched


def _calibration_gaps(readings: list[Reading], is_fixed: bool) -> Watch:
    """Where the reference moves, a distance would find one gap from both sides. So only the underrated side counts."""
    measure = "gap in outcomes at the same score"
    watch = Watch("calibration", measure, "distance", readings, is_fixed, as_percent=True, unit="points")
    if is_fixed:
        return watch
    return replace(watch, form="difference", if_crossed=IS_UNDERRATED)


def _regression_reading(row: Row) -> Reading:
    if row["check"] == "impact_ratio":
        about = about_proxied(row["attribute"], row["group"])
    else:
        about = About.one_group(row["attribute"], row["group"])
        about = replace(about, detail=detail_of(row["amount"]))
    robust = None
    if row["flexible"] is not None:
        robust = (row["flexible"], row["flexible_error"])
    return Reading(
        about=about,
        value=row["value"],
        n=row["n"],
        error=row["standard_error"],
        is_reference=row["is_reference"],
        robust=robust,
    )


def _amount_gaps(
    source: Source, amount: str, readings: list[Reading], is_fixed: bool, standard_deviation: float | None
) -> Watch:
    """In the amount's own unit, as the reader knows it."""
    settings = source.config["fairness"]
    is_cost = settings["amounts"][amount] == "low"
    gap = "gap" if is_cost else "shortfall"
    measure = f"{gap} in {source.names.column(amount)}"
    if settings.get("controls"):
        measure += " after controls"
    return Watch(
        check="amount_gap",
        measure=measure,
        form="difference" if is_cost else "shortfall",
        readings=readings,
        is_fixed=is_fixed,
        unit="amount",
        limit_scale=standard_deviation or 1,
    )


def _either_way(watch: Watch, n_groups: int) -> list[Watch]:
    """The group that fares best before controls may be the worse off after them. The keys are those of `detail_of`."""
    if watch.is_fixed:
        return [watch]
    if n_groups == 2:
        both = [replace(reading, is_reference=True) for reading in watch.readings]
        return [replace(watch, readings=both)]
    (reference,) = [reading for reading in watch.readings if reading.is_reference]
    watched = [watch]
    for other in watch.readings:
        if other is reference:
            continue
        detail = detail_of(reference.about.detail, reversed_against=other.about.group)
        pair = [
            replace(reference, about=replace(reference.about, detail=detail), is_reference=False),
            replace(other, about=replace(other.about, detail=detail), is_reference=True),
        ]
        watched.append(replace(watch, readings=pair, is_fixed=True))
    return watched
