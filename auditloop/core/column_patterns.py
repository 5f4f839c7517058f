"""A pattern such as "dx_*", which stands for however many such columns a table has."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from auditloop.core.errors import InputError, suggest
from auditloop.core.values import fold

_DIGITS = re.compile(r"([0-9]+)")


def is_pattern(name: str) -> bool:
    return "*" in name


def matches(name: object, patterns: Iterable[str]) -> bool:
    """As a shell would, in any letter case. Whatever is no pattern must be the name itself."""
    for pattern in patterns:
        if name == pattern:
            return True
        if is_pattern(pattern) and fnmatchcase(fold(name), fold(pattern)):
            return True
    return False


def matching(header: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """In their natural order, so dx_2 is before dx_10."""
    patterns = list(patterns)
    found = [name for name in header if matches(name, patterns)]
    return sorted(found, key=_natural_order)


def require_match(header: Iterable[str], pattern: str, key: str) -> None:
    header = list(header)
    if not matching(header, [pattern]):
        hint = suggest(pattern.replace("*", "1"), header)
        raise InputError(f"{key} has the pattern {pattern!r}, which matches no column.", cells=hint)


def _natural_order(name: str) -> list[str | int]:
    pieces = _DIGITS.split(fold(name))
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]
