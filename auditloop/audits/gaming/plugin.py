"""The gaming audit, as the rest of auditloop sees it."""

from collections.abc import Callable

from auditloop.audits import About, Audit, Check, Inputs, Needs, Project, Watch
from auditloop.audits.base import Row, SideTable
from auditloop.audits.gaming import section, watch
from auditloop.audits.gaming.audit import audit_gaming, check_gaming
from auditloop.audits.gaming.config import LIMITS, GamingConfig
from auditloop.audits.gaming.findings import about_agent, about_outcome
from auditloop.audits.gaming.tables import TABLES
from auditloop.core.result import AuditResult
from auditloop.reports.kit import Source

_ATTRIBUTES = "gaming.attributes"


class Gaming(Audit):
    name = "gaming"
    title = "Gaming"
    position = 40
    Config = GamingConfig
    tables = TABLES
    checks = {"excess": Check("Largest excess of a flagged agent", LIMITS["excess"])}
    config: GamingConfig

    def needs(self, project: Project) -> Needs:
        config = self.config
        return Needs(
            columns={"[gaming]": config.role_columns, "gaming.covariates": config.covariates},
            baseline=True,
            weights=True,
            person=config.patient,
            not_features=config.role_columns,
            names=[config.agent, config.patient] if config.patient else [config.agent],
            compared=[config.agent],
            filled=[config.agent, *config.outcomes],
            side_tables={_ATTRIBUTES: SideTable(config.attributes, config.agent)} if config.attributes else {},
        )

    def check(self, inputs: Inputs) -> str:
        return check_gaming(inputs.frame, self.config, attributes=inputs.side_tables.get(_ATTRIBUTES))

    def run(self, inputs: Inputs) -> AuditResult:
        return audit_gaming(
            inputs.frame,
            self.config,
            roles=inputs.roles,
            limits=inputs.limits,
            seed=inputs.seed,
            baseline=inputs.baseline,
            attributes=inputs.side_tables.get(_ATTRIBUTES),
        )

    @classmethod
    def section(cls, source: Source) -> Row:
        return section.build(source)

    @classmethod
    def watches(cls, source: Source) -> list[Watch]:
        return watch.watches(source)

    @classmethod
    def names_people(cls, config: Row) -> bool:
        return "patient" in config

    @classmethod
    def identify(cls, finding: Row, config: Row, rows: Callable[[str], list[Row]]) -> tuple[About, int | None]:
        column = config["gaming"]["agent"]
        for agent in rows("gaming_agents"):
            about = about_agent(column, agent["agent"], agent["outcome"])
            if about.subject == finding["subject"]:
                return about, agent["n"]
        return about_outcome(column, finding["subject"]), None
