"""The standings that the history begins with."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditloop.audits import registry
from auditloop.core.findings import CROSSED, audit_of, is_tipped, severity_rank
from auditloop.core.groups import JOIN
from auditloop.monitor.findings import direction_of_change
from auditloop.reports.kit.headlines import estimate_is_past_limit, folded
from auditloop.reports.kit.view import Row, Source, having
from auditloop.reports.standing_text import StandingText

MAX_LISTED = 100  # of each list
MAX_UNSETTLED = 3


@dataclass(frozen=True)
class Story:
    """One harm: its leading standing, and those that tell it by another measure or of some of the same people."""

    lead: StandingText
    related: list[StandingText]


@dataclass(frozen=True)
class StandingLists:
    """
    Args:
        open: The breaches that need attention, gravest first.
        n_unlisted: How many more there are.
        accepted: Those that a person has accepted for now.
        decided: Those that a person has closed, though no evidence has.
        explained: The agents that stand out for an innocent reason.
        closed: The other breaches that have closed.
        unsettled: The first of the groups whose pooled estimate is past its limit, while its interval is not,
            of those that rows of unknown group could take past it, and of the agents whose excess has risen.
        n_undetermined: Of all keys, those listed included.
    """

    open: list[Story]
    n_unlisted: int
    accepted: list[Story]
    decided: list[Story]
    explained: list[Story]
    closed: list[Story]
    unsettled: list[Story]
    n_undetermined: int

    @classmethod
    def of(cls, standings: Sequence[Row], source: Source) -> "StandingLists":
        """`standings` are in order of priority."""
        breaches = []
        accepted = []
        decided = []
        explained = []
        closed = []
        unsettled = []
        for standing in standings:
            if standing["state"] == "accepted":
                accepted.append(standing)
            elif standing["status"] in CROSSED and standing["state"] == "closed":
                decided.append(standing)
            elif standing["status"] in CROSSED:
                breaches.append(standing)
            elif standing["reason_kind"]:
                explained.append(standing)
            elif standing["closed"]:
                closed.append(standing)
            elif _may_be_past_limit(standing):
                unsettled.append(standing)

        def stories(listed: list[Row], most: int = MAX_LISTED) -> list[Story]:
            return [_story(cluster, source) for cluster in _by_harm(listed[:MAX_LISTED])[:most]]

        judged = [standing for standing in standings if not standing["n_peers"]]
        return cls(
            open=stories(breaches),
            n_unlisted=len(breaches[MAX_LISTED:]),
            accepted=stories(accepted),
            decided=stories(decided),
            explained=stories(explained),
            closed=stories(closed),
            unsettled=stories(unsettled, MAX_UNSETTLED),
            n_undetermined=len(having(judged, status="undetermined")),
        )


def _may_be_past_limit(standing: Row) -> bool:
    if is_tipped(standing):
        return True
    if standing["finding"]:
        return False
    if not standing["n_peers"]:
        return estimate_is_past_limit(standing)
    has_risen = bool(standing["changed"]) and direction_of_change(standing) == "worse"
    return has_risen and standing["status"] == "undetermined"


def _by_harm(standings: list[Row]) -> list[list[Row]]:
    """In their order. An amount or a code is a harm of its own, and so is a finding on no one group.

    What holds of everyone, such as a drift of the score, is one harm with the same figure of each group.
    """
    clusters = [[standing] for standing in standings if not standing["group"]]
    of_everyone = {_figure_of(cluster[0]): cluster for cluster in clusters if not cluster[0]["attribute"]}
    alike: dict[tuple, list[Row]] = {}
    for standing in standings:
        if not standing["group"]:
            continue
        if _figure_of(standing) in of_everyone:
            of_everyone[_figure_of(standing)].append(standing)
        else:
            alike.setdefault((audit_of(standing), standing["detail"]), []).append(standing)
    for of_question in alike.values():
        clusters += folded(of_question)
    positions = {standing["key"]: position for position, standing in enumerate(standings)}
    return sorted(clusters, key=lambda cluster: min(positions[standing["key"]] for standing in cluster))


def _figure_of(standing: Row) -> tuple:
    return audit_of(standing), standing["check"], standing["detail"]


def _story(cluster: list[Row], source: Source) -> Story:
    """It is led by the gravest, of the widest group, on the check that its audit lists first."""
    checks = []
    for audit in registry.in_order([audit_of(cluster[0])]):
        checks = list(audit.checks)

    def precedence(standing: Row) -> tuple:
        position = checks.index(standing["check"]) if standing["check"] in checks else len(checks)
        is_intersection = JOIN in (standing["attribute"] or "")
        return severity_rank(standing), bool(standing["group"]), is_intersection, position

    lead, *related = [StandingText.of(standing, source) for standing in sorted(cluster, key=precedence)]
    return Story(lead, related)
