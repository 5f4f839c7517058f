"""The feedback audit, as the rest of auditloop sees it."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from auditloop.audits import Audit, Check, Inputs, Needs, Project, Watch
from auditloop.audits.base import Advice, HoldoutRequest, Row, TrainedModel
from auditloop.audits.feedback import holdout, watch
from auditloop.audits.feedback.audit import audit_feedback
from auditloop.audits.feedback.config import DEFAULT_TARGET_FPR, FeedbackConfig, built_in_limits
from auditloop.audits.feedback.inputs.mode import choose_mode
from auditloop.audits.feedback.inputs.money import AmountColumn
from auditloop.audits.feedback.inputs.preflight import check_observed, check_replay
from auditloop.audits.feedback.inputs.trainer import require_weights_if_needed
from auditloop.audits.feedback.privacy import PRIVACY
from auditloop.audits.feedback.report import headlines, section, stored
from auditloop.audits.feedback.report.hit_rate_part import REVIEW_GROUNDS
from auditloop.audits.feedback.report.messages import TEMPLATES
from auditloop.audits.feedback.report.review_band_part import REVIEW_REFERRALS
from auditloop.audits.feedback.report.terms import TERMS, terms_in
from auditloop.audits.feedback.tables import TABLES
from auditloop.audits.recourse import RecourseConfig
from auditloop.core.definition import Definition, RunSettings
from auditloop.core.errors import InputError
from auditloop.core.result import AuditResult
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows
from auditloop.reports.kit import Headline, Source

_LIMITS = built_in_limits()


class Feedback(Audit):
    name = "feedback"
    title = "Feedback loop"
    position = 20
    plans_holdouts = True
    section_file = "report/section.html"
    Config = FeedbackConfig
    tables = TABLES
    privacy = PRIVACY
    checks = {
        "fpr_true": Check("False positive rate", _LIMITS["fpr_true"], headlines.REVIEW_STANDARD),
        "fpr_ratio": Check("Ratio of false positive rates", _LIMITS["fpr_ratio"], headlines.REVIEW_DECLINES),
        "hit_rate": Check("Ratio of hit rates", _LIMITS["hit_rate"], REVIEW_GROUNDS),
        "review_ratio": Check("Ratio of manual review rates", _LIMITS["review_ratio"], REVIEW_REFERRALS),
        "tpr_lost": Check("Share of bad cases lost to one disguised feature", _LIMITS["tpr_lost"]),
    }
    terms = TERMS
    templates = TEMPLATES
    config: FeedbackConfig

    def needs(self, project: Project) -> Needs:
        config = self.config
        if config.recourse and "recourse" not in project.others:
            raise InputError("feedback.recourse needs a [recourse] table.")
        # Only the user's own: one that is trained here has seen some of the rows that evasion would test.
        tests_evasion = config.evasion and project.model == "user"
        may_replay = config.mode != "observed"
        needs_time = config.mode == "replay" or config.needs_a_replay or (may_replay and not project.roles.decision)
        return Needs(
            columns={
                "[feedback]": config.role_columns,
                "feedback.features": config.features or [],
                "feedback.amount": config.amount_columns,
            },
            groups=True,
            history=needs_time or project.roles.time is not None,
            weights=True,
            model=tests_evasion and may_replay,
            model_if_any=tests_evasion,
            every_column=not config.features,
            not_features=config.role_columns,
            partitions=not may_replay,
            single_rows="to follow each case from its decision to its label",
            chances=[config.propensity] if config.propensity else [],
            trainer=config.trainer_source,
            numbers=config.amount_columns,
            review_band=config.mode != "replay",
        )

    @property
    def open_settings(self) -> Sequence[str]:
        return () if self.config.mode else ("mode",)

    def settle(self, roles: Roles, read_outcomes: Callable[[], Rows]) -> Row:
        return {"mode": choose_mode(self.config, roles, read_outcomes)}

    def check(self, inputs: Inputs) -> str:
        if self.config.amount:
            AmountColumn.of(inputs.rows, self.config.amount)
        if self.config.mode == "observed":
            return check_observed(inputs.rows, self.config, inputs.roles)
        require_weights_if_needed(inputs.trainer, self.config, inputs.roles)
        is_of_a_period = inputs.periods is not None
        return check_replay(inputs.rows, self.config, inputs.roles, is_of_a_period)

    def run(self, inputs: Inputs) -> AuditResult:
        recourse = inputs.project.others.get("recourse")
        return audit_feedback(
            inputs.rows,
            self.config,
            roles=inputs.roles,
            model=inputs.model,
            limits=inputs.limits,
            seed=inputs.seed,
            recourse=recourse if isinstance(recourse, RecourseConfig) else None,
            periods=inputs.periods,
            trainer=inputs.trainer,
            currency=inputs.project.currency,
        )

    def plan_holdout(self, inputs: Inputs, request: HoldoutRequest) -> Advice:
        return holdout.plan_holdout(inputs, self.config, request)

    @classmethod
    def headlines(cls, source: Source) -> list[Headline]:
        return headlines.build(source)

    @classmethod
    def section(cls, source: Source) -> Row:
        return section.build(source)

    @classmethod
    def terms_of(cls, source: Source) -> dict[str, str]:
        return terms_in(stored.trade(source))

    @classmethod
    def watches(cls, source: Source) -> list[Watch]:
        return watch.watches(source)

    @property
    def trains_model(self) -> bool:
        """A model of the user's own trainer is not stored, since loading it could run any code."""
        return self.config.mode != "observed" and not self.config.trainer

    def trained_model(self, result: AuditResult, history: pd.DataFrame, roles: Roles) -> TrainedModel | None:
        if self.config.mode == "observed":
            raise InputError(
                "There is no model to audit: the log's labels are not complete, so the feedback audit replays nothing "
                "and trains none. Add [model]."
            )
        periods = roles.periods(history)
        if len(periods.categories) < self.config.periods_needed:
            return None
        models = result.tables["feedback_models"].to_pylist()
        audited = [row for row in models if row["audited"]]
        if not audited:
            raise InputError("The replay trained no model, so there is none to audit. Its findings say why.")
        name = audited[0]["name"]
        period = audited[0]["period"]
        decided = np.asarray(periods == period)
        description = f"the replay's last one, on period {period}, which it decided"
        return TrainedModel(result.models[name], decided, description)

    @classmethod
    def definition(cls, settings: RunSettings, check: str, attribute: str | None) -> Definition:
        keys = ["mode", "target_fpr", "features", "window", "label_delay", "released", "propensity", "label_verified"]
        if check in ("hit_rate", "review_ratio"):
            keys = ["released", "label_verified"]
        definition = settings.keys(*[f"feedback.{key}" for key in keys])
        if "target_fpr" in keys:
            definition.setdefault("feedback.target_fpr", DEFAULT_TARGET_FPR)
        if settings.get("feedback.mode") == "observed":
            definition |= settings.coding("decision") | settings.decider()
            if settings.get("feedback.confounding"):
                definition |= settings.keys("feedback.confounding")
        if settings.hashes and "feedback.trainer" in settings.hashes:
            definition["feedback.trainer"] = settings.hashes["feedback.trainer"]
        return definition | settings.coding("label") | settings.groups(attribute) | settings.rows()
