"""A run's findings and headlines, with each key's one status in place of the status on the run's own rows."""

from collections.abc import Sequence
from dataclasses import replace

from auditloop.core.findings import ABOUT_THE_INPUT, CROSSED, audit_of, is_tipped, severity_rank
from auditloop.core.periods import ALL
from auditloop.core.values import show_money
from auditloop.reports.kit.headlines import Headline, contains, folded, harm_of
from auditloop.reports.kit.view import Row, Source
from auditloop.reports.messages import check_of, for_page
from auditloop.reports.standing_text import StandingText, in_a_row
from auditloop.store.manifest import Manifest

# By a key's status, where the run's own rows give another.
_OVER_TIME = {
    "fail": "Over time it is past its limit.",
    "warn": "Over time it is past its limit.",
    "undetermined": "Over time it is not settled.",
    "ok": "The periods so far, taken together, rule out a harm large enough to matter.",
}
_OTHERS_ARE_OPEN = "That is of this period alone. Over time there is an open warning, which is told at the top."


def with_standings(source: Source, manifest: Manifest) -> Source:
    monitor = manifest.monitor
    if monitor is None:
        return source
    standings = {standing["key"]: standing for standing in monitor.findings}
    statuses = dict(monitor.statuses)
    for finding in source.rows("findings", status=["ok"]):
        covered = _open_breaches_under(finding, monitor.open_breaches)
        if covered:
            statuses[finding["key"]] = covered[0]["status"]
    return replace(source, standings=standings, statuses=statuses)


def _open_breaches_under(finding: Row, breaches: Sequence[Row]) -> list[Row]:
    """Of a finding on all of an attribute's groups or agents, those on one of them."""
    if finding["group"] is not None:
        return []
    covered = []
    for breach in breaches:
        is_same_check = (audit_of(breach), breach["check"]) == (finding["audit"], finding["check"])
        is_same_question = breach["attribute"] == finding["attribute"] and finding["detail"] in (None, breach["detail"])
        if is_same_check and is_same_question and breach["group"] is not None:
            covered.append(breach)
    return covered


def page_findings(source: Source) -> list[Row]:
    """The run's findings in the reader's names, worst first."""
    findings = []
    for stored in source.rows("findings"):
        status = source.status_of(stored)
        if status == stored["status"]:
            findings.append(for_page(stored, source))
            continue
        finding = for_page(stored, source, with_verdict=False)
        message = f"In this report's rows alone: {finding['message']} {_why_another_status(stored, source)}"
        findings.append(dict(finding, status=status, message=message))
    return sorted(findings, key=severity_rank)


def _why_another_status(finding: Row, source: Source) -> str:
    standing = source.standings.get(finding["key"])
    status = source.status_of(finding)
    if status in CROSSED and (standing is None or standing["held_by"]):
        return _OTHERS_ARE_OPEN
    if standing and standing["reason_kind"]:
        return StandingText.of(standing, source).verdict
    if standing and is_tipped(standing):
        text = StandingText.of(standing, source)
        return in_a_row(text.figure, text.verdict)
    return _OVER_TIME[status]


def headlines_over_time(headlines: Sequence[Headline], source: Source, manifest: Manifest) -> list[Headline]:
    """The audits' headlines, each with its onset. An open breach that none of them tells gets one of its own."""
    told = []
    for headline in headlines:
        lead = headline.findings[0]
        status = source.status_of(lead)
        is_explained = source.standings.get(lead["key"], {}).get("reason_kind")
        if is_explained or (lead["status"] in CROSSED) != (status in CROSSED):
            continue  # its standing tells it
        findings = [finding for finding in headline.findings if _still_holds(finding, source)]
        if status != lead["status"] and not headline.is_crossed:
            headline = replace(headline, sure=_OVER_TIME[status].removesuffix("."))
        findings = [dict(finding, status=source.status_of(finding)) for finding in findings]
        told.append(_dated(replace(headline, findings=findings), source, manifest))

    told_keys = {key for headline in told for key in headline.keys}
    lifted = set()
    breaches: dict[tuple, list[Row]] = {}  # an amount or a code is a harm of its own
    for key, standing in source.standings.items():
        if key in told_keys:
            continue
        if standing["status"] in CROSSED and not _is_todays_doubt(standing):
            if _add_to_wider_group(told, standing, source):
                continue
            breaches.setdefault((audit_of(standing), standing["detail"]), []).append(standing)
        elif standing["reason_kind"] or standing["closed"] == manifest.period:
            whose = (standing["attribute"], standing["group"], standing["detail"]) if standing["group"] else key
            if whose not in lifted:
                lifted.add(whose)
                told.append(_of_no_warning(standing, source))
    for alike in breaches.values():
        for cluster in folded(alike):
            told.append(_of_breaches(cluster, source))
    return told + _of_tipped_pool(told, source)


