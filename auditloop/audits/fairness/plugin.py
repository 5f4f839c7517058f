"""The fairness audit, as the rest of auditloop sees it."""

from auditloop.audits import Audit, Check, Inputs, Needs, Project, Watch
from auditloop.audits.base import Row
from auditloop.audits.fairness import watch
from auditloop.audits.fairness.audit import audit_fairness
from auditloop.audits.fairness.check import check_fairness
from auditloop.audits.fairness.config import LIMITS, MODEL_OUTPUT, FairnessConfig
from auditloop.audits.fairness.definition import definition_of
from auditloop.audits.fairness.privacy import PRIVACY
from auditloop.audits.fairness.report import headlines, score_section, section
from auditloop.audits.fairness.report.causes import next_steps
from auditloop.audits.fairness.report.messages import TEMPLATES
from auditloop.audits.fairness.report.terms import terms_in
from auditloop.audits.fairness.report.vocabulary import OF_APPLICANTS, Vocabulary, vocabulary_of
from auditloop.audits.fairness.review.pairs import with_lines
from auditloop.audits.fairness.tables import TABLES
from auditloop.core.definition import Definition, RunSettings
from auditloop.core.result import AuditResult
from auditloop.reports.kit import Headline, Source

_TITLES = {
    "impact_ratio": "Impact ratio",
    "refusal_ratio": "{denial_rate} ratio",
    "wrongly_refused": "Gap in the share wrongly refused",
    "wrongly_accepted": "Gap in the share wrongly accepted",
    "calibration": "Gap in outcomes at the same score",
    "auc_gap": "Gap in the score's AUC",
    "score_drift": "Drift of the score (PSI)",
    "adjusted_odds_ratio": "Odds ratio after controls",
    "amount_gap": "Gap in an amount, in standard deviations",
}


def _checks_in(vocabulary: Vocabulary) -> dict[str, Check]:
    steps = next_steps(vocabulary)
    checks = {}
    for check, template in _TITLES.items():
        title = template.format(denial_rate=vocabulary.denial_rate.capitalize())
        checks[check] = Check(title, LIMITS[check], steps[check])
    return checks


class Fairness(Audit):
    name = "fairness"
    title = "Group fairness"
    position = 10
    Config = FairnessConfig
    tables = TABLES
    privacy = PRIVACY
    checks = _checks_in(OF_APPLICANTS)
    terms = terms_in(OF_APPLICANTS)
    templates = TEMPLATES
    section_file = "report/section.html"
    config: FairnessConfig

    def needs(self, project: Project) -> Needs:
        has_model = project.model is not None
        basis = self.config.basis_for(project.roles, has_model)
        amounts = list(self.config.amounts)
        model_amount = None
        if project.model == "user" and MODEL_OUTPUT in amounts:
            model_amount = self.config.amounts[MODEL_OUTPUT]
            amounts.remove(MODEL_OUTPUT)
        shortlist = self.config.shortlist
        of_lists = shortlist.columns if shortlist else []
        ranks_by_model = bool(shortlist and not shortlist.rank and not project.roles.score)
        return Needs(
            columns={
                "fairness.controls": self.config.controls,
                "fairness.amounts": amounts,
                "fairness.shortlist": of_lists,
                "fairness.reasons": self.config.reasons,
            },
            groups=True,
            weights=True,
            partitions=True,
            model=has_model and (basis == "model" or ranks_by_model or bool(model_amount)),
            model_amount=model_amount,
            model_if_any=has_model,
            not_features=[*amounts, *of_lists, *self.config.reasons],
            origins=bool(self.config.controls) and basis != "model",
            numbers=amounts,
            chances=project.roles.proxy_columns,
            score_baseline=bool(project.roles.score) or project.model == "user",
        )

    def check(self, inputs: Inputs) -> str:
        has_model = inputs.project.model is not None
        return check_fairness(inputs.rows, self.config, roles=inputs.roles, has_model=has_model, model=inputs.model)

    def run(self, inputs: Inputs) -> AuditResult:
        # By choosing observed mode, the user says that the labels of refused rows are not true ones.
        feedback = inputs.project.others.get("feedback")
        selective_labels = getattr(feedback, "mode", None) == "observed"
        result = audit_fairness(
            inputs.rows,
            self.config,
            roles=inputs.roles,
            model=inputs.model,
            limits=inputs.limits,
            selective_labels=selective_labels,
            seed=inputs.seed,
            model_rows=inputs.model_rows,
            trade=getattr(feedback, "trade", None),
            baseline=inputs.score_baseline,
        )
        return with_lines(result, inputs.origins)

    @classmethod
    def checks_of(cls, config: Row) -> dict[str, Check]:
        return _checks_in(vocabulary_of(config))

    @classmethod
    def terms_of(cls, source: Source) -> dict[str, str]:
        return terms_in(vocabulary_of(source.config))

    @classmethod
    def headlines(cls, source: Source) -> list[Headline]:
        return [*headlines.build(source), *score_section.headlines(source)]

    @classmethod
    def section(cls, source: Source) -> Row:
        return section.build(source)

    @classmethod
    def watches(cls, source: Source) -> list[Watch]:
        return watch.watches(source)

    @classmethod
    def definition(cls, settings: RunSettings, check: str, attribute: str | None) -> Definition:
        return definition_of(settings, check, attribute)
