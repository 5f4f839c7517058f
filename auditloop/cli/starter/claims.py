"""Recognising a file of claims or claim lines, and the roles of its columns."""

import re
from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from auditloop.cli.starter.guesses import AGENT, MIN_FILLED, Guesses, ProfiledColumn, TimeGuess, guess_time
from auditloop.cli.starter.risk import risk_columns
from auditloop.core.column_patterns import matching
from auditloop.core.values import is_numeric
from auditloop.data.config import DataConfig
from auditloop.data.parsing.dates import DateReader

# Each is matched against a column's name, as lower-case words.
_KINDS_OF_CODE = (  # the likeliest to decide the payment first
    r"\b(hcpcs|cpt)\b",
    r"\b(dx|diag|diagnosis|diagnoses|dgns)\b|\bicd\b(?!.*\b(proc|procedure|prcdr|pcs)\b)",
    r"\b(proc|procedure|prcdr|px)\b",
    r"\b(ms)?drg\b",
    r"\bndc\b|^((billing|service) )?code( \d+)?$",
)
_ABOUT_A_CODE = (
    r"\b(poa|ind|indicator|sw|flag|version|vrsn|type|date|dt|amt|amount|paid|price|cost|count|cnt|weight|mod|modifier"
    r"|mdfr|desc|description|name|pointer)\b"
)
_ABOUT_AN_AGENT = r"\b(type|specialty|spclty|taxonomy|state|city|zip|county|region|ind|flag|paid|pmt|amt|amount)\b"
_NOT_WHO_BILLS = r"\b(plan|broker|referring|rfr|ordering|operating|op|other|ot)\b"
_CLAIM_ID = r"\b(clm|claim|encounter|line|visit|stay) ?(id|no|num|number|nbr|key)$|^(id|claim|icn)$"
_PERSON = r"\b(bene\w*|member|mbr|patient|pat|enrollee|person|desynpuf) ?(id|no|num|number|nbr|key)$|^(member|patient)$"
_PAID = (r"\b(paid|pmt|pymt|payments?|reimb\w*)\b", r"\ballowed\b", r"^((claim|line) )?amount$")
_NOT_THE_PAYMENT = r"\b(date|dt|on|at|month|year|patient|member|bene|other|prmry|primary|ind|flag|code|cd|id|days)\b"
_SERVICE_DATE = r"\b(from|service|svc|dos|start|admission|admit|admsn|visit)\b"
_PEERS = r"\b(specialty|spclty|taxonomy)\b|\b(provider|prvdr|facility|hospital) type$"
_AGE = r"^((patient|member|bene|pat) )?age( (at .*|years|group|band))?$"
_BIRTH = r"\b(birth|birthdate|dob|yob)\b"
_SEX = r"\b(sex|gender)\b"
_OF_THE_AGENT = r"\b(provider|prvdr|physician|physn|doctor)\b"
_NUMBERED = re.compile(r"(.*?)([0-9]+)")
_ISO_DATE = r"\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class CodeGuess:
    columns: list[ProfiledColumn]
    setting: str | list[str]  # for `gaming.codes`


@dataclass(frozen=True)
class ClaimGuesses:
    agent: ProfiledColumn
    other_agents: list[ProfiledColumn]
    codes: list[CodeGuess]  # the likeliest first
    identifier: ProfiledColumn | None
    person: ProfiledColumn | None
    time: TimeGuess | None
    paid: ProfiledColumn | None
    peers: ProfiledColumn | None
    covariates: list[ProfiledColumn]
    risks: list[ProfiledColumn]


def guess_claims(guesses: Guesses, data: DataConfig) -> ClaimGuesses | None:
    """None unless it has both an agent and codes."""
    columns = guesses.columns
    agents = _agents(columns)
    codes = _codes(columns)
    if not agents or not codes:
        return None
    paid = _paid(columns)
    service_first = sorted(columns, key=lambda column: not column.says(_SERVICE_DATE))
    people = [column for column in columns if column.says(_PERSON) and column.filled >= MIN_FILLED]
    peers = [column for column in columns if column.says(_PEERS) and column.distinct > 1]
    return ClaimGuesses(
        agent=agents[0],
        other_agents=agents[1:],
        codes=codes,
        identifier=_identifier(columns, paid),
        person=next(iter(people), guesses.person),
        time=guess_time(service_first, DateReader(data)),
        paid=paid,
        peers=next(iter(peers), None),
        covariates=demographics(columns),
        risks=risk_columns(columns),
    )


