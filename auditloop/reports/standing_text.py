"""A key's standing in the reader's names, in the parts that a page lays out."""

from collections.abc import Iterable
from dataclasses import dataclass

from auditloop.core.findings import Finding
from auditloop.core.wording.figures import in_unit, span
from auditloop.core.wording.names import capital, uncapital
from auditloop.core.wording.templates import Message
from auditloop.monitor import agent_messages, findings
from auditloop.reports.kit.view import Row, Source
from auditloop.reports.messages import check_of, for_page, subject_of


@dataclass(frozen=True)
class StandingText:
    """Each part but the first two is whole sentences, or empty.

    Args:
        standing: What it tells.
        title: Who, and which figure.
        brief: The estimate alone, with its interval and its periods.
        figure: The estimate, and which rows it is of.
        verdict: On that estimate.
        change: Why its pool begins where it does.
        onset: When its breach began.
        state: What closed the breach, or why nothing has.
        money: An agent's amount at stake, and its reviews.
    """

    standing: Row
    title: str
    brief: str
    figure: str
    verdict: str
    change: str
    onset: str
    state: str
    money: str

    @classmethod
    def of(cls, standing: Row, source: Source) -> "StandingText":
        subject = subject_of(standing, source)
        named = dict(standing, subject=subject)
        if standing["finding"]:
            named["finding"] = for_page(standing["finding"], source)
        finding = findings.finding_of(named)
        measure = standing["measure"] or check_of(standing, source.config).title
        return cls(
            standing=standing,
            title=capital(f"{subject}: {uncapital(measure)}"),
            brief=brief_of(standing),
            figure=_sentences([findings.evidence_of(named)], finding, source),
            verdict=_sentences(findings.verdict_of(named), finding, source),
            change=_sentences(findings.changes_of(named), finding, source),
            onset=_sentences(findings.onset_of(named), finding, source),
            state=_sentences(findings.state_of(named), finding, source),
            money=_sentences(agent_messages.running_totals(named), finding, source),
        )

    @property
    def status(self) -> str:
        return self.standing["status"]

    @property
    def story(self) -> str:
        """All of it but the money."""
        onset = "" if findings.change_tells_onset(self.standing) else self.onset
        return in_a_row(self.figure, self.verdict, self.change, onset, self.state)

    @property
    def message(self) -> str:
        return in_a_row(self.story, self.money)


def brief_of(standing: Row) -> str:
    if standing["value"] is None:
        return ""
    show = in_unit(standing["unit"], standing["limit"])
    figure = show(standing["value"])
    if None not in (standing["low"], standing["high"]):
        figure += f" ({span(standing['low'], standing['high'], show)})"
    first, last = findings.span_of(standing)
    if standing["finding"]:
        return f"{figure} in the report of {last}"
    if first == last:
        return f"{figure} in {last}"
    return f"{figure} over {first} to {last}"


def in_a_row(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _sentences(messages: Iterable[Message], finding: Finding, source: Source) -> str:
    return in_a_row(*[message.render(finding, source.names) for message in messages])
