"""What a page calls columns, groups and agents, and which colour each group has."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from auditloop.core.roles import JOIN
from auditloop.core.values import fold
from auditloop.core.wording.figures import ELLIPSIS

N_COLOURS = 8
MAX_NAME = 120
MIN_GROUPED_NUMBER = 10_000  # that gets a thousands separator; a smaller one may be a year
# A value that says nothing without its column.
_CRYPTIC = re.compile(
    r".{0,2}|[\d\W]+|under \S+|\S+ to under \S+|\S+ and over|yes|true|false|other|none", re.IGNORECASE
)
_ID_SUFFIX = re.compile(r"(?<=.) (id|code|number|no|name)$", re.IGNORECASE)
_IDENTIFIER = re.compile(r"\w+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_EQUALS = re.compile(r" ?= ?")


class Coloured(str):
    """A name that charts and tables show in its own colour."""

    colour: int | None = None


def coloured(name: str, colour: int | None) -> Coloured:
    marked = Coloured(name)
    marked.colour = colour
    return marked


def shortened(name: str, most: int = MAX_NAME) -> str:
    """The middle goes, since long names often differ only at their ends."""
    if len(name) <= most:
        return name
    half = most // 2
    head = name[:half]
    tail = name[1 - half :]
    return head + ELLIPSIS + tail


def capital(text: str) -> str:
    initial = text[:1]
    return initial.upper() + text[1:]


def uncapital(title: str) -> str:
    """For use within a sentence. An acronym keeps its case.

    >>> uncapital("Gap in the score's AUC"), uncapital("PSI of the score")
    ("gap in the score's AUC", 'PSI of the score')
    """
    first_word, _, _ = title.partition(" ")
    if any(letter.isupper() for letter in first_word[1:]):
        return title
    return title[:1].lower() + title[1:]


def joined(items: Iterable[str], most: int = 30) -> str:
    """As in "a, b and c"."""
    listed = list(items)
    if not listed:
        return ""
    n_more = len(listed) - most
    if n_more > 0:
        listed[most:] = [f"{n_more:,} more"]
    last = listed.pop()
    others = ", ".join(listed)
    if others and last:
        return f"{others} and {last}"
    return others or last


def parts_of(attribute: str | None, group: str | None) -> list[tuple[str, str | None]]:
    """The column and value of each part of an intersection, or of one group."""
    attribute = attribute or ""
    columns = attribute.split(JOIN)
    if group is None:
        return [(column, None) for column in columns if column]
    values = group.split(JOIN)
    if len(columns) != len(values):
        return [(attribute, group)]
    return list(zip(columns, values, strict=True))


class Names:
    """The reader's names.

    Args:
        given: `report.names`.
        groups: Each protected column's groups, which get the colours in turn.
    """

    def __init__(self, given: Mapping[str, str], groups: Mapping[str, Iterable[str]]) -> None:
        self._given = {}
        for key, name in given.items():
            self._given[_key(key)] = name
        self._colours = _colours_by_key(groups)

    def column(self, name: str) -> str:
        given = self._given.get(_key(name))
        if given:
            return given
        if JOIN in name:
            parts = map(self.column, name.split(JOIN))
            return " and ".join(parts)
        return shortened(_spaced(name))

    def value(self, column: str | None, value: Any) -> str:
        """Where the column is known from what stands around it."""
        key = _value_key(column, value)
        given = self._given.get(key)
        if given:
            return given
        if _is_large_number(value):
            return f"{value:,}"
        return shortened(str(value))

    def has_value(self, column: str, value: Any) -> bool:
        """Whether the reader named it."""
        return _value_key(column, value) in self._given

    def group(self, attribute: str, group: str) -> Coloured:
        key = _value_key(attribute, group)
        name = self._given.get(key)
        if not name:
            parts = []
            for column, value in parts_of(attribute, group):
                parts.append(self.value(column, value))
            name = JOIN.join(parts)
        colour = self._colours.get(key)
        return coloured(name, colour)

    def who(self, attribute: str, group: str) -> Coloured:
        """A group's name that can stand alone."""
        plain = self.group(attribute, group)
        if _value_key(attribute, group) in self._given:
            return plain
        parts = []
        for column, value in parts_of(attribute, group):
            name = self.value(column, value)
            if name == value and _CRYPTIC.fullmatch(name):
                name = f"{self.column(column)} {name}"
            parts.append(name)
        return coloured(JOIN.join(parts), plain.colour)

    def agent(self, column: str, agent: str) -> str:
        """With what it is, unless it has a name of several words."""
        name = self.value(column, agent)
        if name != agent or " " in name:
            return name
        return f"{self.kind(column)} {name}"

    def kind(self, column: str) -> str:
        """What a column of names or ids is of."""
        name = self.column(column)
        return _ID_SUFFIX.sub("", name)


def _colours_by_key(groups: Mapping[str, Iterable[str]]) -> dict[str, int]:
    colours: dict[str, int] = {}
    for column, names in groups.items():
        keys = {_value_key(column, name) for name in names}
        for key in sorted(keys):
            colours[key] = len(colours) % N_COLOURS
    return colours


def _is_large_number(value: Any) -> bool:
    if not isinstance(value, int | float):
        return False
    return abs(value) >= MIN_GROUPED_NUMBER


def _key(text: str) -> str:
    """A key of `report.names`, whatever its letter case and the spaces around its equals sign."""
    return _EQUALS.sub("=", fold(text), count=1)


def _value_key(column: str | None, value: Any) -> str:
    return _key(f"{column} = {value}")


def _spaced(name: str) -> str:
    """capital_gain and capitalGain as two words."""
    if not _IDENTIFIER.fullmatch(name):
        return name
    spaced = _CAMEL_HUMP.sub(" ", name)
    words = spaced.replace("_", " ").split()
    return " ".join(words) or name
