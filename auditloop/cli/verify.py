"""The `verify` command: what the examiner brings, and what was and was not checked."""

import re
from pathlib import Path

from auditloop.core.errors import InputError
from auditloop.store import verify as verifying
from auditloop.store.log.signing import read_public_key
from auditloop.store.log.tampering import Trust
from auditloop.store.verify import LogSummary, Verification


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
    verdict = verifying.verify(location, trust)
    lines = [f"Checked {verdict.files:,} files of {verdict.runs:,} run(s): {len(verdict.problems) or 'no'} problem(s)."]
    lines += [_log_line(log, trust) for log in verdict.logs]
    lines += [f"Not finished, and ignored: {run}" for run in verdict.unfinished]
    return verdict, lines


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