def _add_to_wider_group(told: list[Headline], standing: Row, source: Source) -> bool:
    """An intersection's breach is one of the related findings of the item on one of its parts, if there is one."""
    for position, headline in enumerate(told):
        lead = headline.findings[0]
        is_same_harm = (audit_of(lead), lead["detail"]) == (audit_of(standing), standing["detail"])
        if headline.is_crossed and is_same_harm and contains(lead, standing):
            related = _briefly(StandingText.of(standing, source))
            told[position] = replace(headline, findings=[*headline.findings, standing], also=[*headline.also, related])
            return True
    return False


def _briefly(text: StandingText) -> str:
    return f"{text.title}, since {text.standing['onset']}"


def _of_tipped_pool(told: list[Headline], source: Source) -> list[Headline]:
    """Rows of unknown group may take several periods to show. If this period's own are told, that is enough."""
    if any(is_tipped(headline.findings[0]) for headline in told):
        return []
    for standing in source.standings.values():
        if is_tipped(standing) and standing["status"] == "undetermined":
            return [_of_no_warning(standing, source)]
    return []


def _still_holds(finding: Row, source: Source) -> bool:
    return (finding["status"] in CROSSED) == (source.status_of(finding) in CROSSED)


def _is_todays_doubt(standing: Row) -> bool:
    """The page begins with those."""
    return audit_of(standing) in ABOUT_THE_INPUT and standing["period"] == standing["as_of"]


def _dated(headline: Headline, source: Source, manifest: Manifest) -> Headline:
    if not headline.is_crossed or headline.is_assumed:
        return headline
    standing = source.standings.get(headline.findings[0]["key"])
    if standing and standing["onset"]:
        text = StandingText.of(standing, source)
        pooled = "" if standing["finding"] else in_a_row(text.figure, text.change)
        money = text.money
        if standing["amount_from"] == manifest.period:  # the headline has that amount
            money = StandingText.of(standing | {"amount": None}, source).money
        return replace(headline, since=text.onset.removesuffix("."), so_far=in_a_row(pooled, money))
    if headline.since:
        return headline
    if manifest.period == ALL or manifest.monitor is None:
        return replace(headline, since="Not dated: all rows were audited as one period")
    if manifest.monitor.n_periods < 2:
        return replace(headline, since="No earlier period had been audited")
    return replace(headline, since="See the history")


def _of_breaches(standings: list[Row], source: Source) -> Headline:
    lead, *others = [StandingText.of(standing, source) for standing in standings]
    return Headline(
        findings=standings,
        says=lead.figure,
        sure=in_a_row(lead.verdict, lead.state).removesuffix("."),
        since=lead.onset.removesuffix("."),
        so_far=in_a_row(lead.change, lead.money),
        next_step=_next_step(lead.standing, source),
        harm=harm_of(lead.standing),
        also=[_briefly(other) for other in others],
    )


def _next_step(standing: Row, source: Source) -> str:
    least = standing["overpaid_low"] or 0
    if least > 0:
        amount = show_money(least, standing["currency"], down=True)
        return f"Ask for at least {amount} back for the periods that were sampled."
    return check_of(standing, source.config).next_step or "Read the history."


def _of_no_warning(standing: Row, source: Source) -> Headline:
    """A breach that has just closed, an agent that stands out for an innocent reason, or a pool that is tipped."""
    text = StandingText.of(standing, source)
    return Headline([standing], says=text.figure, why=in_a_row(text.verdict, text.change, text.state, text.money))
