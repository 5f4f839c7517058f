"""An audit's section of a run's report."""

import inspect
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from jinja2 import FileSystemLoader, Template
from markupsafe import Markup

from auditloop.audits import registry
from auditloop.core.findings import CROSSED, WORST_FIRST
from auditloop.core.wording.figures import heading, number, text
from auditloop.reports.first_screen import FirstScreen
from auditloop.reports.kit.headlines import gravest_first
from auditloop.reports.kit.view import Exhibit, Grid, Row, Source, having, plain
from auditloop.reports.templating import environment
from auditloop.store.disclosure.run import Disclosure

MAX_LISTED = 4  # findings in the open
MAX_FOLDED = 50  # and folded away


@dataclass(frozen=True)
class DrawnSection:
    name: str
    status: str  # of its gravest finding
    html: Markup
    exhibits: list[Exhibit]


def audit_section(
    name: str, disclosure: Disclosure, source: Source, findings: list[Row], first: FirstScreen
) -> DrawnSection:
    """`findings` are the audit's, worst first."""
    checks = [finding["check"] for finding in findings]
    awaits_model = checks == ["model"]  # and so has nothing in its tables
    drawn = None
    if not awaits_model:
        drawn = _own_section(name, source)
    template, content = drawn or _plain_section(name, disclosure, source)

    ui = environment().get_template("parts.html").module
    html = template.render(
        section={"findings": findings[:MAX_FOLDED], **content},
        listed=_listed(ui, findings, first, set(content.get("told", ()))),
        ui=ui,
        source=source,
        names=source.names,
    )
    breaches = [standing for standing in source.standings.values() if standing["status"] in CROSSED]
    statuses = [finding["status"] for finding in findings + having(breaches, watched_audit=name)]
    status = min(statuses, key=WORST_FIRST.index, default="ok")
    return DrawnSection(name, status, Markup(html), content.get("appendix", []))


def _listed(ui: Any, findings: list[Row], first: FirstScreen, keys_in_section: set[str]) -> Markup:
    """In the open are the gravest that neither the first screen nor the section tells. The rest are folded away."""
    keys_above = first.keys
    told_keys = keys_above | keys_in_section
    sentences_above = first.sentences
    any_is_crossed = any(finding["status"] in CROSSED for finding in findings)
    in_the_open: list[Row] = []
    folded = []
    for finding in gravest_first(findings):
        if finding["message"] in sentences_above:
            continue
        is_gravest = finding["status"] in CROSSED or not any_is_crossed
        has_room = len(in_the_open) < MAX_LISTED
        if is_gravest and has_room and finding["key"] not in told_keys:
            in_the_open.append(finding)
        else:
            folded.append(finding)
    return ui.listed(
        in_the_open,
        folded[:MAX_FOLDED],
        n_more=len(folded[MAX_FOLDED:]),
        is_told_above=any(finding["key"] in keys_above for finding in findings),
    )


def _own_section(name: str, source: Source) -> tuple[Template, Row] | None:
    """None for an audit that has no template, or is not installed here."""
    for audit in registry.in_order([name]):
        module = Path(inspect.getfile(audit))
        file = module.parent / audit.section_file
        if file.is_file():
            return _template(file), audit.section(source)
    return None


@cache
def _template(file: Path) -> Template:
    jinja = environment()
    return FileSystemLoader(file.parent).load(jinja, file.name, jinja.make_globals(None))


def _plain_section(name: str, disclosure: Disclosure, source: Source) -> tuple[Template, Row]:
    """Each of its tables, as it is."""
    grids = {}
    for table in source.tables:
        if not table.startswith(f"{name}_"):
            continue
        if len(source.read(table)) and not disclosure.holds_ids(table):
            schema = disclosure.stored(table).schema
            grids[table] = _plain_grid(source, table, schema)
    template = environment().get_template("plain_section.html")
    return template, {"grids": grids}


def _plain_grid(source: Source, table: str, schema: pa.Schema) -> Grid:
    columns = {}
    for column in schema:
        header = heading(column.name)
        is_figure = pa.types.is_floating(column.type)
        columns[header] = plain(column.name, number if is_figure else text)
    return source.grid(source.rows(table), columns)
