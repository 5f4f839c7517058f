"""A fair-lending review of a mortgage register, in either of HMDA's public layouts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from auditloop.cli.starter.guesses import MIN_FILLED, Guesses, ProfiledColumn
from auditloop.cli.starter.proposal import rule_lines, value_lines
from auditloop.cli.starter.toml_lines import (
    closing_lines,
    comment,
    names_of,
    off,
    opening_lines,
    setting,
    time_lines,
    toml,
)
from auditloop.core import bands, hmda
from auditloop.core.groups import JOIN
from auditloop.core.values import fold, is_numeric, show
from auditloop.data.config import TO_CHOOSE, DataConfig

MAJORITY_MINORITY = 50  # per cent of a tract's people
_WHITE = "White"
_NOT_HISPANIC = "Not Hispanic or Latino"
_HISPANIC = "Hispanic or Latino"
_RACES = {
    _WHITE: "White",
    "Black or African American": "Black",
    "Asian": "Asian",
    "American Indian or Alaska Native": "Native American",
    "Native Hawaiian or Other Pacific Islander": "Pacific Islander",
    "2 or more minority races": "multiracial",
    "Joint": "joint-race",
}
# Columns go by their words. Each number has its tolerance for matched pairs, if one suits every market.
_NUMBERS = {
    "credit score": 20,
    "income": None,
    "loan amount": None,
    "property value": None,
    "loan to value ratio": 5,
    "combined loan to value ratio": 5,
    "debt to income ratio": 3,
}
_CODES = {
    "loan type": {"1": "conventional", "2": "FHA", "3": "VA", "4": "RHS or FSA"},
    "loan purpose": {
        "1": "home purchase",
        "2": "home improvement",
        "31": "refinancing",
        "32": "cash-out refinancing",
        "4": "other",
        "5": "not applicable",
    },
    "lien status": {"1": "first lien", "2": "subordinate lien"},
    "occupancy type": {"1": "principal residence", "2": "second residence", "3": "investment property"},
}
_PRICES = ("rate spread", "interest rate")
_LEAST_PRICE_GAP = 0.25  # percentage points


@dataclass(frozen=True)
class Register:
    by_words: dict[str, ProfiledColumn]

    def having(self, words: Sequence[str]) -> list[ProfiledColumn]:
        """Those that are there, and hold more than one value."""
        columns = [self.by_words[name] for name in words if name in self.by_words]
        return [column for column in columns if column.distinct > 1]

    def with_group(self, words: str, group: str) -> ProfiledColumn | None:
        for column in self.having([words]):
            if fold(group) in map(fold, column.cells.dropna().unique()):
                return column
        return None


@dataclass
class _Bases:
    """The prohibited bases, as the keys that name them."""

    protected: list[str] = field(default_factory=list)
    reference: dict[str, str] = field(default_factory=dict)
    bins: dict[str, list[int]] = field(default_factory=dict)
    missing: dict[str, list] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)

    def add(self, columns: list[ProfiledColumn], name: str, reference: str, groups: dict[str, str]) -> None:
        attribute = JOIN.join(names_of(columns))
        self.protected += names_of(columns)
        self.reference[attribute] = reference
        self.names[attribute] = name
        for group, shown in groups.items():
            self.names[f"{attribute} = {group}"] = shown


def find_register(columns: list[ProfiledColumn]) -> Register | None:
    register = Register({column.words: column for column in columns})
    action = register.by_words.get("action taken")
    if action is None or not action.is_hmda_action:
        return None
    has_derived_groups = register.with_group("derived race", _WHITE) or register.with_group("derived sex", "Male")
    return register if has_derived_groups else None


def propose_review(register: Register, guesses: Guesses, data: DataConfig, name: str, cautions: Sequence[str]) -> str:
    action = register.by_words["action taken"]
    bases = _bases(register)
    numbers = [column for column in register.having(list(_NUMBERS)) if _is_usable(column, action)]
    codes = register.having(list(_CODES))
    prices = [column for column in register.having(_PRICES) if _has_figure(column).any()]
    reasons = [column for column in guesses.columns if re.fullmatch(r"denial reason ?\d", column.words)]

    missing = {}
    if bases.missing:
        missing = {column.name: list(data.missing) for column in guesses.columns if data.missing}
        for column, unknown in bases.missing.items():
            missing[column] = [*data.missing, *unknown]
        data = data.model_copy(update={"missing": []})
    lines = opening_lines(guesses.columns, data, name, f'Replace each "{TO_CHOOSE}", read the rest')
    lines += _list_lines("protected", bases.protected)
    if bases.bins:
        lines.append(setting("bins", bases.bins, "majority-minority tracts, and the others"))
    if missing:
        lines.append(setting("missing", missing, "not known"))
    lines += _decision_lines(action)
    if codes:
        lines.append(setting("categorical", names_of(codes)))
    if guesses.identifier:
        lines.append(setting("id", guesses.identifier.name))
    if guesses.person:
        lines.append(setting("person", guesses.person.name, "people repeat"))
    lines += time_lines(guesses.time)
    if leaks := [column for column in guesses.leaks if column not in (*numbers, *codes)]:
        lines += comment("These are filled in after the decision, so a model trained on one would leak it.")
        lines += _list_lines("exclude", names_of(leaks))
    for caution in cautions:
        lines += comment(caution)
    protected = [column for column in guesses.columns if column.name in bases.protected]
    lines += rule_lines(replace(guesses, protected=protected, decision=action), [*protected, action])
    lines += _fairness_lines(bases, numbers, codes, prices, reasons)
    lines += ["", "[report.names]"]
    for key, shown in (bases.names | _code_names(codes, reasons)).items():
        lines.append(setting(key, shown))
    lines += closing_lines(guesses.columns)
    return "\n".join(lines) + "\n"


def _bases(register: Register) -> _Bases:
    bases = _Bases()
    _add_race_and_ethnicity(bases, register)
    if sex := register.with_group("derived sex", "Male"):
        bases.add([sex], "sex", "Male", {"Joint": "Male and female together"})
    if age := register.with_group("applicant age above 62", "No"):
        bases.add([age], "age", "No", {"Yes": "Age 62 and over", "No": "Under 62"})
        if register.with_group(age.words, "NA"):
            bases.missing[age.name] = ["NA"]
    for tract in register.having(["tract minority population percent"]):
        if not is_numeric(tract.cells):
            continue
        shares = tract.cells[tract.cells > 0]
        if not shares.min() < MAJORITY_MINORITY <= shares.max():
            continue
        low = f"under {MAJORITY_MINORITY}"
        groups = {f"{MAJORITY_MINORITY} and over": "Majority-minority tracts", low: "Majority-White tracts"}
        bases.add([tract], "tract", low, groups)
        bases.bins[tract.name] = [MAJORITY_MINORITY]
        if (tract.cells == 0).any():  # what a row with no tract has
            bases.missing[tract.name] = [0]
    return bases


def _add_race_and_ethnicity(bases: _Bases, register: Register) -> None:
    race = register.with_group("derived race", _WHITE)
    ethnicity = register.with_group("derived ethnicity", _NOT_HISPANIC)
    if race and ethnicity:
        groups = {}
        for group, shown in _RACES.items():
            groups[group + JOIN + _NOT_HISPANIC] = f"Non-Hispanic {shown}"
            groups[group + JOIN + _HISPANIC] = f"Hispanic {shown}"
        bases.add([race, ethnicity], "race and ethnicity", _WHITE + JOIN + _NOT_HISPANIC, groups)
    elif race:
        bases.add([race], "race", _WHITE, {})
    elif ethnicity:
        bases.add([ethnicity], "ethnicity", _NOT_HISPANIC, {})


def _has_figure(column: ProfiledColumn) -> np.ndarray:
    """By row, whether it has a number or a band, and not `NA` or `Exempt`. None has, in a column with other words."""
    ranges = bands.ranges_of(column.cells)
    if ranges is None:
        return np.zeros(len(column.cells), dtype=bool)
    return ~np.isnan(ranges.low)


def _is_usable(column: ProfiledColumn, action: ProfiledColumn) -> bool:
    """A control that denied files mostly lack would give the decision away."""
    has_figure = _has_figure(column)
    is_denied = action.cells.map(show, na_action="ignore").isin([hmda.DENIED]).to_numpy()
    if is_denied.any():
        has_figure = has_figure[is_denied]
    return bool(has_figure.mean() >= MIN_FILLED)


def _decision_lines(action: ProfiledColumn) -> list[str]:
    return [
        setting("decision", action.name),
        *value_lines(action),
        setting("favourable", [TO_CHOOSE], "the approvals: usually 1, 2. Add 8 to count preapprovals"),
        setting("unfavourable", [TO_CHOOSE], "the denials: usually 3. Add 7 to count preapprovals"),
        "# Any other file is undecided: withdrawn, incomplete or purchased.",
    ]


def _fairness_lines(
    bases: _Bases,
    numbers: list[ProfiledColumn],
    codes: list[ProfiledColumn],
    prices: list[ProfiledColumn],
    reasons: list[ProfiledColumn],
) -> list[str]:
    lines = ["", "[fairness]", *_list_lines("attributes", list(bases.reference))]
    lines.append(setting("min_share", 0, "no group is left out for its share of the files"))
    if not any(column.words == "credit score" for column in numbers):
        lines += comment("This register has no credit score, so a gap after these controls may be one in credit.")
    lines += _list_lines("controls", names_of([*numbers, *codes]))
    if prices:
        lines.append(setting("amounts", {prices[0].name: "low"}, "the price"))
    if len(prices) > 1:
        lines += off([setting("amounts", dict.fromkeys(names_of(prices), "low"))])
    if reasons:
        lines.append(setting("reasons", names_of(reasons)))
    tolerances: dict[str, float] = {}
    for column in numbers:
        if tolerance := _NUMBERS[column.words]:
            tolerances[column.name] = tolerance
    if prices and (numbers or codes):
        tolerances[prices[0].name] = _LEAST_PRICE_GAP
    if tolerances:
        lines += comment("For matched pairs: the most that two files may differ in a control, and the least in price.")
        lines.append(setting("tolerances", tolerances))
    lines += ["", "[fairness.reference]  # the control groups"]
    for attribute, group in bases.reference.items():
        lines.append(setting(attribute, group))
    return lines


def _code_names(codes: list[ProfiledColumn], reasons: list[ProfiledColumn]) -> dict[str, str]:
    """A reason that is named for one column is named for all."""
    names = {}
    for column in codes:
        for code, shown in _CODES[column.words].items():
            names[f"{column.name} = {code}"] = shown
    for column in reasons[:1]:
        for code, shown in hmda.DENIAL_REASONS.items():
            names[f"{column.name} = {code}"] = shown
    return names


def _list_lines(key: str, items: list[str]) -> list[str]:
    line = setting(key, items)
    if len(line) <= 120:
        return [line]
    return [f"{key} = [", *(f"  {toml(item)}," for item in items), "]"]
