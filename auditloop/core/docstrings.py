"""The docstrings of a class's attributes, which Python does not keep."""

import ast
import inspect
import textwrap
from itertools import pairwise


def attribute_docstrings(cls: type) -> dict[str, str]:
    """By name, its bases' too. A class with no source, as in a notebook, has none."""
    docstrings = {}
    for base in reversed(cls.__mro__):
        for statement, following in pairwise(_statements(base)):
            match statement, following:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    docstrings[name] = inspect.cleandoc(text)
    return docstrings


def _statements(cls: type) -> list[ast.stmt]:
    try:
        source = inspect.getsource(cls)
        definition = ast.parse(textwrap.dedent(source)).body[0]
    except (OSError, TypeError, SyntaxError):
        return []
    return definition.body if isinstance(definition, ast.ClassDef) else []
