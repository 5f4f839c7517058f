"""The gaming audit, as the rest of auditloop sees it."""

from auditloop.audits import Audit, Check, Inputs, Needs, Project, Watch
from auditloop.audits.base import Row, SideTable
from auditloop.audits.gaming import watch
from auditloop.audits.gaming.audit import audit_gaming, check_gaming
from auditloop.audits.gaming.config import CODES_KEY, LIMITS, GamingConfig
from auditloop.audits.gaming.inputs import code_groups, codes_due, families, prices, verdicts
from auditloop.audits.gaming.inputs.lists import CodeLists
from auditloop.audits.gaming.privacy import PRIVACY
from auditloop.audits.gaming.report import headlines, section
from auditloop.audits.gaming.report.messages import TEMPLATES
from auditloop.audits.gaming.report.wording import REVIEW_FILE, TERMS, GamingWording
from auditloop.audits.gaming.tables import REVIEW, TABLES
from auditloop.core.definition import Definition, RunSettings
from auditloop.core.result import AuditResult
from auditloop.reports.kit import Headline, Source

_ATTRIBUTES = "gaming.attributes"


class Gaming(Audit):
    name = "gaming"
    title = "Gaming"
    position = 40
    Config = GamingConfig
    tables = TABLES
    privacy = PRIVACY
    checks = {"excess": Check("Excess over peers", LIMITS["excess"], headlines.DRAW_A_SAMPLE)}
    sheets = {REVIEW_FILE: REVIEW}
    totals = {"at_stake": "excess"}
    terms = TERMS
    templates = TEMPLATES
    section_file = "report/section.html"
    config: GamingConfig

    def needs(self, project: Project) -> Needs:
        config = self.config
        compared = [name for name in (config.agent, config.peers) if name]
        column_sets = {}
        if config.has_several_code_columns:
            column_sets[CODES_KEY] = config.code_columns
        else:
            compared += config.code_columns
        money = [config.paid] if config.paid else []
        return Needs(
            columns={"[gaming]": config.columns, "gaming.covariates": config.covariates},
            baseline=True,
            weights=True,
            not_features=config.role_columns + money,
            names=compared,
            compared=compared,
            column_sets=column_sets,
            filled=compared + config.outcomes,
            side_tables=self._side_tables(),
            numbers=money,
            payments=config.paid,
            origins=True,
            partitions=True,
            single_rows="to have drawn the cases that gaming.verdicts judges" if config.verdicts else None,
            suppressed_counts=bool(config.levels),
        )

    def _side_tables(self) -> dict[str, SideTable]:
        config = self.config
        side_tables = {}
        if config.attributes:
            side_tables[_ATTRIBUTES] = SideTable(config.attributes, config.agent)
        if isinstance(config.levels, str):
            side_tables[families.KEY] = SideTable(config.levels, "code", names=["family"], numbers=["level"])
        if config.prices:
            side_tables[prices.KEY] = SideTable(config.prices, "code", numbers=["price"])
        if config.code_groups:
            side_tables[code_groups.KEY] = SideTable(config.code_groups, "code", names=["group"])
        if config.verdicts:
            side_tables[verdicts.KEY] = SideTable(
                path=config.verdicts,
                key="sample",
                names=verdicts.NAMES + verdicts.PERIODS + codes_due.COLUMNS,
                numbers=verdicts.NUMBERS,
                is_sheet=True,
            )
        return side_tables

    def check(self, inputs: Inputs) -> str:
        tables = inputs.side_tables
        return check_gaming(
            inputs.rows,
            self.config,
            roles=inputs.roles,
            lists=CodeLists.of(
                self.config, tables.get(families.KEY), tables.get(prices.KEY), tables.get(code_groups.KEY)
            ),
            attributes=inputs.side_tables.get(_ATTRIBUTES),
            verdicts=inputs.side_tables.get(verdicts.KEY),
            origins=inputs.origins,
        )

    def run(self, inputs: Inputs) -> AuditResult:
        return audit_gaming(
            inputs.rows,
            self.config,
            roles=inputs.roles,
            limits=inputs.limits,
            seed=inputs.seed,
            baseline=inputs.baseline,
            attributes=inputs.side_tables.get(_ATTRIBUTES),
            verdicts=inputs.side_tables.get(verdicts.KEY),
            levels=inputs.side_tables.get(families.KEY),
            prices=inputs.side_tables.get(prices.KEY),
            code_groups=inputs.side_tables.get(code_groups.KEY),
            currency=inputs.project.currency,
            origins=inputs.origins,
        )

    @classmethod
    def subject(cls, finding: Row, source: Source) -> str:
        agent = source.names.agent(finding["attribute"], finding["group"])
        outcome = finding.get("detail")
        if outcome is None:
            return agent
        return f"{agent}, on {GamingWording(source).outcome(outcome)}"

    @classmethod
    def headlines(cls, source: Source) -> list[Headline]:
        return headlines.build(source)

    @classmethod
    def section(cls, source: Source) -> Row:
        return section.build(source)

    @classmethod
    def watches(cls, source: Source) -> list[Watch]:
        return watch.watches(source)

    @classmethod
    def definition(cls, settings: RunSettings, check: str, attribute: str | None) -> Definition:
        """An outcome is part of a finding's key, so one that is added leaves the others' pools as they are."""
        keys = ["gaming.codes", "gaming.positive", "gaming.covariates", "gaming.peers", "gaming.population"]
        definition = settings.keys(*keys, families.KEY) | settings.rows()
        for key in (code_groups.KEY, families.KEY):  # a list is its rows, whatever the file is called
            _, _, name = key.partition(".")
            if settings.hashes and name in settings.hashes:
                definition[key] = settings.hashes[name]
        return definition
