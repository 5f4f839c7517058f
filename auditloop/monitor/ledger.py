"""The one status of each key: when a breach opens, when it began, and what closes it.

A breach opens when a period's own finding or the pooled evidence crosses a limit. Only evidence closes it: an `ok`
on the same measurement, within the limit that it crossed, while nothing crosses; or an innocent reason.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from auditloop.core.definition import OF_THE_DECISIONS, Definition
from auditloop.core.findings import ABOUT_THE_INPUT, CROSSED, About, Limit, is_tipped, severity_rank
from auditloop.core.periods import chronological
from auditloop.monitor.evidence import MIN_ROWS
from auditloop.monitor.findings import direction_of_change
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.segments import changed_measurement
from auditloop.reports.kit.headlines import estimate_is_past_limit
from auditloop.reports.kit.view import Row

_STAGES = {"data": "validate"}  # that must have succeeded for an audit's silence to mean anything

OnsetKind = Literal["change", "new_model", "new_settings", "estimate", "first_period", "first_figure", "first_found"]
Ending = Literal["within_limit", "explained", "cause_ended", "no_longer_found"]


@dataclass(frozen=True)
class Evidence:
    """A period's own finding, or a row of the monitor's table.

    If it is `held_to` a stricter limit than its run's, `as_run` is the row as that run judged it.
    """

    row: Row
    period: str
    is_pooled: bool
    as_run: Row | None = None

    @property
    def status(self) -> str:
        return self.row["status"]

    @property
    def question(self) -> tuple[str, str, str | None]:
        return _question(self.row)


@dataclass(frozen=True)
class Breach:
    """
    Args:
        opened: The period in which it was first found.
        onset: The period in which it began, as best known.
        onset_kind: How that is known.
        crossing: The latest evidence that crossed the limit.
        limit: The strictest configured limit that it has crossed.
        definitions: Those of its check under which it has.
        held_by: The settings whose change keeps later evidence from closing it.
        improved: The period of a significant change for the better since `crossing`, which has not closed it.
        closed: The period that closed it.
        ending: How.
        after: The period that closed the key's breach before this one.
        still_past: The latest evidence since `crossing` that passes a looser limit, and is past `limit`.
    """

    opened: str
    onset: str
    onset_kind: OnsetKind
    crossing: Evidence
    limit: Limit | None
    definitions: tuple[Definition, ...] = ()
    held_by: tuple[str, ...] = ()
    improved: str | None = None
    closed: str | None = None
    ending: Ending | None = None
    after: str | None = None
    still_past: Evidence | None = None

    @property
    def last_past(self) -> Evidence:
        return self.still_past or self.crossing

    @property
    def breach_value(self) -> float | None:
        return self.last_past.row["value"]


@dataclass(frozen=True)
class Standing:
    """Of one key, as of one period.

    Args:
        status: Its one status.
        evidence: What that rests on.
        pooled: Its latest row of the monitor's table, from whichever period.
        breach: Its latest breach, open or closed.
    """

    status: str
    evidence: Evidence
    pooled: Row | None = None
    breach: Breach | None = None

    @property
    def is_open(self) -> bool:
        return self.status in CROSSED


@dataclass
class Episode:
    """A breach from its opening to its close. Runs are given by their position among those of the ledger.

    Args:
        opened: The run that found it.
        crossed: The last that crossed the limit.
        last_open: Its standing as of the last run that left it open.
        closed: The run that closed it.
        closing: Its standing as of that run.
    """

    opened: int
    crossed: int
    last_open: Standing
    closed: int | None = None
    closing: Standing | None = None


@dataclass
class BreachNews:
    """The keys whose breaches a period opened, left open and closed."""

    new: list[str] = field(default_factory=list)
    ongoing: list[str] = field(default_factory=list)
    cleared: list[str] = field(default_factory=list)


class Ledger:
    """Give it the runs in order.

    Attributes:
        standings: By key, of all that the latest run speaks of, and all that ever had a breach.
        news: Of the latest run.
        episodes: By key, every breach so far, oldest first.
    """

    def __init__(self) -> None:
        self.standings: dict[str, Standing] = {}
        self.news = BreachNews()
        self.episodes: dict[str, list[Episode]] = {}
        self._n_runs = 0
        self._first_period: str | None = None

    def advance(self, run: MonitoredRun, monitored: Sequence[Row]) -> None:
        """`monitored` are the monitor's rows of that period."""
        own: dict[str, Evidence] = {}
        for finding in sorted(run.findings, key=severity_rank):
            if run.parts_of(finding) is None:
                own.setdefault(finding["key"], Evidence(finding, run.label, is_pooled=False))
        pooled = {row["key"]: Evidence(row, run.label, is_pooled=True) for row in monitored}
        before = {key: standing for key, standing in self.standings.items() if standing.breach}
        self._first_period = self._first_period or run.label

        self.standings = {}
        for key in own | pooled | before:
            self.standings[key] = self._next(run, before.get(key), own.get(key), pooled.get(key))
        self._follow_causes(run)

        self.news = BreachNews()
        for key, standing in self.standings.items():
            earlier = before.get(key)
            was_open = earlier is not None and earlier.is_open
            if standing.is_open:
                listed = self.news.ongoing if was_open else self.news.new
                listed.append(key)
            elif was_open:
                self.news.cleared.append(key)
        self._extend_episodes()

    def _extend_episodes(self) -> None:
        position = self._n_runs
        self._n_runs += 1
        for key in self.news.new:
            self.episodes.setdefault(key, []).append(Episode(position, position, self.standings[key]))
        for key in self.news.ongoing:
            episode = self.episodes[key][-1]
            standing = self.standings[key]
            assert standing.breach and episode.last_open.breach
            if standing.breach.crossing is not episode.last_open.breach.crossing:
                episode.crossed = position
            episode.last_open = standing
        for key in self.news.cleared:
            episode = self.episodes[key][-1]
            episode.closed = position
            episode.closing = self.standings[key]

    def _follow_causes(self, run: MonitoredRun) -> None:
        causes = {(watched.audit, watched.watch.check): watched.watch.closes_with for watched in run.watched}
        for key, standing in self.standings.items():
            audit, check, _ = standing.evidence.question
            cause_check = causes.get((audit, check))
            if not (cause_check and standing.is_open):
                continue
            row = standing.evidence.row
            about = About(row["subject"], row["attribute"], row["group"], row["detail"])
            cause = self.standings.get(about.key(audit, cause_check))
            if cause and cause.breach:
                self.standings[key] = _as_symptom(standing, cause.breach, run.label)

    def _next(
        self, run: MonitoredRun, earlier: Standing | None, own: Evidence | None, pooled: Evidence | None
    ) -> Standing:
        latest_row = earlier.pooled if earlier else None
        if pooled:
            latest_row = pooled.row
        verdict = verdict_of_period(own, pooled)
        if earlier and earlier.is_open:
            standing = _of_open_breach(run, earlier, own, pooled)
        elif verdict is None:
            assert earlier
            return earlier
        elif verdict.status in CROSSED:
            after = earlier.breach.closed if earlier and earlier.breach else None
            standing = Standing(verdict.status, verdict, breach=replace(_opened(run, verdict), after=after))
        else:
            standing = Standing(verdict.status, verdict, breach=earlier.breach if earlier else None)

        breach = standing.breach
        if pooled and breach and standing.is_open:
            breach = _dated(breach, pooled.row, self._first_period)
        return replace(standing, pooled=latest_row, breach=breach)


