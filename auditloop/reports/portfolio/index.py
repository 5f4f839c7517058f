"""Keeping OUT/index.html, with any number of writers and no lock."""

import secrets
from datetime import UTC, datetime

from auditloop.core.errors import InputError
from auditloop.core.locations import filesystem
from auditloop.core.progress import say
from auditloop.reports.portfolio.page import MARK, render_portfolio
from auditloop.reports.portfolio.summaries import kept_summary, summaries_of
from auditloop.store.writer import replace_file

PAGE = "index.html"
TOKEN = ".portfolio"  # the file that each command with news fills anew


def try_to_draw_portfolio(home: str) -> str | None:
    """Once an audit's history is drawn. `home` is absolute, or a URL. A failure is told, and costs nothing else."""
    out, _, name = home.rstrip("/").rpartition("/")
    try:
        return draw_portfolio(out, name)
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        say(f"Warning: the portfolio was not drawn: {cause}")
        return None


def draw_portfolio(out: str, name: str) -> str:
    """Draw it again, once the audit `name` has news. Gives where the page is.

    A slow writer may replace the page of a quicker one that had later news. It then finds that one's token, and draws
    again. So whoever writes last has read the store after all who finished before it.
    """
    page = f"{out}/{PAGE}"
    token_file = f"{out}/{TOKEN}"
    kept_summary(f"{out}/{name}")  # first, while the monitor's work on it is still cached
    _require_our_own(page)
    token = secrets.token_hex(16).encode()
    replace_file(token_file, token)
    while True:
        summaries = summaries_of(out, keep=True)
        replace_file(page, render_portfolio(summaries, datetime.now(UTC)).encode())
        latest_token = _read(token_file)
        if latest_token == token:
            return page
        token = latest_token


def _require_our_own(page: str) -> None:
    fs, path = filesystem(page)
    if fs.exists(path) and (fs.isdir(path) or MARK.encode() not in _read(page)):
        raise InputError(
            f"{page} is not auditloop's portfolio, and was left as it is. "
            "Move it away, or draw the portfolio elsewhere with auditloop report."
        )


def _read(location: str) -> bytes:
    fs, path = filesystem(location)
    return fs.cat_file(path)
