"""Is this the model that decided, and does it get the inputs that it got then? The checks, before any audit uses it.

A check that leaves either in doubt has the status `warn`, and no figure may then rest on the model.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from auditloop.core.findings import About, Findings, Limit
from auditloop.core.result import Table
from auditloop.core.roles import Roles
from auditloop.models.validation.amounts import check_amounts
from auditloop.models.validation.determinism import check_repeatable, check_version
from auditloop.models.validation.direction import check_direction
from auditloop.models.validation.input_encoding import check_input_encoding
from auditloop.models.validation.reconciliation import AgreementRate, agreement_rate, check_agreement
from auditloop.models.validation.score_correlation import check_scores
from auditloop.models.validation.scored_rows import CheckResult, CheckStatus, ScoredRows, require_order
from auditloop.models.validation.threshold import check_both_decisions, check_threshold
from auditloop.models.validation.unseen_categories import check_unseen

if TYPE_CHECKING:
    from auditloop.models.decider import Decider

AUDIT = "model"
MAX_REASONS = 3  # in a refusal
MODEL_VALIDATION = Table(
    "model_proof",
    "validation check of the model",
    check="text: `agreement`, `scores`, `amounts`, `threshold`, `direction`, `unseen`, `feeding` (input encoding), "
    "`one_sided`, `repeatable`, `version` or `sample`",
    column="text: the column that it is about",
    status="text: `ok`, `undetermined`, or `warn`, after which no figure rests on the model",
    value="float: its statistic: a share, a rank correlation, a threshold or an AUC",
    message="text: its result, in words",
)


@dataclass(frozen=True)
class ValidationRow:
    """A row of the table."""

    check: str
    status: CheckStatus
    message: str
    value: float | None = None
    column: str | None = None


@dataclass(frozen=True)
class ModelValidation:
    """The outcome of validation."""

    answers: list[ValidationRow]
    findings: Findings  # agreement with the logged decisions, and every other check that failed

    @property
    def objections(self) -> list[ValidationRow]:
        """The checks that failed."""
        return [answer for answer in self.answers if answer.status == "warn"]

    @property
    def refusal(self) -> str:
        sentences = ["No figure may rest on this model."]
        for answer in self.objections[:MAX_REASONS]:
            sentences.append(answer.message)
        return " ".join(sentences)


def validate_model(model: "Decider", frame: pd.DataFrame, roles: Roles, seed: int) -> ModelValidation:
    """Validate a model.

    Raises InputError where the config leaves out the order of its columns, or which prediction is favourable.
    """
    if not model.has_decisions:
        return _of_amounts(check_amounts(model, frame, roles, seed))
    scored = ScoredRows.of(model, frame, roles)
    rate = agreement_rate(scored)
    results = run_checks(scored, rate, seed)
    return ModelValidation(
        answers=list(map(_as_row, results)),
        findings=_findings(scored, rate, results),
    )


def run_checks(scored: ScoredRows, rate: AgreementRate | None, seed: int) -> list[CheckResult]:
    """Agreement is the first. A model that reconciles with the log passes where the later checks cannot decide."""
    scores = check_scores(scored)
    agreement = check_agreement(scored, rate, scores.has_same_scores)
    has_same_decisions = agreement.status != "warn" and scored.reconciles()
    is_reconciled = scores.has_same_scores or has_same_decisions
    require_order(scored.model, is_reconciled)
    results = [agreement]
    if scores.result:
        results.append(scores.result)
    return [
        *results,
        *check_threshold(scored),
        check_direction(scored, is_reconciled),
        *check_unseen(scored, scores.has_same_scores, seed),
        *check_input_encoding(scored, is_reconciled),
        check_both_decisions(scored),
        check_repeatable(scored, seed),
        *check_version(scored, is_reconciled),
    ]


def _of_amounts(results: list[CheckResult]) -> ModelValidation:
    findings = Findings(AUDIT, {})
    for result in results:
        if result.status == "warn":
            _add(findings, result)
    return ModelValidation(list(map(_as_row, results)), findings)


def _findings(scored: ScoredRows, rate: AgreementRate | None, results: list[CheckResult]) -> Findings:
    agreement, *others = results
    limit = Limit(min=scored.min_agreement)
    findings = Findings(AUDIT, {"agreement": limit})
    if rate and not scored.model.challenger:
        findings.add(
            check=agreement.check,
            about=About("logged decisions"),
            message=agreement.says,
            crossed=agreement.status == "warn",
            value=agreement.value,
            low=rate.estimate.low,
            high=rate.estimate.high,
            unit=agreement.unit,
            n=rate.n_compared,
            affected=rate.n_differing,
        )
    for result in others:
        if result.status == "warn":
            _add(findings, result)
    return findings


def _add(findings: Findings, result: CheckResult) -> None:
    findings.add(
        check=result.check,
        about=About(result.column or "the model", result.column),
        message=result.says,
        crossed=result.status == "warn",
        value=result.value,
        unit=result.unit,
    )


def _as_row(result: CheckResult) -> ValidationRow:
    """It is worded as a finding would be."""
    worded = Findings(AUDIT, {})
    _add(worded, result)
    return ValidationRow(
        check=result.check,
        status=result.status,
        message=worded[0].message,
        value=result.value,
        column=result.column,
    )
