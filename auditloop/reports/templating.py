"""The Jinja environment of every page."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from auditloop.audits import registry
from auditloop.core.wording import figures, names
from auditloop.reports import downloads, terms
from auditloop.reports.kit import theme, view
from auditloop.reports.template_cache import TemplateCache

_TITLES = {"monitor": "Over time", "data": "Data checks", "model": "The model"}


def title_of(name: str) -> str:
    """Of an audit or a stage. A stored audit may no longer be installed."""
    for audit in registry.in_order([name]):
        return audit.title
    if name in _TITLES:
        return _TITLES[name]
    return figures.heading(name)


def _whole(value: float | None) -> str:
    """A count within a sentence."""
    if isinstance(value, figures.Withheld):
        return "a withheld number of"
    return figures.count(value)


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("auditloop.reports"),
        bytecode_cache=TemplateCache(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update(
        text=figures.text,
        percent=figures.percent,
        ratio=figures.ratio,
        number=figures.number,
        chance=figures.chance,
        words=figures.words,
        capital=names.capital,
        heading=figures.heading,
        joined=names.joined,
        whole=_whole,
        column=lambda name, known: known.column(name),
        as_link=downloads.as_link,
    )
    jinja.tests.update(
        badge=lambda cell: isinstance(cell, view.Badge),
        link=lambda cell: isinstance(cell, view.LinkCell),
    )
    jinja.globals.update(
        STATUS=view.STATUS,
        title_of=title_of,
        GROUP_COLOURS=theme.GROUP_COLOURS,
        DARK=theme.DARK,
    )
    return jinja


def render(template_name: str, source: view.Source, **content: Any) -> str:
    """A whole page."""
    template = environment().get_template(template_name)
    page = template.render(content, source=source)
    page = downloads.with_unique_file_names(page)
    meanings: dict[str, str] = {}
    for audit in registry.in_order(list(source.config)):
        meanings.update(audit.terms_of(source))
    return terms.explained(page, meanings)
