"""Explaining each term where a page first has it."""

import html
import re
from collections.abc import Mapping

from markupsafe import Markup

HERE = "<!--terms-->"  # a template's mark for where those since the last mark are explained
COMMON = {
    "q-value": "the share of findings this strong that would be chance",
    "points": "the difference between two percentages: 30% against 20% is a gap of 10 points",
}


def explained(page: str, terms: Mapping[str, str]) -> str:
    """The page, with its marks replaced."""
    waiting, pieces = dict(COMMON | dict(terms)), page.split(HERE)
    for place, piece in enumerate(pieces[:-1]):
        words = html.unescape(re.sub(r"(?s)<(style|details).*?(</\1>|$)|<[^>]*>", " ", piece))
        found = [term for term in waiting if re.search(rf"(?i)\b{re.escape(term)}s?\b", words)]
        meanings = [
            Markup("<dfn>{}</dfn>: {}.").format(term[0].upper() + term[1:], waiting.pop(term)) for term in found
        ]
        if meanings:
            pieces[place] += f'<p class="quiet terms">{" ".join(meanings)}</p>'
    return "".join(pieces)
