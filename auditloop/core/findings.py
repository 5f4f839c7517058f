"""Limits, and the verdicts that estimates get against them."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

from pydantic import model_validator

from auditloop.core.section import Section
from auditloop.core.values import fold
from auditloop.core.wording import common
from auditloop.core.wording.names import Names, capital
from auditloop.core.wording.templates import SEQUELS, Message, Templates, params_of
from auditloop.stats.estimate import Estimate
from auditloop.stats.power import sample_multiple_to_settle

Status = Literal["ok", "warn", "fail", "undetermined"]
WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "undetermined", "ok")
CROSSED = ("fail", "warn")
ABOUT_THE_INPUT = ("data", "model")  # the `audit` of a finding on how those were understood
# Of a finding's value, interval and limit. A share, and a difference of two in points, are stored as fractions of 1.
FigureUnit = Literal["ratio", "share", "points", "standard deviations", "amount", "cost", "count", "number"]
OUT_OF_REACH = 24  # times as many rows: two years of months
PLAIN_NAMES = Names({}, {})


class Limit(Section):
    """A bound on one of an audit's headline figures. Give either `min` or `max`.

    Example:
        >>> Limit(min=0.9, severity="fail").crossed(0.7, 0.85)
        True
    """

    min: float | None = None
    """The least acceptable value."""
    max: float | None = None
    """The greatest acceptable value."""
    severity: Literal["warn", "fail"] = "warn"
    """The status of a finding that crosses it. `fail` gives exit code 3."""
    undetermined: Literal["pass", "fail"] = "pass"
    """Whether a finding that the data cannot settle also gives exit code 3."""

    @model_validator(mode="after")
    def _one_side(self) -> Self:
        if (self.min is None) == (self.max is None):
            raise ValueError("give either min or max")
        return self

    @property
    def side(self) -> Literal["min", "max"]:
        return "max" if self.min is None else "min"

    @property
    def bound(self) -> float:
        return getattr(self, self.side)

    def crossed(self, low: float, high: float) -> bool | None:
        """Whether the whole interval is past the limit; None if it lies on both sides or is unknown."""
        if self.side == "max":
            past, within = low > self.bound, high <= self.bound
        else:
            past, within = high < self.bound, low >= self.bound
        if past:
            return True
        return False if within else None


Limits = Mapping[str, Limit]


@dataclass(frozen=True)
class About:
    """What a finding is about. With the audit and the check, it makes the finding's key.

    Args:
        subject: The reader's name for it. It is no part of the key, so it may change between periods.
        attribute: The column whose groups or agents are compared.
        group: The group or agent.
        detail: Whatever else tells this question from others of the same check.
    """

    subject: str
    attribute: str | None = None
    group: str | None = None
    detail: str | None = None

    @classmethod
    def column(cls, attribute: str) -> "About":
        """All the groups of an attribute."""
        return cls(attribute, attribute)

    @classmethod
    def one_group(cls, attribute: str, group: str, detail: str | None = None) -> "About":
        subject = f"{attribute} = {group}"
        if detail:
            subject = f"{subject}: {detail}"
        return cls(subject, attribute, group, detail)

    def key(self, audit: str, check: str) -> str:
        """`audit.check|attribute|group|detail`, without empty parts at the end or the group's letter case."""
        parts = [f"{audit}.{check}", self.attribute or "", fold(self.group or ""), self.detail or ""]
        while not parts[-1]:
            parts.pop()
        return "|".join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)


@dataclass(frozen=True)
class Finding:
    """A row of the findings table. Its sentence is rendered from `says` and the other fields, and never parsed."""

    audit: str
    check: str
    subject: str
    status: Status
    says: Message
    key: str
    attribute: str | None = None
    group: str | None = None
    detail: str | None = None
    value: float | None = None
    unit: FigureUnit | None = None
    limit: float | None = None
    low: float | None = None
    high: float | None = None
    n: int | None = None  # rows in the smallest group that the message speaks of, for small-cell suppression
    affected: int | None = None
    fails_run: bool = False
    limit_side: Literal["min", "max"] | None = None
    onset: str | None = None  # as its own rows date it
    amount: float | None = None

    @classmethod
    def of_row(cls, row: Mapping[str, Any], *templates: Templates) -> "Finding":
        """A stored finding. If its template is gone, or now takes other parameters, it says what it did."""
        by_kind = dict(common.TEMPLATES.by_kind)
        for further in templates:
            by_kind |= further.by_kind
        try:
            says = Message.load(row["kind"], params_of(row), by_kind)
        except (KeyError, TypeError):
            says = common.plain_text(text=row["message"])
        columns: dict[str, Any] = {name: row.get(name) for name in _STORED_AS_THEY_ARE}
        return cls(says=says, **columns)

    def as_row(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in _STORED_AS_THEY_ARE}
        row["kind"] = self.kind
        row["params"] = json.dumps(self.says.stored_params(), ensure_ascii=False)
        row["message"] = self.message
        return row

    @property
    def kind(self) -> str:
        return self.says.kind

    @property
    def message(self) -> str:
        return self.render(PLAIN_NAMES)

    def render(self, names: Names) -> str:
        """All that it says, in the reader's names."""
        return capital(self.says.render(self, names))

    def statement(self, names: Names) -> str:
        """The same without its verdict and caveats."""
        return capital(self.says.statement(self, names))


_STORED_AS_THEY_ARE = [field.name for field in fields(Finding) if field.name != "says"]


