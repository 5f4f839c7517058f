"""The feedback audit: inputs -> methods -> findings and tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditloop.audits.feedback import tables
from auditloop.audits.feedback.config import FeedbackConfig, built_in_limits, observed_fpr_limit, states_fpr_limit
from auditloop.audits.feedback.findings import experiments as experiment_findings
from auditloop.audits.feedback.findings import hit_rate as hit_rate_findings
from auditloop.audits.feedback.findings import money as money_findings
from auditloop.audits.feedback.findings import observed as observed_findings
from auditloop.audits.feedback.findings import replay as replay_findings
from auditloop.audits.feedback.findings import sensitivity as sensitivity_findings
from auditloop.audits.feedback.findings import taxonomy as taxonomy_findings
from auditloop.audits.feedback.findings.review_band import add_review_ratios, note_no_review_ratio, note_review_band
from auditloop.audits.feedback.inputs.complete_labels import history_to_replay, require_labels_of_replay
from auditloop.audits.feedback.inputs.history import CaseHistory
from auditloop.audits.feedback.inputs.log import LogReader
from auditloop.audits.feedback.inputs.mode import choose_mode
from auditloop.audits.feedback.inputs.money import AmountColumn
from auditloop.audits.feedback.inputs.trainer import require_weights_if_needed, trainer_in_process
from auditloop.audits.feedback.methods.adaptive_fraudsters import adaptive_experiment
from auditloop.audits.feedback.methods.bias_taxonomy import bias_tests
from auditloop.audits.feedback.methods.evasion import measure_evasion
from auditloop.audits.feedback.methods.fpr_intervals import ObservedFpr, observed_fpr
from auditloop.audits.feedback.methods.fpr_onset import fpr_onset
from auditloop.audits.feedback.methods.log_summary import LogSummary, PooledPeriods
from auditloop.audits.feedback.methods.money_observed import money_by_period, over_periods
from auditloop.audits.feedback.methods.money_policies import Prices
from auditloop.audits.feedback.methods.policy_comparison import compare_policies
from auditloop.audits.feedback.methods.replay import ReplayRounds, replay
from auditloop.audits.feedback.methods.representative_labels import representative_labels
from auditloop.audits.feedback.methods.round_rates import round_rates
from auditloop.audits.feedback.methods.sensitivity import Sensitivity
from auditloop.audits.feedback.recourse_by_round import recourse_rows
from auditloop.audits.feedback.report.trade import in_trade
from auditloop.audits.feedback.rows import experiments as experiment_rows
from auditloop.audits.feedback.rows import money as money_rows
from auditloop.audits.feedback.rows import observed as observed_rows
from auditloop.audits.feedback.rows import replay as replay_rows
from auditloop.audits.feedback.rows import review_band as review_band_rows
from auditloop.audits.feedback.rows import sensitivity as sensitivity_rows
from auditloop.audits.recourse import RecourseConfig
from auditloop.audits.registry import require_known_limits
from auditloop.core.findings import Findings, Limit, Limits
from auditloop.core.result import AuditResult, Table
from auditloop.core.roles import Roles
from auditloop.core.trades import infer_trade
from auditloop.data.engine.partitions import Rows
from auditloop.data.given_tables import GivenTable, as_pandas
from auditloop.data.quality.interpretation import interpret
from auditloop.models.decider import Decider, decider
from auditloop.models.fitting.threads import one_thread_each
from auditloop.models.training_function import Trainer


@one_thread_each()
def audit_feedback(
    frame: GivenTable | Rows,
    config: FeedbackConfig | None = None,
    *,
    roles: Roles,
    model: Any = None,
    limits: Limits | None = None,
    seed: int = 0,
    recourse: RecourseConfig | None = None,
    periods: Sequence[str] | None = None,
    trainer: Trainer | None = None,
    currency: str | None = None,
) -> AuditResult:
    """Replay retraining under selective labels, or bound the error rates of a real log.

    Args:
        frame: One row a case, over several periods. A pandas, Polars or Arrow table.
        config: The keys of `[feedback]`.
        roles: The label, and for a replay the time; in observed mode, the decision.
        model: The one tested for evasion; by default, the replay's last.
        limits: By check, such as `{"feedback.fpr_true": Limit(max=0.08)}`.
        seed: The same seed gives the same tables.
        recourse: The settings of the audit that `config.recourse` runs on each round's model.
        periods: Those that the findings are of, with earlier rows as their history. By default, all.
        trainer: `config.trainer` in a process of its own, as a run gives it. By default it is called in this one.
        currency: What `config.amount` is in.

    Returns:
        The findings, the `feedback_` tables, and in `models` each model of a replay that has no `trainer`.

    Example:
        >>> roles = Roles(protected=["sex"], decision="approved", label="repaid", favourable=1, time="applied")
        >>> result = audit_feedback(loans, FeedbackConfig(mode="observed", taxonomy=False), roles=roles)
        >>> sorted(set(result["feedback_bounds"]["metric"]))
        ['fpr', 'tpr']
    """
    require_known_limits(limits)
    frame = as_pandas(frame, "frame")
    config = config or FeedbackConfig()
    if config.mode != "replay":
        roles = roles.reading_reviews()
    features = config.features or []
    interpreted = interpret(frame, roles, config.role_columns + config.amount_columns + features)
    findings = Findings("feedback", built_in_limits(config.target_fpr), limits)
    rows = Rows.of(interpreted.table)
    config = config.model_copy(update={"mode": choose_mode(config, interpreted.roles, lambda: rows)})
    run = _FeedbackRun(config, interpreted.roles, seed, periods, findings, currency)
    reader = LogReader.of(rows, config, interpreted.roles) if config.mode == "observed" else None
    only_declined_have_labels = reader is not None and reader.only_declined_have_labels
    trade = config.trade or infer_trade(roles, only_declined_have_labels)
    if reader:
        run.observe(rows, reader, model, observed_fpr_limit(config, limits, trade))
    else:
        run.replay(rows.whole(), model, recourse or RecourseConfig(), trainer or trainer_in_process(config))
    if only_declined_have_labels and not config.confounding:
        hit_rate_findings.drop_unasked_error_rates(findings, limits)
    hit_rate_findings.note_no_limit_on_hit_rates(findings, limits)
    note_no_review_ratio(findings, limits)
    if not states_fpr_limit(config, limits):
        observed_findings.note_default_limit(findings)
    findings[:] = [in_trade(finding, trade) for finding in findings]
    findings += interpreted.findings
    empty_tables = dict.fromkeys(tables.TABLES, ())
    return AuditResult.of(findings, empty_tables | run.output, run.models)


@dataclass(frozen=True)
class _FeedbackRun:
    """The settings of one call, and what it has found and tabulated so far."""

    config: FeedbackConfig
    roles: Roles
    seed: int
    periods: Sequence[str] | None
    findings: Findings
    currency: str | None
    output: dict[Table, Any] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)

    def observe(self, rows: Rows, reader: LogReader, model: Any, fpr_limit: Limit | None) -> None:
        config = self.config
        roles = self.roles
        summary = LogSummary.of(rows, reader)
        pooled = summary.pooled(self.periods)
        fpr = observed_fpr(pooled, roles.protected, config.precision)
        sensitivity = self._analyse_sensitivity(rows, summary, pooled, fpr)
        if sensitivity and config.confounding:
            narrow = partial(sensitivity.narrow, config.confounding)
            fpr = observed_fpr(pooled, roles.protected, config.precision, narrow)
        self.output.update(observed_rows.by_period(summary, config.precision))
        self.output.update(observed_rows.pooled(pooled, config.precision))
        onset = fpr_onset(fpr, summary, pooled, fpr_limit.max if fpr_limit else None)
        at_stake = self._price_log(summary, pooled, reader, fpr_limit, onset)
        judged = observed_findings.JudgedFpr(fpr_limit, onset, at_stake) if fpr_limit else None
        observed_findings.add_fpr(self.findings, fpr, pooled, summary, sensitivity, judged)
        if reader.only_declined_have_labels:
            hit_rate_findings.add_outcome_tests(self.findings, pooled, roles.protected)
        observed_findings.note_unused_rows(self.findings, summary, reader)
        self.output[tables.REVIEW_BAND] = review_band_rows.by_group(pooled)
        note_review_band(self.findings, pooled, reader)
        if not reader.only_declined_have_labels:
            add_review_ratios(self.findings, pooled, roles.protected)
            self.output[tables.REVIEW_READINGS] = review_band_rows.readings(summary)

        tests_evasion = config.evasion and model is not None
        # Among the searched alone, a test of label rates would be an outcome test without its safeguard.
        tests_biases = config.taxonomy and not reader.only_declined_have_labels
        if tests_evasion:
            sample = rows.whole()
        elif tests_biases:
            sample = rows.sample(rows.head, roles.person or None, self.seed)
        else:
            return
        history = CaseHistory.of(sample, config, roles)
        log = reader.read(history.frame)
        if tests_evasion:
            audited = decider(model, sample, roles)
            self._test_evasion(history, pooled.periods, log.bad, audited)
        if not tests_biases:
            return
        is_mature = np.zeros(len(log.bad), dtype=bool)
        for index, period in enumerate(history.periods):
            is_mature[history.rows(index)] = period in summary.mature_periods
        self._test_biases(history, representative_labels(log, is_mature, self.seed), log.label_errors)
        if len(sample) < len(rows) and history.features:
            taxonomy_findings.note_sample(self.findings, len(rows), len(sample))

    def _analyse_sensitivity(
        self, rows: Rows, summary: LogSummary, pooled: PooledPeriods, fpr: ObservedFpr
    ) -> Sensitivity | None:
        confounding = self.config.confounding
        is_measured = fpr.everyone is None or fpr.everyone.basis in ("labels", "holdout")
        if is_measured and not confounding:
            return None
        sensitivity = Sensitivity.of(rows, summary, pooled, confounding, self.seed)
        if isinstance(sensitivity, str):
            if confounding:
                sensitivity_findings.note_no_model(self.findings, sensitivity)
            return None
        sensitivity_findings.note_model(self.findings, sensitivity, confounding)
        self.output.update(sensitivity_rows.of(sensitivity, summary, pooled, confounding))
        return sensitivity

    def replay(self, frame: pd.DataFrame, model: Any, recourse: RecourseConfig, trainer: Trainer | None) -> None:
        config = self.config
        require_weights_if_needed(trainer, config, self.roles)
        history = history_to_replay(frame, config, self.roles)
        self.findings.n_rows = len(history.rows(history.last_period))
        tested_period = history.last_period
        if len(history.periods) < config.periods_needed:
            replay_findings.add_too_few_periods(self.findings, history, config, self.periods)
            label_errors = np.full(len(history.bad), np.nan)
        else:
            replayed = replay(history, config, self.roles, self.seed, trainer)
            self._score_rounds(history, replayed)
            self._run_experiments(history, replayed, recourse)
            label_errors = replayed.label_errors(history)
            if model is None and replayed.audited:
                model = replayed.audited.model
                tested_period = replayed.audited.period
        if config.evasion and model is not None:
            tested = [history.periods[tested_period]]
            audited = decider(model, frame, self.roles)
            self._test_evasion(history, tested, history.bad, audited)
        self._test_biases(history, history.bad, label_errors)

    def _score_rounds(self, history: CaseHistory, replayed: ReplayRounds) -> None:
        if not self.roles.decision:
            require_labels_of_replay(history, replayed.production_accepted)
        rates = [round_rates(history, played) for played in replayed.rounds]
        limit = self.findings.limits["fpr_true"]
        comparison = compare_policies(history, replayed.rounds, limit.crossed, self._prices(history))
        replay_findings.add_rates(self.findings, rates)
        replay_findings.add_recommendation(self.findings, comparison, self.config.margin, self.currency)
        self.output[tables.ROUNDS] = replay_rows.rounds(rates)
        self.output[tables.POLICIES] = replay_rows.policies(comparison)
        self.output[tables.MODELS] = replay_rows.models(replayed, history.periods)
        self.models.update(replay_rows.model_texts(replayed))

    def _price_log(
        self, summary: LogSummary, pooled: PooledPeriods, reader: LogReader, limit: Limit | None, onset: str | None
    ) -> float | None:
        """Gives the money at stake since the onset, if that is shown to be above 0."""
        if not self.config.amount:
            return None
        amount = AmountColumn.of(summary.rows, self.config.amount)
        by_period = money_by_period(summary.rows, reader, amount)
        bound = limit.bound if limit else None
        since = pooled.periods[pooled.periods.index(onset) :] if onset else []
        self.output[tables.MONEY] = money_rows.observed(by_period, summary, pooled, since, bound, self.config.margin)
        money_findings.note_money(self.findings, over_periods(by_period, pooled.periods), pooled.span, self.currency)
        if bound is None:
            return None
        at_stake = over_periods(by_period, since or pooled.periods).beyond_limit(bound)
        return at_stake.value if at_stake.low > 0 else None

    def _prices(self, history: CaseHistory) -> Prices | None:
        if not self.config.amount:
            return None
        amounts = AmountColumn.of(Rows.of(history.frame), self.config.amount).read(history.frame)
        money_findings.note_rows_without_amount(self.findings, int(np.isnan(amounts).sum()))
        return Prices(np.nan_to_num(amounts), self.config.margin)

    def _run_experiments(self, history: CaseHistory, replayed: ReplayRounds, recourse: RecourseConfig) -> None:
        if self.config.adaptive:
            experiment = adaptive_experiment(history, self.config, self.seed)
            if experiment:
                self.output[tables.ADAPTIVE] = experiment_rows.adaptive(experiment)
            else:
                experiment_findings.add_adaptive_not_run(self.findings)
        if self.config.recourse:
            rows = recourse_rows(history, replayed.production, recourse, self.roles, self.seed)
            self.output[tables.RECOURSE] = rows

    def _test_evasion(self, history: CaseHistory, periods: list[str], bad: np.ndarray, model: Decider) -> None:
        evasion = measure_evasion(history, periods, bad, model, self.seed)
        experiment_findings.add_evasion(self.findings, evasion)
        self.output[tables.EVASION] = experiment_rows.evasion(evasion)

    def _test_biases(self, history: CaseHistory, bad: np.ndarray | None, label_errors: np.ndarray) -> None:
        if not self.config.taxonomy or not history.features:
            return
        tests = bias_tests(history, bad, label_errors, self.config.initial_periods, self.seed)
        taxonomy_findings.add_biases(self.findings, tests)
        self.output[tables.TAXONOMY] = experiment_rows.taxonomy(tests)
