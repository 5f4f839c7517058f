"""What the commands print: progress and errors on stderr, results on stdout."""

import gc
import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import typer

from auditloop.cli.progress_display import showing_progress
from auditloop.core.errors import InputError, ModelFailedError, UnreachableError, as_full_disk
from auditloop.core.progress import say

if TYPE_CHECKING:
    from auditloop.tasks.outcome import History, JobOutcome

SHOWN_FINDINGS = 3
SHOWN_BREACHES = 10
GRAVEST_FIRST = (1, 2, 3, 0)  # exit codes


@dataclass(frozen=True)
class Account:
    """What a command has to say of one audit.

    Args:
        summary: For --json, with the `exit_code`.
        lines: For stdout otherwise.
        complaints: For stderr.
        portfolio: The page of all its store's audits, if the command drew it.
    """

    summary: dict[str, Any]
    lines: list[str]
    complaints: list[str]
    portfolio: str | None = None


def emit(summary: dict[str, Any], lines: list[str], as_json: bool) -> None:
    text = json.dumps(summary) if as_json else "\n".join(lines)
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def session(as_json: bool = False) -> Iterator[None]:
    """Show progress, keep what the user's code prints off stdout, and turn a known failure into its exit code."""
    try:
        with showing_progress(), redirect_stdout(sys.stderr):
            yield
    except Exception as raised:
        failure = known_failure(raised)
        if failure is None:
            raise
        code, message = failure
        say(f"Error: {message}")
        if as_json:
            print(json.dumps({"exit_code": code, "error": message}))
        raise typer.Exit(code) from None


def known_failure(raised: BaseException) -> tuple[int, str] | None:
    """Its exit code and its message."""
    error = as_full_disk(raised) or raised
    if not isinstance(error, InputError | UnreachableError | ModelFailedError | OSError):
        return None
    code = 2 if isinstance(error, InputError) else 1
    return code, str(error)


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """For a command of one period, in which little garbage can pile up.

    Importing the libraries makes a million objects that last to the end. Searching them for garbage again and again,
    and once more on the way out, would take a third of a small run.
    """
    usual = gc.get_threshold()
    gc.set_threshold(2_000_000)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)


def finish(account: Account, as_json: bool) -> None:
    for complaint in account.complaints:
        say(complaint)
    emit(account.summary, account.lines, as_json)
    raise typer.Exit(account.summary["exit_code"])


def account_of(outcomes: "list[JobOutcome]", history: "History | None" = None, advice: Sequence[str] = ()) -> Account:
    """What became of each period, with the gravest exit code. An empty period among others is no fault."""
    from auditloop.core.findings import ABOUT_THE_INPUT  # it brings in SciPy, which --help does without

    code = _gravest_code(outcomes, history)
    is_alone = len(outcomes) == 1
    runs = []
    lines = []
    complaints = []
    warned: set[str] = set()
    for outcome in outcomes:
        if outcome.status != "empty" or code == 2:
            prefix = "" if is_alone else f"{outcome.period}: "
            for error in outcome.errors:
                complaints.append(f"Error: {prefix}{error}")
        for detail in outcome.details:
            complaints.append(f"  {detail}")
        for damage in outcome.damaged:
            complaints.append(f"Warning: {damage}")

        lines.append(_summary_line(outcome))
        on_input = [finding for finding in outcome.attention if finding["audit"] in ABOUT_THE_INPUT]
        findings = _new_warnings(on_input, warned)
        if outcome is outcomes[-1] and not history:
            others = [finding for finding in outcome.attention if finding["audit"] not in ABOUT_THE_INPUT]
            if not is_alone:
                others = [finding for finding in others if finding["audit"] == "monitor"]
            others.sort(key=lambda finding: "state" in finding)  # those that are excused last
            held = [item for item in outcome.history.open_breaches if item["held_by"]] if outcome.history else []
            held_keys = {item["key"] for item in held}
            others = held + [finding for finding in others if finding["key"] not in held_keys]
            findings += others[:SHOWN_FINDINGS]
        for finding in findings:
            lines.append(f"  {finding['status']}: {finding['message']}")
            lines += _handling_lines(finding)
        report = None
        if outcome.location:
            report = f"{outcome.location}/report.html"
            lines.append(f"  {report}")
        run = asdict(outcome) | {"report": report}
        del run["history"], run["failing_keys"]
        runs.append(run)
    summary: dict[str, Any] = {"exit_code": code, "runs": runs}
    if history:
        summary.update(as_of=history.as_of, open=history.open_breaches, history=history.page)
        lines += _standing_lines(history)
    drawn = history or outcomes[-1].history
    return Account(summary, [*lines, *advice], complaints, drawn.portfolio if drawn else None)


def with_portfolio(account: Account) -> Account:
    """For a command of several audits in one store."""
    if account.portfolio is None:
        return account
    summary = account.summary | {"portfolio": account.portfolio}
    return replace(account, summary=summary, lines=[*account.lines, f"Portfolio: {account.portfolio}"])


def _gravest_code(outcomes: "list[JobOutcome]", history: "History | None") -> int:
    """Where the periods reach the latest, a `fail` that an earlier command stored counts only while it is open."""
    outcomes = [outcome for outcome in outcomes if outcome.status != "empty"]
    codes = [outcome.exit_code for outcome in outcomes]
    if history and history.as_of in [outcome.period for outcome in outcomes]:
        codes = [0 if _is_old_breach(outcome) else outcome.exit_code for outcome in outcomes]
        codes += [3] if history.failing_since else []
    return min(codes, key=GRAVEST_FIRST.index, default=2)


def _is_old_breach(outcome: "JobOutcome") -> bool:
    has_failed = any(finding["status"] == "fail" for finding in outcome.attention)
    return outcome.status == "up_to_date" and outcome.exit_code == 3 and has_failed


def _summary_line(outcome: "JobOutcome") -> str:
    status = outcome.status.replace("_", " ")
    parts = [f"{outcome.name} {outcome.period}: {status}"]
    counts = Counter(finding.get("state") or finding["status"] for finding in outcome.attention)
    for finding_status, count in counts.items():
        parts.append(f"{count} {finding_status}")
    return ", ".join(parts)


def _new_warnings(on_input: list[dict[str, Any]], warned: set[str]) -> list[dict[str, Any]]:
    """A warning about the data or the model is always printed, and once. Its key is added to `warned`."""
    findings = []
    for finding in on_input:
        if finding["status"] == "warn" and finding["key"] not in warned:
            findings.append(finding)
            warned.add(finding["key"])
    return findings


def _standing_lines(history: "History") -> list[str]:
    breaches = history.open_breaches
    lines = [""]
    if history.as_of:
        lines.append(f"Open breaches as of {history.as_of}: {len(breaches) or 'none'}")
    for breach in breaches[:SHOWN_BREACHES]:
        lines.append(f"  {breach['status']} since {breach['onset']}, {breach['subject']}: {breach['message']}")
        lines += _handling_lines(breach)
    n_more = len(breaches) - SHOWN_BREACHES
    if n_more > 0:
        lines.append(f"  and {n_more:,} more")
    lines.append(f"History: {history.page}")
    return lines


def _handling_lines(finding: dict[str, Any]) -> list[str]:
    """Of one whose item a person has taken up."""
    from auditloop.store.register.handling_text import handling_in_words

    return [f"    {one_line(handling_in_words(finding))}"] if finding.get("owner") else []


def one_line(text: str) -> str:
    """Users' text can neither move the cursor nor pass for another line."""
    return "".join(character if character.isprintable() else " " for character in text)