def _as_symptom(standing: Standing, cause: Breach, period: str) -> Standing:
    """It began no earlier than its cause, and ends with it unless it has crossed its limit since."""
    breach = standing.breach
    assert breach
    if chronological(breach.onset) < chronological(cause.onset) <= chronological(breach.opened):
        breach = replace(breach, onset=cause.onset, onset_kind="estimate")
    last_crossed = chronological(breach.crossing.period)
    if cause.ending == "within_limit" and last_crossed < chronological(str(cause.closed)):
        closed = replace(breach, closed=period, ending="cause_ended", held_by=())
        return replace(standing, status="undetermined", breach=closed)
    return replace(standing, breach=breach)


def verdict_of_period(own: Evidence | None, pooled: Evidence | None) -> Evidence | None:
    """Of one period: an innocent reason, or else a crossed limit, or else an `ok`. The pool speaks first."""
    if own is None or pooled is None:
        return own or pooled
    if pooled.row["reason_kind"]:
        return pooled
    if pooled.row["n_periods"] == 1 and not pooled.row["changed"]:
        return own  # the same rows
    if pooled.status in CROSSED:
        return pooled
    if estimate_is_past_limit(own.row) and (own.status in CROSSED or pooled.status == "ok"):
        return own  # a good past does not vouch for this period
    if is_tipped(pooled.row):
        return pooled  # one period may have too few rows of unknown group to show how they fare
    if is_tipped(own.row):
        return own  # the past may dilute them
    if own.status == "ok" and pooled.status != "ok":
        return own
    return pooled


