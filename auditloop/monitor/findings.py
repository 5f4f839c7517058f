"""A key's standing, as a finding."""

import math

from auditloop.core.findings import CROSSED, Finding
from auditloop.core.wording import common
from auditloop.core.wording.templates import Message
from auditloop.monitor import agent_messages, messages
from auditloop.reports.kit.view import Row
from auditloop.stats.estimate import Estimate
from auditloop.stats.power import sample_multiple_to_settle

MAX_PERIODS_AHEAD = 24


def worded(standing: Row) -> Row:
    """With the `kind`, `params` and `message` that its figures make."""
    stored = finding_of(standing).as_row()
    return standing | {name: stored[name] for name in ("kind", "params", "message")}


def without_infinity(row: Row) -> Row:
    """JSON has none, so it is null."""
    finite = dict(row)
    for name, value in row.items():
        if value in (math.inf, -math.inf):
            finite[name] = None
    return finite


def finding_of(standing: Row) -> Finding:
    """It says the figure and its verdict, what became of any breach, and the money."""
    says = evidence_of(standing).then(
        *verdict_of(standing),
        *changes_of(standing),
        *([] if change_tells_onset(standing) else onset_of(standing)),
        *state_of(standing),
        *agent_messages.running_totals(standing),
    )
    return Finding(
        audit="monitor",
        check=standing["check"],
        subject=standing["subject"],
        status=standing["status"],
        says=says,
        key=standing["key"],
        attribute=standing["attribute"],
        group=standing["group"],
        detail=standing["detail"],
        value=standing["value"],
        unit=standing["unit"],
        limit=standing["limit"],
        limit_side=standing["limit_side"],
        low=standing["low"],
        high=standing["high"],
        n=standing["n"],
    )


def evidence_of(standing: Row) -> Message:
    """The figure, and which rows it is of."""
    if standing["finding"] and standing["status"] in CROSSED and standing["finding"]["status"] not in CROSSED:
        measure = standing["measure"] or standing["check"].replace("_", " ")
        if standing["low"] is not None or standing["high"] is not None:
            return messages.estimate_in_period(period=standing["period"], measure=measure)
    if standing["finding"]:
        return messages.found_in_period(period=standing["period"], text=standing["finding"]["message"])
    if standing.get("withheld") == "figures":
        return messages.figures_withheld(measure=standing["measure"])
    first_period, last_period = span_of(standing)
    return messages.pooled_estimate(
        measure=standing["measure"],
        first_period=first_period,
        last_period=last_period,
        n_periods=standing["n_periods"],
        reference=standing["reference_group"] if standing["group"] else None,
    )


def span_of(standing: Row) -> tuple[str, str]:
    """The first and the last period that its figures are of. Those lag the runs where labels take time."""
    first = standing.get("figures_from") or standing["pooled_from"]
    last = standing.get("figures_to") or standing["period"]
    return first, last


def verdict_of(standing: Row) -> list[Message]:
    """On the pooled figure. A run's own finding has its verdict in it."""
    if standing.get("is_rejudged"):
        verdict_by_limit = messages.past_limit if standing["pooled_status"] in CROSSED else messages.not_settled
        return [verdict_by_limit(side=standing["limit_side"])]
    if standing["finding"]:
        is_passed = standing["status"] in CROSSED and standing["finding"]["status"] not in CROSSED
        return [messages.not_a_pass()] if is_passed else []
    if standing["reason_kind"]:
        return [agent_messages.not_a_warning(reason_kind=standing["reason_kind"])]
    status = standing["pooled_status"]
    side = standing["limit_side"]
    if status == "ok":
        return [messages.not_a_pass() if standing["status"] in CROSSED else messages.harm_ruled_out()]
    if standing["n_peers"]:
        # An agent's limit comes from the between-agent variation, and would mean nothing to the reader.
        if status in CROSSED:
            return [messages.stands_out()]
        has_no_limit = standing["limit"] is None and not standing.get("withheld")
        return [messages.too_few_peers() if has_no_limit else messages.may_stand_out()]
    if status in CROSSED:
        return [messages.past_limit(side=side), *_details_of_breach(standing)]
    if standing.get("unknown_rows"):
        return [common.tipped_by_unknown_rows(fare_worse=standing["unknown_rows"] == "worse", side=side)]
    verdict = [messages.not_settled(side=side)]
    n_further = _further_periods_needed(standing)
    if n_further < MAX_PERIODS_AHEAD and standing["status"] == "undetermined":
        verdict.append(messages.periods_to_settle(n_periods=max(1, round(n_further))))
    return verdict


def _details_of_breach(standing: Row) -> list[Message]:
    said = []
    if standing.get("if_crossed"):
        said.append(common.plain_text(text=standing["if_crossed"]))
    if standing.get("compared_group") and standing["reference_group"]:
        groups = messages.groups_compared(
            group=standing["compared_group"],
            rate=(standing["compared_least"], standing["compared_most"]),
            reference=standing["reference_group"],
            reference_rate=(standing["reference_least"], standing["reference_most"]),
        )
        said.append(groups)
    return said


def changes_of(standing: Row) -> list[Message]:
    """Why the pool begins where it does."""
    if standing["changed"]:
        change = messages.changed(
            since=standing["since"],
            before=standing["before"],
            direction=direction_of_change(standing),
        )
        return [change]
    if standing["segment"] and standing["segment"] == standing["pooled_from"]:
        return [messages.new_segment(period=standing["segment"], settings=standing["segment_cause"].split())]
    return []


def onset_of(standing: Row) -> list[Message]:
    if standing["onset"] is None:
        return []
    return [messages.began(onset=standing["onset"], onset_kind=standing["onset_kind"], opened=standing["opened"])]


def change_tells_onset(standing: Row) -> bool:
    """Whether a sentence on the onset would only repeat that on the change."""
    return bool(standing["changed"]) and standing["since"] == standing["onset"] == standing["opened"]


def state_of(standing: Row) -> list[Message]:
    """Of a breach that the latest period does not confirm: what closed it, or why nothing has."""
    if standing["closed"]:
        return [messages.closed(period=standing["closed"], ending=standing["ending"], was=standing["breach_value"])]
    if standing.get("state") == "closed":
        return [messages.closed_by_a_person()] if standing["status"] in CROSSED else []
    said = [messages.improved(period=standing["improved"])] if standing["improved"] else []
    is_latest = standing["period"] == standing["as_of"]
    is_crossing = bool(standing["finding"]) or standing["pooled_status"] in CROSSED
    if standing["held_by"]:
        held = messages.held_open(
            settings=standing["held_by"].split(),
            changes=standing.get("held_changes") or [],
            limit=standing.get("crossed_limit"),
        )
        said.append(held)
    elif standing["status"] in CROSSED and not (is_latest and is_crossing):
        said.append(messages.still_open())
    return said


def direction_of_change(row: Row) -> str | None:
    """`worse` if the figure moved the way that crosses its limit, `better` if the other way, and None if unknown."""
    before = row["before"]
    side = row["limit_side"]
    if before is None or side is None:
        return None
    least = most = row["value"]
    if row["value"] is None:
        least = row["low"]
        most = row["high"]
    if least is not None and least > before:
        return "worse" if side == "max" else "better"
    if most is not None and most < before:
        return "worse" if side == "min" else "better"
    return None


def _further_periods_needed(row: Row) -> float:
    estimate = Estimate(row["value"], row["low"], row["high"])
    if None in estimate or row["limit"] is None:
        return math.inf
    multiple = sample_multiple_to_settle(estimate, row["limit"])
    return row["n_periods"] * (multiple - 1)
