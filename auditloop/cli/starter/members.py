"""Finding the file of members that lies beside a file of claims."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from auditloop.cli.starter.claims import demographics
from auditloop.cli.starter.guesses import ProfiledColumn, profiled
from auditloop.cli.starter.risk import risk_columns
from auditloop.core.errors import InputError
from auditloop.core.values import fold
from auditloop.data.config import DataConfig
from auditloop.data.ingest import ingest
from auditloop.data.join.keys import KeyRule, key_text
from auditloop.data.quality.people import is_called_id, words_of
from auditloop.data.selection import Columns
from auditloop.data.sources.listing import TABLE_ENDINGS, ending_of, is_archive, is_hidden

_OF_MEMBERS = re.compile(r"\b(member|bene|patient|enrol|eligib|person|people|demograph)")
_OF_CLAIMS = re.compile(r"\bclaim")
MAX_FILES = 12  # that are read
MIN_MATCHED = 0.5  # of the claims


@dataclass(frozen=True)
class MembersGuess:
    path: Path
    key: str  # its name for the person
    matched: float  # the share of the claims
    covariates: list[ProfiledColumn]
    risks: list[ProfiledColumn]  # that have one value for each person
    varying_risks: list[ProfiledColumn]
    other_columns: list[str]


def guess_members(claims: Path, person: ProfiledColumn, data: DataConfig) -> MembersGuess | None:
    """Of the files that are so named, the first that has the most claims' people, with their age, sex or risk."""
    found = []
    for path in _candidates(claims)[:MAX_FILES]:
        source = DataConfig(path=path.name, encoding=data.encoding, decimal=data.decimal, missing=data.missing)
        try:
            members = ingest(source, path.parent, Columns(lenient=True, may_repeat=True)).frame
            guess = _joined_on(person, path, members, data)
        except InputError:  # it is no table that a run could join
            continue
        if guess:
            found.append(guess)
    return max(found, key=lambda guess: guess.matched, default=None)


def _candidates(claims: Path) -> list[Path]:
    if not claims.parent.is_dir():
        return []
    candidates = []
    for path in sorted(claims.parent.iterdir()):
        words = words_of(path.name)
        is_table = path.is_dir() or ending_of(path.name) in TABLE_ENDINGS or is_archive(path.name)
        is_named_so = _OF_MEMBERS.search(words) and not _OF_CLAIMS.search(words)
        if is_table and is_named_so and not is_hidden(path.name) and not path.match(claims.name):
            candidates.append(path)
    return candidates


def _joined_on(person: ProfiledColumn, path: Path, members: pd.DataFrame, data: DataConfig) -> MembersGuess | None:
    """A person may have several rows, as of each year of enrolment, if those agree in the covariates."""
    columns = profiled(members)
    rule = KeyRule()
    people = rule.canonical(key_text(person.cells, data))
    same_name = [column for column in columns if fold(column.name) == fold(person.name)]
    for key in same_name or [column for column in columns if is_called_id(column.name)]:
        keys = rule.canonical(key_text(key.cells, data))
        matched = people.isin(keys.dropna()).mean()
        covariates = _one_a_person(demographics(columns), keys)
        risks = _one_a_person(risk_columns(columns), keys)
        if matched >= MIN_MATCHED and (covariates or risks):
            varying = [column for column in risk_columns(columns) if column not in risks]
            others = [column.name for column in columns if column not in (key, *covariates, *risks, *varying)]
            return MembersGuess(path, key.name, matched, covariates, risks, varying, others)
    return None


def _one_a_person(columns: list[ProfiledColumn], keys: pd.Series) -> list[ProfiledColumn]:
    return [column for column in columns if column.cells.groupby(keys).nunique(dropna=False).max() == 1]
