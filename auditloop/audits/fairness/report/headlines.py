"""The fairness audit's items of the first screen: one for each set of people who fare worse."""

import math

from auditloop.audits.fairness.findings.judged import RATE_CHECKS
from auditloop.audits.fairness.report import causes, decisions
from auditloop.audits.fairness.report.headline_figures import HEADLINE_CHECKS, FindingFigures
from auditloop.audits.fairness.report.intersections import simplest_first
from auditloop.audits.fairness.report.messages import TEMPLATES
from auditloop.audits.fairness.report.phrases import in_units
from auditloop.audits.fairness.report.stored import StoredGaps
from auditloop.core.findings import CROSSED, is_tipped
from auditloop.core.groups import JOIN
from auditloop.core.wording.figures import count, percent
from auditloop.core.wording.names import capital
from auditloop.reports.kit.headlines import Headline, estimate_is_past_limit, folded, harm_of
from auditloop.reports.kit.view import Row, Source
from auditloop.reports.messages import for_page
from auditloop.stats.estimate import ALPHA

_MAX_NAMED = 3
_WRONGED = {
    "wrongly_refused": "refused though their true outcome is favourable",
    "wrongly_accepted": "accepted though their true outcome is unfavourable",
}


def build(source: Source) -> list[Headline]:
    """A gap is told if it is past its limit, if its estimate is, or if it is statistically significant."""
    stored = StoredGaps(source)
    told = []
    tipped = []
    for finding in source.findings("fairness"):
        if finding["check"] not in HEADLINE_CHECKS or not finding["group"]:
            continue
        if is_tipped(finding):
            tipped.append(finding)
        elif estimate_is_past_limit(finding) or _significant_test(finding, stored):
            told.append(finding)
    told.sort(key=_precedence)
    told = simplest_first(told, stored)
    headlines = []
    for of_outcome in _by_outcome(told):
        for cluster in folded(of_outcome):
            headlines += [_headline(findings, stored) for findings in _unfolded(cluster, stored)]
    if tipped:
        headlines.append(_of_unknown_rows(tipped, source))
    return headlines


def _by_outcome(findings: list[Row]) -> list[list[Row]]:
    """A gap in an amount is a harm of its own, and no detail of the gap in decisions."""
    of_amounts = [finding for finding in findings if finding["check"] == "amount_gap"]
    of_decisions = [finding for finding in findings if finding["check"] != "amount_gap"]
    return [of_decisions, of_amounts]


def _unfolded(cluster: list[Row], stored: StoredGaps) -> list[list[Row]]:
    """A significant gap that crosses no limit leads an item of its own, since related findings may be cut short."""
    lead, *related = cluster
    crossed = {_gap_of(finding) for finding in cluster if stored.source.status_of(finding) in CROSSED}
    by_gap = {_gap_of(lead): [lead]}
    for finding in related:
        gap = _gap_of(finding)
        if gap not in crossed and _must_be_seen(finding, stored):
            by_gap.setdefault(gap, [])
        by_gap.get(gap, by_gap[_gap_of(lead)]).append(finding)
    return list(by_gap.values())


def _gap_of(finding: Row) -> tuple:
    """The impact ratio and the denial rate ratio measure one gap."""
    check = "rate" if finding["check"] in RATE_CHECKS else finding["check"]
    return finding["attribute"], finding["group"], check, finding["detail"]


def _must_be_seen(finding: Row, stored: StoredGaps) -> bool:
    """Whether it is significant, and in the summary."""
    return stored.is_explained(finding) and _significant_test(finding, stored) is not None


def _of_unknown_rows(tipped: list[Row], source: Source) -> Headline:
    """One item for all, since they have one remedy."""
    tipped = sorted(tipped, key=_precedence)
    tipped.sort(key=lambda finding: JOIN in finding["attribute"])
    lead = tipped[0]
    _, *others = dict.fromkeys(map(source.who, tipped))
    if len(others) > _MAX_NAMED:
        others[_MAX_NAMED:] = [f"{count(len(others) - _MAX_NAMED)} more"]
    why = f"The same doubt holds for: {'; '.join(others)}." if others else ""
    return Headline(tipped, says=for_page(lead, source)["message"], why=why, harm=math.inf)


def _precedence(finding: Row) -> tuple[bool, bool, bool, float]:
    """The impact ratio is the figure that the law names, so it leads wherever its status is as grave as the others'."""
    return (
        finding["status"] not in CROSSED,
        finding["status"] == "ok",
        finding["check"] != "impact_ratio",
        -harm_of(finding),
    )


