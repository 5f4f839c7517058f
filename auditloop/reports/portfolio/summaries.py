"""The summaries of a store's audits. Each is kept beside its history, and made again only if its audit has changed."""

from contextlib import suppress
from posixpath import basename

from auditloop import __version__
from auditloop.core.errors import InputError
from auditloop.core.locations import filesystem
from auditloop.reports.portfolio.summary import AuditSummary, summarise
from auditloop.store.inventory import SUMMARY, audit_folders, version_of
from auditloop.store.writer import replace_file


def summaries_of(out: str, keep: bool, min_cell: int | None = None) -> list[AuditSummary]:
    """
    Args:
        out: The store.
        keep: Whether those that had to be made are stored.
        min_cell: In place of each audit's own. Such summaries are neither read nor stored.
    """
    return [kept_summary(f"{out}/{name}", keep, min_cell) for name in audit_folders(out)]


def kept_summary(home: str, keep: bool = True, min_cell: int | None = None) -> AuditSummary:
    """Of an audit that cannot be read, it says so."""
    try:
        if min_cell is not None:
            return summarise(home, min_cell)
        version = f"{__version__} {version_of(home)}"  # before it is read, so that a change meanwhile leaves it stale
        summary = _stored(home)
        if summary and summary.version == version:
            summary.name = basename(home)  # its folder may have been renamed
            return summary
        summary = summarise(home)
    except Exception as error:
        return AuditSummary(name=basename(home), title=basename(home), unreadable=_cause(error, home))
    summary.version = version
    if keep:
        with suppress(OSError):  # the audit may be another user's
            replace_file(f"{home}/{SUMMARY}", summary.model_dump_json().encode())
    return summary


def _stored(home: str) -> AuditSummary | None:
    fs, path = filesystem(f"{home}/{SUMMARY}")
    try:
        return AuditSummary.model_validate_json(fs.cat_file(path))
    except (OSError, ValueError):
        return None


def _cause(error: Exception, home: str) -> str:
    """A library's own words may quote cells."""
    if isinstance(error, InputError):
        _, path = filesystem(home)
        return error.without_cells.replace(f"{home}/", "").replace(f"{path}/", "")
    return f"{type(error).__name__}."
