"""Drawing a page again from a store, with neither the data nor the model."""

from functools import partial
from pathlib import Path

from auditloop.core.locations import as_link
from auditloop.reports.history import render_history
from auditloop.reports.page import render_run
from auditloop.store.disclosure.stored import runs_beside
from auditloop.store.reader import assessment_of, open_store, read_table, require_one_audit
from auditloop.store.writer import replace_file, require_outside_runs


def redraw(location: str, out: Path, min_cell: int | None = None) -> None:
    """`min_cell` is in place of the runs' own `report.min_cell`."""
    store = open_store(location)
    require_outside_runs(out)
    require_one_audit(store.current, location)
    periods = {run.period for run in store.current}
    periods.update(damage.period for damage in store.damaged)
    if len(periods) > 1:
        page = render_history(
            store.runs,
            store.damaged,
            assessment=assessment_of(store.runs),
            beside_runs=False,
            min_cell=min_cell,
        )
    else:
        run = store.current[0]
        page = render_run(
            run.record,
            read=partial(read_table, run),
            folder=f"{as_link(run.location)}/",
            earlier=runs_beside(run),
            min_cell=min_cell,
        )
    replace_file(str(out), page.encode())