def demographics(columns: list[ProfiledColumn]) -> list[ProfiledColumn]:
    """Age and sex, which no agent can influence and no later period can change."""
    usable = [column for column in columns if column.distinct > 1 and not column.says(_OF_THE_AGENT)]
    ages = [column for column in usable if column.says(_AGE)]
    births = [column for column in usable if column.says(_BIRTH) and _has_an_order(column.cells)]
    sexes = [column for column in usable if column.says(_SEX)]
    return (ages + births)[:1] + sexes[:1]


def _has_an_order(cells: pd.Series) -> bool:
    """Whether the gaming audit reads it as numbers or dates."""
    if is_numeric(cells) or cells.dtype.kind == "M":
        return True
    return bool(cells.dropna().astype(str).str.match(_ISO_DATE).all())


def _agents(columns: list[ProfiledColumn]) -> list[ProfiledColumn]:
    """Whoever bills first, and then the fullest."""
    agents = []
    for column in columns:
        repeats = 5 <= column.distinct <= len(column.cells) / 2
        if column.says(AGENT) and not column.says(_ABOUT_AN_AGENT) and repeats and column.filled >= MIN_FILLED:
            agents.append(column)
    return sorted(agents, key=lambda column: (column.says(_NOT_WHO_BILLS), -round(column.filled, 1)))


def _codes(columns: list[ProfiledColumn]) -> list[CodeGuess]:
    """Those that most rows have come first. Within a kind, a numbered series comes before a single column."""
    header = [column.name for column in columns]
    guesses = []
    left = [column for column in columns if not column.says(_ABOUT_A_CODE)]
    for kind in _KINDS_OF_CODE:
        of_kind = [column for column in left if column.says(kind)]
        left = [column for column in left if column not in of_kind]
        for stem, series in sorted(_by_stem(of_kind).items(), key=lambda item: len(item[1]) == 1):
            if series[0].distinct > 2:
                guesses.append(CodeGuess(series, _setting(stem, series, header)))
    guesses.sort(key=lambda guess: guess.columns[0].filled < MIN_FILLED)
    return guesses


def _by_stem(columns: list[ProfiledColumn]) -> dict[str, list[ProfiledColumn]]:
    """dx_1 and dx_2 have one stem."""
    by_stem = defaultdict(list)
    for column in columns:
        numbered = _NUMBERED.fullmatch(column.name)
        by_stem[numbered[1] if numbered else column.name].append(column)
    return by_stem


def _setting(stem: str, series: list[ProfiledColumn], header: list[str]) -> str | list[str]:
    """A pattern if that matches no other column, since another file may have more of them."""
    names = [column.name for column in series]
    if len(names) == 1:
        return names[0]
    pattern = f"{stem}*"
    return pattern if set(matching(header, [pattern])) == set(names) else names


def _paid(columns: list[ProfiledColumn]) -> ProfiledColumn | None:
    """Not one of a series, which is the payment of one line among the row's."""
    single = [series[0] for series in _by_stem(columns).values() if len(series) == 1]
    amounts = [column for column in single if is_numeric(column.cells) and column.distinct > 2]
    for pattern in _PAID:
        for column in amounts:
            if column.says(pattern) and not column.says(_NOT_THE_PAYMENT) and column.filled >= MIN_FILLED:
                return column
    return None


def _identifier(columns: list[ProfiledColumn], paid: ProfiledColumn | None) -> ProfiledColumn | None:
    """One that the gate would pass: a reversal may repeat the id of its claim."""
    for column in columns:
        if not column.says(_CLAIM_ID) or column.filled < 1:
            continue
        cells = column.cells
        if paid:
            cells = cells[~(paid.cells < 0)]
        if cells.is_unique:
            return column
    return None
