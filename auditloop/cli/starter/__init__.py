"""`auditloop init`: an audit.toml to start from. What only the user can know is marked, never guessed."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from auditloop.cli.starter.claims import ClaimGuesses, guess_claims
from auditloop.cli.starter.claims_proposal import propose_for_claims
from auditloop.cli.starter.counts import guess_count, masked_columns
from auditloop.cli.starter.guesses import guess
from auditloop.cli.starter.members import MembersGuess, guess_members
from auditloop.cli.starter.mortgages import find_register, propose_review
from auditloop.cli.starter.proposal import propose
from auditloop.config import validated
from auditloop.core.errors import InputError
from auditloop.core.locations import is_url
from auditloop.data.config import DataConfig
from auditloop.data.ingest import ingest
from auditloop.data.selection import Columns


def write_config(file: str, out: Path, options: dict[str, Any]) -> str:
    """Write the config for a data file, and give its text. `options` are keys of [data] that have a flag."""
    if out.exists():
        raise InputError(f"{out} already exists. Move it, or name another with --out.")
    given = {key: value for key, value in options.items() if value}
    data = validated(DataConfig, {"path": file} | given, "init")
    try:
        read = ingest(data, Path.cwd(), Columns(lenient=True))
    except InputError as error:
        flags = [f" For init, use --{key}." for key in options if f"data.{key}" in str(error)]
        raise InputError("".join([error.without_cells, *flags[:1]]), cells=error.cells) from None
    name, _, _ = Path(file).name.partition(".")
    guesses = guess(read.frame, data)
    claims = None if guesses.judges_groups else guess_claims(guesses, data)
    masked = masked_columns(guesses.columns) if claims else {}
    if masked:  # the columns are then read as the numbers that they are
        missing = {name: [*data.missing_in(name), *masked.get(name, [])] for name in read.frame}
        unmasked = data.model_copy(update={"missing": missing})
        guesses = guess(ingest(unmasked, Path.cwd(), Columns(lenient=True)).frame, data)
        claims = guess_claims(guesses, data)
    data = data.model_copy(update={"path": _as_seen_from(out, file)})
    register = find_register(guesses.columns)
    if register:
        text = propose_review(register, guesses, data, name, read.cautions)
    elif claims:
        members = _members(claims, file, data, out)
        count = guess_count(guesses.columns, claims, masked)
        text = propose_for_claims(guesses, claims, members, count, data, name)
    else:
        text = propose(guesses, data, name, read.cautions)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")
    return text


def _as_seen_from(config: Path, file: str) -> str:
    if is_url(file) or Path(file).is_absolute():
        return file
    return Path(os.path.relpath(file, config.parent)).as_posix()


def _members(claims: ClaimGuesses, file: str, data: DataConfig, out: Path) -> MembersGuess | None:
    if claims.person is None or is_url(file):
        return None
    members = guess_members(Path(file), claims.person, data)
    if members is None:
        return None
    return replace(members, path=Path(_as_seen_from(out, str(members.path))))