def severity_rank(finding: Mapping[str, Any]) -> int:
    """To sort findings by, worst first."""
    return WORST_FIRST.index(finding["status"])


def is_tipped(evidence: Mapping[str, Any]) -> bool:
    """Whether a finding, a row of the monitor or a standing is unsettled for the sake of rows of unknown group."""
    if evidence.get("unknown_rows"):
        return True
    finding = evidence.get("finding") or evidence
    if not finding.get("params"):
        return False
    sequels = params_of(finding).get(SEQUELS, ())
    return any(sequel["kind"] == common.tipped_by_unknown_rows.kind for sequel in sequels)


def audit_of(finding: Mapping[str, Any]) -> str:
    """The audit that asks a finding's question. For one of the monitor's, that is the audit which it watches."""
    return finding.get("watched_audit") or finding["audit"]


class Findings(list[Finding]):
    """The findings of one audit, judged against its built-in limits or the user's.

    Args:
        audit: The audit's name.
        built_in: Its limits, by check.
        given: The user's limits, by `audit.check`.
        n_rows: How many rows were audited, for saying how many would settle an open question.

    Example:
        >>> findings = Findings("delay", {"days": Limit(max=30)})
        >>> findings.judge("days", About.one_group("sex", "F"), "Women wait 41 days.", 41, 38, 44)
        >>> findings[0].status, findings[0].key
        ('warn', 'delay.days|sex|f')
    """

    def __init__(
        self,
        audit: str,
        built_in: Limits,
        given: Limits | None = None,
        *,
        n_rows: int = 0,
    ) -> None:
        super().__init__()
        self.audit = audit
        self.n_rows = n_rows
        self.limits = {}
        for check, limit in built_in.items():
            self.limits[check] = (given or {}).get(f"{audit}.{check}", limit)

    def add(
        self,
        check: str,
        about: About,
        message: Message | str,
        crossed: bool | None,
        *,
        value: float | None = None,
        low: float | None = None,
        high: float | None = None,
        unit: FigureUnit | None = None,
        n: float | None = None,
        affected: float | None = None,
        onset: str | None = None,
        amount: float | None = None,
    ) -> None:
        """Record a verdict. `crossed` is None where the evidence cannot say. `amount` is the money at stake."""
        limit = self.limits.get(check)
        status = _status(crossed, limit)
        must_be_settled = limit is not None and limit.undetermined == "fail"
        finding = Finding(
            audit=self.audit,
            check=check,
            subject=about.subject,
            status=status,
            says=_as_message(message),
            key=about.key(self.audit, check),
            attribute=about.attribute,
            group=about.group,
            detail=about.detail,
            value=_known(value),
            unit=unit,
            limit=limit.bound if limit else None,
            limit_side=limit.side if limit else None,
            low=_known(low),
            high=_known(high),
            n=_whole(n),
            affected=_whole(affected),
            fails_run=status == "fail" or (crossed is None and must_be_settled),
            onset=onset,
            amount=_known(amount),
        )
        self.append(finding)

    def judge(
        self,
        check: str,
        about: About,
        message: Message | str,
        value: float,
        low: float,
        high: float,
        **further: Any,
    ) -> None:
        """Record an estimate. Its limit is crossed, or kept, only if the whole confidence interval says so.

        The verdict is told after the message's statement, and before its caveats. `further` are as for `add`.
        """
        limit = self.limits[check]
        crossed = limit.crossed(low, high)
        verdict = common.verdict(side=limit.side)
        if crossed is None and math.isfinite(value) and low < high:
            multiple = sample_multiple_to_settle(Estimate(value, low, high), limit.bound)
            verdict = verdict.then(self.to_settle(multiple))
        message = _as_message(message)
        message = replace(message, sequels=(verdict, *message.sequels))
        self.add(check, about, message, crossed, value=value, low=low, high=high, **further)

    def judge_significant(self, check: str, about: About, message: Message | str, **figures: Any) -> None:
        """Record an estimate that a test has already shown to be above 0, which settles a limit of 0."""
        if self.limits[check].max == 0:
            self.add(check, about, message, True, **figures)
        else:
            self.judge(check, about, message, **figures)

    def to_settle(self, multiple: float) -> Message:
        """How many rows would settle an open question, given how many times today's that is."""
        if not multiple <= OUT_OF_REACH:
            return common.out_of_reach(multiple=OUT_OF_REACH)
        whole_multiple = max(2, math.ceil(_two_digits(multiple)))
        rows = _two_digits(whole_multiple * self.n_rows)
        return common.rows_to_settle(multiple=whole_multiple, rows=rows or None)

    def note_unused_weight(self, weight: str | None) -> None:
        """Say that the audit does not use the weight column, if there is one."""
        if weight:
            self.add("weights", About(weight), common.unused_weight(), None)


def _status(crossed: bool | None, limit: Limit | None) -> Status:
    if crossed is None:
        return "undetermined"
    if not crossed:
        return "ok"
    return limit.severity if limit else "warn"


def _as_message(message: Message | str) -> Message:
    return common.plain_text(text=message) if isinstance(message, str) else message


def _known(figure: float | None) -> float | None:
    return None if figure is None or math.isnan(figure) else figure


def _whole(count: float | None) -> int | None:
    count = _known(count)
    return None if count is None else round(count)


def _two_digits(number: float) -> float:
    return float(f"{number:.2g}")
