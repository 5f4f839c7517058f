"""What an item says when the monitor, which knows only the current runs and limits, would say something else."""

from auditloop.core.findings import CROSSED
from auditloop.core.periods import chronological
from auditloop.monitor import agent_columns
from auditloop.monitor.ledger import Evidence, Standing, held_to, verdict_of_period
from auditloop.monitor.standing import BREACH_COLUMNS, standing_row
from auditloop.reports.kit.view import Row
from auditloop.store.log.events import Snapshot
from auditloop.store.register.closing import unlike_measurement
from auditloop.store.register.items import Item
from auditloop.store.register.timelines import CurrentRun, StoreState, order_of

DATES = ("opened", "onset", "onset_kind")


def with_current_figures(snapshot: Snapshot, state: StoreState) -> Snapshot:
    """Of a held item: those of the latest run of the same measurement that is past the limit that it crossed."""
    earlier = snapshot.standing
    for run in reversed(state.current):
        if order_of(run.place) < order_of(snapshot.crossed):
            break
        evidence = judged_as_crossed(snapshot, run, state.pooled(earlier["key"], run.place.period))
        if evidence is None or evidence.status not in CROSSED or not evidence.as_run or not run.is_logged:
            continue
        kept = earlier | (snapshot.redactions or {}) if state.lost else earlier  # lost runs cannot say what to withhold
        standing = standing_row(Standing(evidence.status, evidence), state.current[-1].monitored)
        standing.update({name: kept[name] for name in (*BREACH_COLUMNS, *agent_columns.RUNNING_TOTALS, "measure")})
        standing["breach_value"] = standing["value"]
        return snapshot.model_copy(update={"seen": state.seen, "standing": standing, "min_cell": 0, "redactions": None})
    return snapshot


def judged_as_crossed(snapshot: Snapshot, run: CurrentRun, pooled: Row | None) -> Evidence | None:
    """What a run and its pool say by the limit that was crossed; None if they measure something else, or nothing."""
    if unlike_measurement(snapshot, run):
        return None
    own = run.findings.get(snapshot.standing["key"])
    period = run.place.period
    of_run = Evidence(own, period, is_pooled=False) if own else None
    of_pool = Evidence(pooled, period, is_pooled=True) if pooled else None
    return verdict_of_period(
        held_to(snapshot.limit, of_run, run.monitored),
        held_to(snapshot.limit, of_pool, run.monitored),
    )


def with_dates_of_lost_runs(standing: Row, item: Item, state: StoreState) -> Row:
    """The monitor dates a breach by the runs that are left. The log knows better."""
    if standing["opened"] is None:
        return standing
    lost = [chronological(place.period) for place in state.lost]
    first = item.opening.snapshot.standing
    dated = dict(standing)
    if any(chronological(first["onset"]) <= period <= chronological(standing["opened"]) for period in lost):
        dated["opened"] = item.opened
        if chronological(first["onset"]) < chronological(standing["onset"]):
            return dict(dated, onset=first["onset"], onset_kind=first["onset_kind"])
    if dated["onset_kind"] == "first_period" and any(period < chronological(dated["onset"]) for period in lost):
        dated["onset_kind"] = "first_figure"
    return dated
