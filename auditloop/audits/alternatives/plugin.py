"""The alternatives audit, as the rest of auditloop sees it."""

from dataclasses import replace

from auditloop.audits import Audit, Check, Inputs, Needs, Project, Watch
from auditloop.audits.alternatives.audit import audit_alternatives
from auditloop.audits.alternatives.config import LIMITS, AlternativesConfig
from auditloop.audits.alternatives.handover_rows import with_origins
from auditloop.audits.alternatives.inputs import candidate_features, searched_attributes
from auditloop.audits.alternatives.privacy import PRIVACY
from auditloop.audits.alternatives.report import card, headlines, section
from auditloop.audits.alternatives.report.messages import TEMPLATES
from auditloop.audits.alternatives.report.terms import TERMS
from auditloop.audits.alternatives.tables import TABLES, TEST_ROWS
from auditloop.audits.base import Row
from auditloop.core.definition import Definition, RunSettings
from auditloop.core.result import AuditResult
from auditloop.reports.kit import Headline, Source


class Alternatives(Audit):
    name = "alternatives"
    title = "Less discriminatory models"
    position = 15
    Config = AlternativesConfig
    tables = TABLES
    privacy = PRIVACY
    checks = {
        "gain": Check(
            "Gain in the impact ratio from another model", LIMITS["gain"], "Have that model validated as a replacement."
        )
    }
    terms = TERMS
    templates = TEMPLATES
    section_file = "report/section.html"
    config: AlternativesConfig

    def needs(self, project: Project) -> Needs:
        searched_attributes(self.config, project.roles)
        return Needs(
            groups=True, model=True, weights=True, single_rows="to train models on some and test them on others"
        )

    def check(self, inputs: Inputs) -> str:
        work = f"{self.config.max_candidates} model fits"
        if inputs.model:
            features = candidate_features(inputs.model, inputs.roles)
            work += f" on {len(features)} features"
        attributes = searched_attributes(self.config, inputs.roles)
        return f"{work}, by {' and '.join(attributes)}"

    def run(self, inputs: Inputs) -> AuditResult:
        result = audit_alternatives(
            inputs.frame,
            self.config,
            roles=inputs.roles,
            model=inputs.model,
            limits=inputs.limits,
            seed=inputs.seed,
            training=inputs.training_rows,
            trade=getattr(inputs.project.others.get("feedback"), "trade", None),
        )
        if inputs.model_origins is None:
            return result
        test_rows = with_origins(result.tables[TEST_ROWS.name], inputs.model_origins)
        return replace(result, tables=result.tables | {TEST_ROWS.name: test_rows})

    @classmethod
    def headlines(cls, source: Source) -> list[Headline]:
        return headlines.build(source)

    @classmethod
    def section(cls, source: Source) -> Row:
        return section.build(source)

    @classmethod
    def documents(cls, source: Source) -> dict[str, str]:
        return card.build(source)

    @classmethod
    def definition(cls, settings: RunSettings, check: str, attribute: str | None) -> Definition:
        definition = settings.decider() | settings.coding("label") | settings.keys("alternatives.max_auc_loss")
        if attribute is None:  # all of them were searched together
            definition |= settings.keys("data.protected", "data.bins", "data.proxies")
        return definition | settings.groups(attribute) | settings.rows()

    @classmethod
    def watches(cls, source: Source) -> list[Watch]:
        """Each period's search finds another model, so there is nothing to pool."""
        return []