def _opened(run: MonitoredRun, crossing: Evidence) -> Breach:
    audit, check, _ = crossing.question
    return Breach(
        opened=run.label,
        onset=run.label,
        onset_kind="first_found",
        crossing=crossing,
        limit=run.limit(audit, check),
        definitions=(run.definition(*crossing.question),),
    )


def _of_open_breach(run: MonitoredRun, earlier: Standing, own: Evidence | None, pooled: Evidence | None) -> Standing:
    breach = earlier.breach
    assert breach
    verdict = verdict_of_period(own, pooled)
    if verdict and verdict.status in CROSSED:
        return Standing(verdict.status, verdict, breach=_confirmed(breach, run, verdict))

    ending = _ending(run, earlier, verdict)
    held_by = _unlike_settings(breach, run)
    is_same_measurement = not held_by
    if ending and not held_by and _passes_only_a_looser_limit(breach, run, verdict):
        held_by = ("limits",)
    if ending and not held_by:
        closed = replace(breach, closed=run.label, ending=ending, held_by=())
        if verdict is None:
            return Standing("ok", breach.crossing, breach=closed)
        return Standing(verdict.status, verdict, breach=closed)

    if is_same_measurement:
        pooled = held_to(breach.limit, pooled, run)
        strict = verdict_of_period(held_to(breach.limit, own, run), pooled)
        if strict and strict.status in CROSSED:
            held_by = ("limits",)
            breach = replace(breach, still_past=strict, improved=None)
    evidence = breach.last_past
    is_current = evidence.period == run.label
    if pooled and not is_current and evidence.is_pooled and _is_same_pool(pooled.row, evidence.row):
        evidence = pooled
    audit, check, _ = evidence.question
    limit = run.limit(audit, check)
    status = limit.severity if limit else earlier.status
    breach = replace(breach, held_by=held_by)
    if pooled and evidence is not pooled and _has_improved(pooled.row, breach):
        breach = replace(breach, improved=pooled.row["since"])
    return Standing(status, evidence, breach=breach)


def _has_improved(row: Row, breach: Breach) -> bool:
    if not row["changed"] or breach.held_by:
        return False
    is_later = chronological(row["since"]) > chronological(breach.onset)
    return is_later and direction_of_change(row) == "better"


def _confirmed(breach: Breach, run: MonitoredRun, crossing: Evidence) -> Breach:
    now = _opened(run, crossing)
    definitions = breach.definitions
    if now.definitions[0] not in definitions:
        definitions += now.definitions
    limit = breach.limit if is_looser(now.limit, breach.limit) else now.limit
    return replace(
        breach, crossing=crossing, limit=limit, definitions=definitions, held_by=(), improved=None, still_past=None
    )


def _ending(run: MonitoredRun, earlier: Standing, verdict: Evidence | None) -> Ending | None:
    """What the period says for closing a breach, taken at face value."""
    if verdict is None:
        is_gone = earlier.pooled is None and _has_gone(earlier.evidence.question, run)
        return "no_longer_found" if is_gone else None
    if verdict.is_pooled and verdict.row["reason_kind"]:
        return "explained"
    return "within_limit" if verdict.status == "ok" else None


