"""The body of a webhook call. docs/production.md says what each field holds."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from auditloop.core.periods import chronological
from auditloop.reports.kit.view import Row, shown_message
from auditloop.store.journal import Call
from auditloop.tasks.chat_text import breach_lines
from auditloop.tasks.outcome import JobOutcome

MAX_LISTED = 100  # findings in an artifact, or in each list of a call
_LISTED_COLUMNS = ("status", "audit", "check", "subject", "key", "onset", "amount")
_NEWS = {"new": "New", "ongoing": "Going on from earlier periods", "cleared": "Cleared"}


def stable_id(*parts: object) -> str:
    text = json.dumps(parts)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def listed(finding: Row, min_cell: int) -> Row:
    """A disclosed item of `attention`, as a webhook or an artifact lists it."""
    item = {column: finding[column] for column in _LISTED_COLUMNS}
    item["message"] = shown_message(finding, min_cell)
    return item


def call_of(
    call_id: str,
    outcome: JobOutcome,
    findings: Sequence[Row],
    news: Mapping[str, list[Row]],
    as_of: str | None,
    unmatched: Mapping[str, str],
    config: Row,
    audits: Mapping[str, str],
    small_group_fails: bool = False,
) -> Call:
    """`findings` and `news` are `listed` already, and `unmatched` is as the run's page words it.

    `audits` has, by key, the audit that asks a breach's question, and so has its title. The monitor may have found it.
    """
    call: Call = {
        "id": call_id,
        "name": outcome.name,
        "period": outcome.period,
        "as_of": as_of,
        "status": outcome.status,
        "exit_code": outcome.exit_code,
        "location": outcome.location,
        "errors": outcome.errors,
        "unmatched": dict(unmatched),
        "n_findings": len(findings),
        "findings": findings[:MAX_LISTED],
        "small_group_fails": small_group_fails,
    }
    sentences = [_summary(outcome, len(findings), small_group_fails)]
    if as_of not in (None, outcome.period) and any(news.values()):
        sentences.append(f"The breaches are as of {as_of}.")
    for kind, heading in _NEWS.items():
        breaches = news.get(kind, [])
        call[kind] = breaches[:MAX_LISTED]
        call[f"n_{kind}"] = len(breaches)
        if breaches:
            sentences.append(f"{heading}: {len(breaches):,}.")
    n_accepted = sum(breach["state"] == "accepted" for breach in news.get("ongoing", []))
    if n_accepted:
        sentences.append(f"Of those going on, accepted: {n_accepted:,}.")
    n_undetermined = sum(item["status"] == "undetermined" for item in outcome.attention)
    if n_undetermined:
        sentences.append(f"Undetermined, which is not a pass: {n_undetermined:,}.")
    for table, shown in unmatched.items():
        sentences.append(f"Rows with no match in {table}: {shown}.")
    lines = [" ".join(sentences)]
    if news.get("new"):
        lines += ["New breaches:", *_lines(news["new"], config, audits)]
    failing = [breach for breach in news.get("ongoing", []) if _fails_run(breach, outcome)]
    if failing:
        lines += ["Still open, and failing the run:", *_lines(failing, config, audits)]
    call["text"] = "\n".join(lines)
    return call


def call_of_failure(outcome: JobOutcome) -> Call:
    """Of one that no stored run records. The same failure has the same id all day."""
    today = datetime.now(UTC).date()
    call_id = stable_id(outcome.name, outcome.period, outcome.errors, str(today))
    return call_of(call_id, outcome, [], {}, as_of=None, unmatched={}, config={}, audits={})


def _lines(breaches: Sequence[Row], config: Row, audits: Mapping[str, str]) -> list[str]:
    return breach_lines([breach | {"watched_audit": audits.get(breach["key"])} for breach in breaches], config)


def _fails_run(breach: Row, outcome: JobOutcome) -> bool:
    if outcome.exit_code != 3 or breach["status"] != "fail" or breach["state"] == "accepted":
        return False
    return chronological(breach["began"]) <= chronological(outcome.period)


def _summary(outcome: JobOutcome, n_crossed: int, small_group_fails: bool) -> str:
    subject = f"auditloop {outcome.name}"
    if outcome.period:
        subject += f", period {outcome.period}"
    if outcome.status == "withdrawn":
        return f"{subject}: withdrawn, since the source no longer has its rows."
    if outcome.location is None:
        return " ".join([f"{subject}: {outcome.status}.", *outcome.errors])
    if small_group_fails:
        others = f" {n_crossed} other limit(s) crossed." if n_crossed else ""
        return f"{subject}: {outcome.status}, but a group too small to show crossed a limit that fails the run.{others}"
    if outcome.exit_code == 3 and not n_crossed:
        return f"{subject}: {outcome.status}, but with exit code 3."
    return f"{subject}: {outcome.status}, {n_crossed} limit(s) crossed."
