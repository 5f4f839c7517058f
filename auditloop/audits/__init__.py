"""The audits, one folder each, and what an audit of your own is written with: see docs/contributing.md."""

from auditloop.audits.base import Audit, Check, Inputs, Needs, Project
from auditloop.core.definition import RunSettings
from auditloop.core.findings import About, Findings
from auditloop.core.privacy import Privacy
from auditloop.core.result import Table
from auditloop.core.section import Section
from auditloop.core.watch import Reading, Watch
from auditloop.core.wording.templates import Templates

__all__ = [
    "About",
    "Audit",
    "Check",
    "Findings",
    "Inputs",
    "Needs",
    "Privacy",
    "Project",
    "Reading",
    "RunSettings",
    "Section",
    "Table",
    "Templates",
    "Watch",
]
