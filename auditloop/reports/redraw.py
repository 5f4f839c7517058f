"""Drawing a page again from a store, with neither the data nor the model."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from auditloop.core.locations import as_link, is_url
from auditloop.reports.history import render_history
from auditloop.reports.page import render_run
from auditloop.reports.portfolio.page import render_portfolio
from auditloop.reports.portfolio.summaries import summaries_of
from auditloop.store.disclosure.stored import runs_beside
from auditloop.store.inventory import audit_folders
from auditloop.store.reader import open_store, read_table, require_one_audit
from auditloop.store.register.register import read_register, register_in
from auditloop.store.writer import replace_file, require_outside_runs


def redraw(location: str, out: Path, min_cell: int | None = None) -> None:
    """`min_cell` is in place of the runs' own `report.min_cell`."""
    if len(audit_folders(location)) > 1:
        _redraw_portfolio(location.rstrip("/"), out, min_cell)
        return
    store = open_store(location)
    require_outside_runs(out)
    require_one_audit(store.current, location)
    periods = {run.period for run in store.current}
    periods.update(damage.period for damage in store.damaged)
    if len(periods) > 1:
        register = register_in(location, store.runs) or read_register(location)
        page = render_history(register, beside_runs=False, min_cell=min_cell)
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


def _redraw_portfolio(store: str, out: Path, min_cell: int | None) -> None:
    require_outside_runs(out)
    is_in_store = not is_url(store) and out.parent.resolve() == Path(store).resolve()
    store_link = "" if is_in_store else f"{as_link(store)}/"
    summaries = summaries_of(store, keep=False, min_cell=min_cell)
    page = render_portfolio(summaries, datetime.now(UTC), store_link)
    replace_file(str(out), page.encode())