def _has_gone(question: tuple[str, str, str | None], run: MonitoredRun) -> bool:
    """Some findings, such as a subgroup's or a doubt about the data, exist only while something is wrong."""
    audit, _, _ = question
    if _STAGES.get(audit, audit) not in run.ran:
        return False
    statuses = set()
    for finding in run.findings:
        if _question(finding) == question:
            statuses.add(finding["status"])
    if not statuses:
        return audit in ABOUT_THE_INPUT
    return statuses == {"ok"}


def _unlike_settings(breach: Breach, run: MonitoredRun) -> tuple[str, ...]:
    """Those by which the run measures something else than was in breach."""
    audit, check, attribute = breach.crossing.question
    if audit not in run.ran:
        return ()
    definition = run.definition(audit, check, attribute)
    differences = [changed_measurement(crossed_under, definition) for crossed_under in breach.definitions]
    return min(differences, key=len)


def _passes_only_a_looser_limit(breach: Breach, run: MonitoredRun, verdict: Evidence | None) -> bool:
    audit, check, _ = breach.crossing.question
    limit = run.limit(audit, check)
    if not is_looser(limit, breach.limit):
        return False
    assert breach.limit
    if verdict is None or verdict.row["low"] is None or verdict.row["high"] is None:
        return True
    if verdict.status != "ok":
        return False
    return not is_within(verdict.row, breach.limit, judged_by=limit)


def is_within(row: Row, limit: Limit, judged_by: Limit | None) -> bool:
    """Whether the whole interval of a row, which was held to another limit, is within this one."""
    if row["low"] is None or row["high"] is None:
        return False
    scale = _scale_of_limit(row, judged_by)
    return limit.crossed(scale * row["low"], scale * row["high"]) is False


def held_to(limit: Limit | None, evidence: Evidence | None, run: MonitoredRun) -> Evidence | None:
    """The evidence as that limit judges it, if it passes the run's own only because that is looser."""
    if limit is None or evidence is None or evidence.status in CROSSED:
        return evidence
    row = evidence.row
    audit, check, _ = evidence.question
    configured = run.limit(audit, check)
    if configured is None or not is_looser(configured, limit) or row.get("reason_kind"):
        return evidence
    if row["low"] is None or row["high"] is None or is_within(row, limit, judged_by=configured):
        return evidence
    scale = _scale_of_limit(row, configured)
    has_enough_rows = not evidence.is_pooled or row["n"] is None or row["n"] >= MIN_ROWS
    is_past = has_enough_rows and limit.crossed(scale * row["low"], scale * row["high"])
    status = configured.severity if is_past else "undetermined"
    return replace(evidence, row=dict(row, status=status, limit=limit.bound / scale), as_run=row)


def _scale_of_limit(row: Row, judged_by: Limit | None) -> float:
    """That of an amount may be in standard deviations."""
    if row["unit"] == "amount" and row["limit"] and judged_by and judged_by.bound:
        return judged_by.bound / row["limit"]
    return 1


def is_looser(limit: Limit | None, than: Limit | None) -> bool:
    if limit is None or than is None:
        return False
    if limit.side == "min":
        return limit.bound < than.bound
    return limit.bound > than.bound


def _is_same_pool(later: Row, earlier: Row) -> bool:
    """Whether it still holds the periods that crossed the limit."""
    return chronological(later["pooled_from"]) <= chronological(earlier["pooled_from"])


def _dated(breach: Breach, row: Row, first_period: str | None) -> Breach:
    """Each period may date the onset better. A later change of its size leaves it where it was."""
    onset = row["onset"]
    if chronological(onset) > chronological(breach.opened):
        return breach
    if breach.after and chronological(onset) <= chronological(breach.after):
        return breach
    kind: OnsetKind = "estimate"
    if onset == row["since"]:
        kind = "change"
    elif onset == row["segment"]:
        is_new_model = set(row["segment_cause"].split()) <= set(OF_THE_DECISIONS)
        kind = "new_model" if is_new_model else "new_settings"
    elif onset == first_period:
        kind = "first_period"
    elif onset == row["pooled_from"]:
        kind = "first_figure"
    return replace(breach, onset=onset, onset_kind=kind)


def _question(finding: Row) -> tuple[str, str, str | None]:
    return finding["audit"], finding["check"], finding["attribute"]
