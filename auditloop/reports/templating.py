"""The Jinja environment of every page."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from auditloop.audits import registry
from auditloop.reports.kit import view


def title_of(name: str) -> str:
    """Of an audit or a stage. A stored audit may no longer be installed."""
    for audit in registry.in_order([name]):
        return audit.title
    return "Over time" if name == "monitor" else view.words(name).capitalize()


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("auditloop.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for shown in (view.text, view.percent, view.ratio, view.number, view.chance, view.words):
        jinja.filters[shown.__name__] = shown
    jinja.filters["whole"] = view.count
    jinja.globals.update(STATUS=view.STATUS, title_of=title_of)
    return jinja
