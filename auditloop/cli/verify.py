"""The `verify` command: what the examiner brings, and what was and was not checked."""

import re
from pathlib import Path

from auditloop.core.errors import InputError
from auditloop.store import verify as verifying
from auditloop.store.log.signing import read_public_key
from auditloop.store.log.tampering import Trust
from auditloop.store.pack.archive import is_for_a_pack
from auditloop.store.pack.verify import PackVerification, verify_pack
from auditloop.store.verify import LogSummary, Verification

_REPORTS = {
    "stored": "were checked against the hashes in the log",
    "unlogged": "have no hash in a log, and only the list of contents vouches for them",
    "redrawn": "were redrawn for the pack, and only the list of contents vouches for them",
    "withheld": "are withheld; the first page says why",
}


def trust_of(key_files: list[Path], signed_from: int, hashes: list[str]) -> Trust:
    if signed_from > 1 and not key_files:
        raise InputError("--signed-from needs --public-key.")
    hashes = [kept.strip().lower() for kept in hashes]
    for kept in hashes:
        if not re.fullmatch(r"[0-9a-f]{64}", kept):
            raise InputError(f"--hash: {kept!r} is not a whole hash, which has 64 hexadecimal digits.")
    public_keys = frozenset(map(read_public_key, key_files))
    return Trust(public_keys, signed_from, tuple(hashes))


def verify(location: str, trust: Trust) -> tuple[Verification, list[str]]:
    if is_for_a_pack(location):
        of_pack = verify_pack(location, trust)
        return of_pack, _pack_lines(of_pack, trust)
    verdict = verifying.verify(location, trust)
    lines = _lines(verdict, trust)
    lines += [f"Not finished, and ignored: {run}" for run in verdict.unfinished]
    return verdict, lines


def _lines(verdict: Verification, trust: Trust) -> list[str]:
    lines = [f"Checked {verdict.files:,} files of {verdict.runs:,} run(s): {len(verdict.problems) or 'no'} problem(s)."]
    return lines + [_log_line(log, trust) for log in verdict.logs]


def _pack_lines(verdict: PackVerification, trust: Trust) -> list[str]:
    lines = _lines(verdict, trust)
    if not verdict.made:  # it has no list of contents
        return lines
    about = f"The pack is of {verdict.span}, and was made on {verdict.made[:10]}."
    if not verdict.signed:
        about += " Its list of contents is not signed, so it could have been written anew."
    elif not trust.public_keys:
        about += " To check who signed its list of contents, give --public-key."
    lines.append(about)
    for form, predicate in _REPORTS.items():
        if verdict.reports.get(form):
            lines.append(f"{verdict.reports[form]:,} report(s) {predicate}.")
    lines.append(f"{verdict.withheld_entries or 'No'} log entries are withheld.")
    return lines


def _log_line(log: LogSummary, trust: Trust) -> str:
    if not log.entries:
        return f"{log.name} has no log, so a deleted run would not show."
    sentences = [f"The log of {log.name} has {log.entries:,} entries, and its last hash is {log.last_hash}."]
    if log.found:
        sentences.append(f"It found {log.found:,} run(s) in the store, and vouches for those only since.")
    if not log.signed:
        sentences.append("It is not signed.")
    elif not trust.public_keys:
        sentences.append("To check who signed it, give --public-key.")
    else:
        sentences.append(f"Its signatures were checked from entry {trust.signed_from}.")
    return " ".join(sentences)
