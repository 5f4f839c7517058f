"""A run's report: one offline HTML file, drawn from its manifest and tables alone."""

from collections import Counter
from collections.abc import Callable, Sequence

import pyarrow as pa

from auditloop.reports import monitor_cards
from auditloop.reports.appendix import appendix_of, unmatched_rows
from auditloop.reports.first_screen import first_screen, is_doubt
from auditloop.reports.kit.view import Row, Source, having
from auditloop.reports.over_time import page_findings, with_standings
from auditloop.reports.sections import audit_section
from auditloop.reports.standing_text import StandingText
from auditloop.reports.templating import render
from auditloop.store.disclosure.run import Disclosure
from auditloop.store.disclosure.standings import disclosed_manifest
from auditloop.store.manifest import Manifest, StageRecord
from auditloop.store.reader import Run
from auditloop.store.register.handling_text import handling_in_words

_NOT_AUDITS = ("ingest", "validate", "model", "report")  # of the stages


def render_run(
    manifest: Manifest,
    read: Callable[[str], pa.Table],
    folder: str | None = None,
    earlier: Sequence[Run] = (),
    min_cell: int | None = None,
    notice: str | None = None,
) -> str:
    """
    Args:
        manifest: The run's.
        read: Gives one of its tables, as stored.
        folder: Leads from the page to the run's folder: "" if it is in there, and None if the run is not stored.
        earlier: The runs that the monitor pooled it with.
        min_cell: In place of the run's own `report.min_cell`.
        notice: A sentence about the page itself, which it begins with.
    """
    disclosure = Disclosure(manifest, read, min_cell)
    manifest = disclosed_manifest(disclosure, earlier)
    source = with_standings(disclosure.source(folder), manifest)
    findings = page_findings(source)
    audits = _shown_audits(manifest, disclosure)
    first = first_screen(manifest, source, findings, audits)
    sections = []
    for name in audits:
        of_audit = having(findings, audit=name)
        sections.append(audit_section(name, disclosure, source, of_audit, first))
    monitor = None
    if manifest.monitor and manifest.monitor.findings:
        monitor = monitor_cards.monitor_view(manifest.monitor.findings, source)
    registered = _registered(manifest, source)
    return render(
        "run.html",
        manifest=manifest,
        source=source,
        notice=notice,
        rows=manifest.rows,
        unmatched=unmatched_rows(manifest, disclosure),
        disclosure=disclosure,
        unfinished=_unfinished(manifest),
        doubts=list(filter(is_doubt, findings)),
        model_is_withheld=bool(having(findings, audit="model", check="withheld")),
        first=first,
        registered=registered,
        holds_open=any(text.standing["state"] != "closed" for text, _ in registered),
        tally=Counter(finding["status"] for finding in findings),
        proof=_proof(source, findings),
        monitor=monitor,
        sections=sections,
        appendix=appendix_of(manifest, disclosure, source, findings),
    )


def _registered(manifest: Manifest, source: Source) -> list[tuple[StandingText, str]]:
    """The items that are taken up or held open, each with what is being done."""
    standings = manifest.monitor.items if manifest.monitor else []
    return [(StandingText.of(standing, source), handling_in_words(standing)) for standing in standings]


def _shown_audits(manifest: Manifest, disclosure: Disclosure) -> list[str]:
    audits = []
    for name in manifest.succeeded:
        if name not in _NOT_AUDITS and name not in disclosure.hidden_audits:
            audits.append(name)
    return audits


def _unfinished(manifest: Manifest) -> dict[str, StageRecord]:
    """A report that failed is no fault of the page that is now drawn in its place."""
    unfinished = {}
    for name, stage in manifest.stages.items():
        if stage.status != "succeeded" and name != "report":
            unfinished[name] = stage
    return unfinished


def _proof(source: Source, findings: list[Row]) -> list[Row]:
    """The checks of the model. The first screen sends the reader here for each undetermined finding on it."""
    on_model = having(findings, audit="model")
    if not source.has("model_proof"):
        return on_model
    answers = source.rows("model_proof")
    answered = {answer["check"] for answer in answers}
    for finding in having(on_model, status="undetermined"):
        if finding["check"] not in answered:
            answers.append(finding)
    return answers
