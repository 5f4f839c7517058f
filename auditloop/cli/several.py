"""`run` and `backfill` on several configs: one after another, whatever becomes of each."""

import sys
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stdout
from typing import NoReturn

import typer

from auditloop.cli.progress_display import showing_progress
from auditloop.cli.terminal import GRAVEST_FIRST, Account, emit, known_failure, session
from auditloop.core.progress import say, speaking_of
from auditloop.flows.several import GivenConfig, require_own_folder, sharing_prefect

Work = Callable[[str], Account]  # the command, on one config


def audit_each(paths: Sequence[str], work: Work, out: str | None, prefect: bool, as_json: bool) -> NoReturn:
    """Print what became of each as it ends, and exit with the gravest code."""
    audits = []
    runs = []
    with ExitStack() as stack:
        with session(as_json):
            given = [GivenConfig.at(path, out) for path in paths]
            if prefect:
                stack.enter_context(sharing_prefect(given, out))
        for config, label in zip(given, _labels(given), strict=True):
            with speaking_of(label):
                account = _attempt(config, given, work, out)
                for complaint in account.complaints:
                    say(complaint)
            if not as_json:
                emit({}, [_labelled(line, label) for line in account.lines if line], as_json)
            audit = {"config": config.path, "name": config.name, **account.summary, "portfolio": account.portfolio}
            runs += audit.pop("runs", [])
            audits.append(audit)

    codes = [audit["exit_code"] for audit in audits]
    code = min(codes, key=GRAVEST_FIRST.index)
    portfolios = dict.fromkeys(audit["portfolio"] for audit in audits if audit["portfolio"])
    lines = ["", _tally(_labels(given), codes), *(f"Portfolio: {page}" for page in portfolios)]
    emit({"exit_code": code, "audits": audits, "runs": runs}, lines, as_json)
    raise typer.Exit(code)


def _attempt(config: GivenConfig, given: Sequence[GivenConfig], work: Work, out: str | None) -> Account:
    try:
        with showing_progress(), redirect_stdout(sys.stderr):
            require_own_folder(config, given, out)
            return work(config.path)
    except (Exception, SystemExit) as raised:  # the user's own code may call sys.exit
        complaints = []
        failure = known_failure(raised)
        if failure is None:
            complaints.append(traceback.format_exc().rstrip())
        code, message = failure or (1, f"{type(raised).__name__}: {raised}")
    complaints.append(f"Error: {message}")
    return Account({"exit_code": code, "error": message}, ["not audited"], complaints)


def _labels(given: Sequence[GivenConfig]) -> list[str]:
    """Each one's name or, where that does not tell it from the others, its path."""
    times_named = Counter(config.name for config in given)
    return [config.name if config.name and times_named[config.name] == 1 else config.path for config in given]


def _labelled(line: str, label: str) -> str:
    return line if line.startswith(f"{label} ") else f"{label}: {line}"


def _tally(labels: Sequence[str], codes: Sequence[int]) -> str:
    meanings = {1: "failed", 2: "had bad config or input", 3: "crossed a limit set to fail"}
    parts = [f"{len(codes)} audits", f"{codes.count(0)} done"]
    for code, meaning in meanings.items():
        named = [label for label, its_code in zip(labels, codes, strict=True) if its_code == code]
        if named:
            parts.append(f"{len(named)} {meaning} ({', '.join(named)})")
    return f"{parts[0]}: {'; '.join(parts[1:])}."
