"""The standings that the history begins with."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditloop.core.findings import CROSSED
from auditloop.reports.kit.headlines import estimate_is_past_limit
from auditloop.reports.kit.view import Row, Source, having
from auditloop.reports.standing_text import StandingText

MAX_LISTED = 100  # of each list
MAX_UNSETTLED = 3


@dataclass(frozen=True)
class StandingLists:
    """
    Args:
        open: The open breaches, gravest first.
        n_open: How many there are, listed or not.
        explained: The agents that stand out for an innocent reason.
        closed: The other breaches that have closed.
        unsettled: The first of the groups whose pooled estimate is past its limit, while its interval is not.
        n_undetermined: Of all keys, those listed included.
    """

    open: list[StandingText]
    n_open: int
    explained: list[StandingText]
    closed: list[StandingText]
    unsettled: list[StandingText]
    n_undetermined: int

    @classmethod
    def of(cls, standings: Sequence[Row], source: Source) -> "StandingLists":
        """`standings` are in order of priority."""
        breaches = []
        explained = []
        closed = []
        unsettled = []
        for standing in standings:
            if standing["status"] in CROSSED:
                breaches.append(standing)
            elif standing["reason_kind"]:
                explained.append(standing)
            elif standing["closed"]:
                closed.append(standing)
            elif _may_be_past_limit(standing):
                unsettled.append(standing)

        def texts(listed: list[Row], most: int = MAX_LISTED) -> list[StandingText]:
            return [StandingText.of(standing, source) for standing in listed[:most]]

        judged = [standing for standing in standings if not standing["n_peers"]]
        return cls(
            open=texts(breaches),
            n_open=len(breaches),
            explained=texts(explained),
            closed=texts(closed),
            unsettled=texts(unsettled, MAX_UNSETTLED),
            n_undetermined=len(having(judged, status="undetermined")),
        )


def _may_be_past_limit(standing: Row) -> bool:
    is_pooled_group = not standing["finding"] and not standing["n_peers"]
    return is_pooled_group and estimate_is_past_limit(standing)
