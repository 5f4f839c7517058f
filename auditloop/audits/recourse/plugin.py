"""The recourse audit, as the rest of auditloop sees it."""

from auditloop.audits import Audit, Check, Inputs, Needs, Project, Watch
from auditloop.audits.base import Row
from auditloop.audits.recourse import watch
from auditloop.audits.recourse.audit import audit_recourse, check_recourse
from auditloop.audits.recourse.config import LIMITS, RecourseConfig
from auditloop.audits.recourse.jit_warmup import compile_kernels
from auditloop.audits.recourse.privacy import PRIVACY
from auditloop.audits.recourse.report import headlines, section
from auditloop.audits.recourse.report.messages import TEMPLATES
from auditloop.audits.recourse.report.terms import TERMS
from auditloop.audits.recourse.tables import TABLES
from auditloop.core.definition import Definition, RunSettings
from auditloop.core.result import AuditResult
from auditloop.reports.kit import Headline, Source


class Recourse(Audit):
    name = "recourse"
    title = "Recourse"
    position = 30
    Config = RecourseConfig
    tables = TABLES
    privacy = PRIVACY
    checks = {
        "gap": Check("Gap in recourse within a subgroup", LIMITS["gap"]),
        "burden": Check("Mean cost of recourse, as a ratio to the lowest", LIMITS["burden"], headlines.NEXT_STEP),
        "reach": Check("Recourse rate, as a ratio to the highest", LIMITS["reach"]),
    }
    terms = TERMS
    templates = TEMPLATES
    section_file = "report/section.html"
    config: RecourseConfig

    def needs(self, project: Project) -> Needs:
        spellings = {}
        for name, rule in self.config.features.items():
            words = [value for value in rule.order or () if isinstance(value, str)]
            if words == rule.order and words:
                spellings[name] = words
        columns = {
            "recourse.fixed": self.config.fixed,
            "recourse.features": list(self.config.features),
        }
        return Needs(
            columns,
            groups=True,
            baseline=True,
            model=True,
            weights=True,
            spellings=spellings,
            partitions=True,
            single_rows="to find what each refused person could change",
        )

    def warm_up(self) -> None:
        compile_kernels()

    def check(self, inputs: Inputs) -> str:
        return check_recourse(inputs.rows, self.config, roles=inputs.roles, model=inputs.model)

    def run(self, inputs: Inputs) -> AuditResult:
        return audit_recourse(
            inputs.rows,
            self.config,
            roles=inputs.roles,
            model=inputs.model,
            limits=inputs.limits,
            seed=inputs.seed,
            baseline=inputs.baseline,
        )

    @classmethod
    def headlines(cls, source: Source) -> list[Headline]:
        return headlines.build(source)

    @classmethod
    def notices(cls, source: Source) -> list[str]:
        return headlines.protected_reasons(source)

    @classmethod
    def section(cls, source: Source) -> Row:
        return section.build(source)

    @classmethod
    def watches(cls, source: Source) -> list[Watch]:
        return watch.watches(source)

    @classmethod
    def definition(cls, settings: RunSettings, check: str, attribute: str | None) -> Definition:
        definition = settings.keys("recourse.fixed", "recourse.features", "recourse.bins", "recourse.ceiling")
        definition |= settings.decider() | settings.coding("prediction")
        return definition | settings.groups(attribute) | settings.rows()
