"""The strategic audit, as the rest of auditloop sees it."""

from auditloop.audits import Audit, Check, Inputs, Needs, Project, Watch
from auditloop.audits.base import Row
from auditloop.audits.strategic.audit import audit_strategic, check_strategic
from auditloop.audits.strategic.config import LIMITS, StrategicConfig
from auditloop.audits.strategic.privacy import PRIVACY
from auditloop.audits.strategic.report import headlines, section
from auditloop.audits.strategic.report.messages import TEMPLATES
from auditloop.audits.strategic.report.terms import TERMS
from auditloop.audits.strategic.tables import TABLES
from auditloop.core.result import AuditResult
from auditloop.reports.kit import Headline, Source


class Strategic(Audit):
    name = "strategic"
    title = "Strategic manipulation"
    position = 50
    Config = StrategicConfig
    tables = TABLES
    privacy = PRIVACY
    checks = {"reinforcing_errors": Check("Wrong decisions that widen the gap", LIMITS["reinforcing_errors"])}
    terms = TERMS
    templates = TEMPLATES
    section_file = "report/section.html"
    config: StrategicConfig

    def needs(self, project: Project) -> Needs:
        on_data = self.config.on_data
        single_rows = "to fit the distribution of people's own scores" if on_data else None
        return Needs(data=on_data, model=on_data and project.model is not None, weights=True, single_rows=single_rows)

    def check(self, inputs: Inputs) -> str:
        if self.config.on_data and inputs.project.model == "audit":
            return "on the replay's last model"
        return check_strategic(inputs.frame, self.config, roles=inputs.roles, model=inputs.model)

    def run(self, inputs: Inputs) -> AuditResult:
        return audit_strategic(inputs.frame, self.config, roles=inputs.roles, model=inputs.model, limits=inputs.limits)

    @classmethod
    def headlines(cls, source: Source) -> list[Headline]:
        return headlines.build(source)

    @classmethod
    def section(cls, source: Source) -> Row:
        return section.build(source)

    @classmethod
    def watches(cls, source: Source) -> list[Watch]:
        """Its figures follow from assumed costs, and are no estimates to pool."""
        return []
