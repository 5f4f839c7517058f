"""A `{name}` in a path matches as `*` does, and what it matched is a column of that file's rows."""

import re

from fsspec.utils import glob_translate

_PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")
_MARK = "\ue000"  # for private use, so it is in no path and means nothing in a pattern
PathCells = tuple[tuple[str, str], ...]  # each column, with its cell


def has_placeholder(pattern: str) -> bool:
    return _PLACEHOLDER.search(pattern) is not None


def as_glob(pattern: str) -> str:
    return _PLACEHOLDER.sub("*", pattern)


def path_cells(name: str, pattern: str) -> PathCells:
    """Of a file that the pattern matches, or that is under a folder which it matches."""
    columns = _PLACEHOLDER.findall(pattern)
    if not columns:
        return ()
    expression = glob_translate(_PLACEHOLDER.sub(_MARK, pattern))
    expression = expression.replace(_MARK, "([^/]*?)")
    parts = name.split("/")
    for depth in range(len(parts), 0, -1):
        match = re.match(expression, "/".join(parts[:depth]))
        if match:
            return tuple(zip(columns, match.groups(), strict=True))
    return ()
