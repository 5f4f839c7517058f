"""Recognising the columns that describe a patient's risk, and whether they date from before the claims."""

import re

from auditloop.cli.starter.guesses import ProfiledColumn

# Each is matched against a column's name, as lower-case words.
_RISK = r"\b(chronic|comorbid\w*|conditions|risk|raf|hccs?|charlson|elixhauser|frailty|severity|acuity)\b"
_USE = r"\b(admits|admissions|hospitali[sz]ations|stays|visits|diagnoses|cost|costs|spend\w*)\b"
_EARLIER = r"\b(prior|previous|prev|baseline|py|(last|past) (year|yr))\b"
_NOT_THE_PATIENTS = r"\b(provider|prvdr|physician|doctor|fraud|audit|auth\w*|date|dt|id|model|version)\b"
_YEAR = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}(?![0-9])")


def risk_columns(columns: list[ProfiledColumn]) -> list[ProfiledColumn]:
    found = []
    for column in columns:
        is_dated = column.says(_EARLIER) or _YEAR.search(column.name)
        is_risk = column.says(_RISK) or (column.says(_USE) and is_dated)
        if is_risk and column.distinct > 1 and not column.says(_NOT_THE_PATIENTS):
            found.append(column)
    return found


def is_from_before(column: ProfiledColumn, first_year: int | None) -> bool:
    """By its name. One from the claims' own time may rest on the very codes that are audited."""
    years = [int(year) for year in _YEAR.findall(column.name)]
    if years:
        return first_year is not None and max(years) < first_year
    return column.says(_EARLIER)