def _headline(findings: list[Row], stored: StoredGaps) -> Headline:
    lead, *related = findings
    figures = FindingFigures(lead, stored)
    says = _says(lead, figures, stored)
    is_crossed = lead["status"] in CROSSED
    test = _significant_test(lead, stored)
    if test and not is_crossed:
        significance = _significance(lead, test)
        says = f"{says} {significance}"
    why = ""
    next_step = causes.AUDIT_MORE
    if is_crossed or test:
        why = causes.why(lead, stored)
        next_step = causes.next_step(lead, stored)
    also = []
    for finding in related:
        is_told_over_time = finding["status"] not in CROSSED and stored.source.status_of(finding) in CROSSED
        if not is_told_over_time:
            also.append(FindingFigures(finding, stored).briefly())
    return Headline(
        findings=findings,
        says=says,
        sure=figures.confidence_interval(),
        how_many=_how_many(lead, stored),
        next_step=next_step,
        harm=_harm(findings),
        why=why,
        also=also,
        is_significant=_must_be_seen(lead, stored),
    )


def _harm(findings: list[Row]) -> float:
    crossed = [finding for finding in findings if finding["status"] in CROSSED]
    harms = map(harm_of, crossed or findings)
    return max(harms)


def _significant_test(finding: Row, stored: StoredGaps) -> str | None:
    """The p-value or q-value in words, if there is a statistically significant gap against the group."""
    if not _is_against_the_group(finding):
        return None
    rate = stored.step_of(finding) or stored.rate_of(finding)
    if rate and rate["significant"]:
        return _test_result("p-value", rate["p_value"])
    difference = stored.difference_of(finding)
    q_value = difference["q_value"] if difference else None
    if q_value is not None and q_value <= ALPHA:
        return _test_result("q-value", q_value)
    return None


def _is_against_the_group(finding: Row) -> bool:
    value = finding["value"]
    check = finding["check"]
    if value is None:
        return False
    if check in ("impact_ratio", "adjusted_odds_ratio"):
        return value < 1
    if check == "refusal_ratio":
        return value > 1
    return value > 0


def _test_result(name: str, probability: float) -> str:
    if probability < 0.001:
        return f"{name} under 0.001"
    return f"{name} {probability:.3f}"


def _significance(finding: Row, test: str) -> str:
    if finding["status"] == "ok":
        return f"The gap is within the limit, but it is statistically significant ({test})."
    return f"The gap is statistically significant ({test}), but whether it is past the limit is not settled."


def _says(finding: Row, figures: FindingFigures, stored: StoredGaps) -> str:
    """Who, and how much."""
    source = stored.source
    limit = figures.limit()
    rate = stored.rate_of(finding)
    reference = stored.references.get(finding["attribute"])
    if finding["check"] == "impact_ratio" and rate and reference:
        rates = _both_rates(rate, reference, source)
        ratio = figures.show(finding["value"])
        return f"{rates} That is an impact ratio of {ratio}, where the limit is {limit}."
    if finding.get("withheld"):
        return _says_of_rounded(finding, figures, stored)
    statement = source.statement(finding, TEMPLATES)
    return f"{statement} The limit is {limit}."


def _says_of_rounded(finding: Row, figures: FindingFigures, stored: StoredGaps) -> str:
    """Its own sentence is withheld for a smaller group's sake. What the tables show of it may still be told."""
    source = stored.source
    if finding["value"] is None:
        return source.statement(finding, TEMPLATES)
    gap = figures.briefly()
    difference = figures.difference
    if difference:
        other = difference["reference_group"]
        if other == finding["group"]:
            other = difference["group"]
        gap += f", against {source.who(difference | {'group': other})}"
    if difference and finding["check"] == "amount_gap":
        amount = source.names.column(difference["outcome"])
        size = in_units(abs(difference["estimate"]))
        gap += f". That is about {size} in {amount}"
    return f"{capital(gap)}. The limit is {figures.limit()}."


def _both_rates(rate: Row, reference: Row, source: Source) -> str:
    group = capital(source.who(rate))
    group_rate = percent(rate["rate"])
    other = source.who(reference)
    other_rate = percent(reference["rate"])
    outcome = "get the favourable decision"
    if rate["basis"] == "score":
        outcome = "have a favourable score"
    return f"{group}: {group_rate} {outcome}, against {other_rate} of {other}."


def _how_many(finding: Row, stored: StoredGaps) -> str:
    if not finding["affected"]:
        return ""
    affected = count(finding["affected"])
    check = finding["check"]
    is_weighted = bool(stored.source.config["data"].get("weight"))
    if is_weighted and check in ("refusal_ratio", *_WRONGED):
        affected = f"About {affected}"  # it is a weighted rate times a count of rows
    if check in _WRONGED:
        return f"{affected} cases were {_WRONGED[check]}"
    if step := stored.step_of(finding):
        return decisions.how_many(affected, step, stored.source)
    rate = stored.rate_of(finding)
    if rate is None:
        return f"{affected} cases in the group"
    n = count(rate["n"])
    outcome = "score" if rate["basis"] == "score" else "decision"
    return f"{affected} of the group's {n} cases had an unfavourable {outcome}"
