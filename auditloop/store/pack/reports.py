"""Which form of each run's report a pack may hold."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from auditloop.audits import registry
from auditloop.core.locations import filesystem
from auditloop.core.periods import ALL
from auditloop.reports.page import render_run
from auditloop.store.disclosure.run import Disclosure
from auditloop.store.disclosure.stored import disclosure_of
from auditloop.store.export_tables import Request, overlap_gives_away
from auditloop.store.pack.contents import ReportForm
from auditloop.store.reader import Run, current, read_table
from auditloop.store.register.register import Register

REPORT = "report.html"
FULLER_REPORT = "report-redrawn.html"
Standing = Literal["current", "superseded", "withdrawn", "passed_over"]
Reason = Literal["earlier_release", "small_groups", "no_report", "damaged", "all_rows", "other_rows"]
_NO_REPORT = "<!doctype html><title>No report</title><p>The report of this run could not be drawn.</p>\n"
_NO_IDS = (
    b"This sheet is left out of the evidence pack because it names single cases. "
    b"The audit's owner can give it with auditloop export --ids.\r\n"
)
_WITHHELD_FOR = ("damaged", "all_rows", "other_rows")


@dataclass(frozen=True)
class RunReport:
    """
    Args:
        run: Whose it is.
        standing: Among its period's runs. One that is `passed_over` is newer than the current one, but incomplete.
        reason: Why it is not here as it was stored; None if it is.
        min_cell: The fewest people whose figures it may show.
        has_fuller: Whether the pack may show more than the stored report does, and so has it redrawn as well.
        foremost_id: That of its period's current run or, with none, its newest.
    """

    run: Run
    standing: Standing
    reason: Reason | None
    min_cell: int
    has_fuller: bool
    foremost_id: str

    @property
    def form(self) -> ReportForm:
        if self.reason is None:
            return "stored"
        return "withheld" if self.reason in _WITHHELD_FOR else "redrawn"


def reports_of(runs: list[Run], request: Request, of_audit: int) -> list[RunReport]:
    """One for each of an audit's runs. `of_audit` is its `min_cell`."""
    in_force = {run.period: run for run in current(runs)}
    foremost = {run.period: run for run in runs} | in_force  # of a withdrawn period, its newest
    min_cells = {}
    disclosures = {}
    for run in runs:
        of_period = request.min_cell_of_run(foremost[run.period], of_audit)
        min_cells[run.run_id] = request.min_cell_of_run(run, of_period)
        if run.has_its_tables:
            disclosures[run.run_id] = disclosure_of(run, min_cells[run.run_id])
    overlapping = _overlapping(runs, foremost, disclosures)

    reports = []
    for run in runs:
        min_cell = min_cells[run.run_id]
        reason = overlapping.get(run.run_id) or _why_not_as_stored(run, min_cell)
        has_fuller = reason is None and min_cell < run.record.min_cell
        reports.append(
            RunReport(run, _standing(run, in_force), reason, min_cell, has_fuller, foremost[run.period].run_id)
        )
    return reports


def _standing(run: Run, in_force: dict[str, Run]) -> Standing:
    if run.withdrawal:
        return "withdrawn"
    current_id = in_force[run.period].run_id
    if run.run_id == current_id:
        return "current"
    return "superseded" if run.run_id < current_id else "passed_over"


def _why_not_as_stored(run: Run, min_cell: int) -> Reason | None:
    if not run.has_its_tables:
        return "damaged"
    if run.is_migrated:
        return "earlier_release"
    if max(run.record.min_cell, 1) < min_cell:
        return "small_groups"
    if REPORT not in run.record.outputs or REPORT in run.damaged:
        return "no_report"
    return None


def _overlapping(runs: list[Run], foremost: dict[str, Run], disclosures: dict[str, Disclosure]) -> dict[str, Reason]:
    """By id, the runs from which another could be subtracted to give a small group."""
    withheld: dict[str, Reason] = {}
    for run in runs:
        own = disclosures.get(run.run_id)
        other = disclosures.get(foremost[run.period].run_id)
        if own and other and _difference_gives_away(own, other):
            withheld[run.run_id] = "other_rows"
    shown = [disclosure for run_id, disclosure in disclosures.items() if run_id not in withheld]
    if overlap_gives_away(shown):
        withheld.update({run.run_id: "all_rows" for run in runs if run.period == ALL})
    return withheld


def _difference_gives_away(one: Disclosure, other: Disclosure) -> bool:
    """Two runs of a period are safe together if neither hides a group, or both hide the same cells of one table."""
    if not one.hides_cells and not other.hides_cells:
        return False
    if not _sizes(one) or not _sizes(other):  # its rows were refused, so it shows no group
        return False
    return _sizes(one) != _sizes(other) or one.suppression.withheld != other.suppression.withheld


def _sizes(disclosure: Disclosure) -> dict:
    suppression = disclosure.suppression
    return {cell: suppression.rows(cell) for cell in suppression.counts}


def stored_files(report: RunReport, ids: bool) -> dict[str, bytes]:
    """By path in the run's folder: the report, the audits' own pages and, with `ids`, the sheets of cases."""
    run = report.run
    endings: tuple[str, ...] = ()
    if report.form == "stored":
        endings += (".html",)
    if ids and report.form != "withheld":
        endings += (".csv",)
    fs, folder = filesystem(run.location)
    files = {}
    for name in run.record.outputs:
        if name.endswith(endings) and name not in run.damaged:
            files[name] = fs.cat_file(f"{folder}/{name}")
    return files


def placeholders(report: RunReport, ids: bool) -> dict[str, bytes]:
    """A stored report cannot be changed, so its link to a sheet of cases leads to a line on why that is left out."""
    if ids or report.form != "stored":
        return {}
    return {name: _NO_IDS for name in report.run.record.outputs if name.endswith(".csv")}


def drawn_pages(report: RunReport, shared: Register) -> dict[str, str]:
    """By path in the run's folder, the pages that are drawn for the pack."""
    if report.has_fuller:
        return {FULLER_REPORT: _redrawn(report, shared)}
    if report.form != "redrawn":
        return {}
    try:
        pages = {REPORT: _redrawn(report, shared)}
        source = disclosure_of(report.run, report.min_cell).source(folder="")
        for audit in registry.in_order(report.run.record.succeeded):
            pages.update(audit.documents(source))
    except Exception:
        if REPORT in report.run.record.outputs:
            raise
        return {REPORT: _NO_REPORT}  # it failed when the run was made too, and must not cost the other reports
    return pages


def _redrawn(report: RunReport, shared: Register) -> str:
    """Its figures over time are of the runs that were there when it was made, so those decide what it may show."""
    run = report.run
    earlier = []
    for other in shared.runs:
        was_withdrawn = other.withdrawal and other.withdrawal < run.run_id
        if other.run_id < run.run_id and not was_withdrawn:
            earlier.append(replace(other, withdrawal=None))
    notice = "This is not the stored report. It was drawn again from the run's tables, for an evidence pack."
    if report.standing != "current":
        notice += " The run is not its period's current one."
    manifest = run.record.model_copy(deep=True)
    if manifest.monitor:  # an item that is held open rests on other runs than those, which only the register knows
        shown = {item.key for item in shared.items}
        manifest.monitor.items = [item for item in manifest.monitor.items if item["key"] in shown]
    return render_run(manifest, partial(read_table, run), "", earlier, report.min_cell, notice)
