"""A replay's tables, and its stored models."""

from auditloop.audits.feedback.methods.policy_comparison import PolicyComparison
from auditloop.audits.feedback.methods.replay import ReplayRounds
from auditloop.audits.feedback.methods.round_rates import RoundRates, SegmentRates
from auditloop.audits.feedback.report.reasons import explain
from auditloop.audits.feedback.rows.columns import Row, interval_columns, round_columns
from auditloop.audits.feedback.rows.money import policy_columns
from auditloop.models.fitting.stored import StoredModel


def rounds(all_rounds: list[RoundRates]) -> list[Row]:
    rows = []
    for rates in all_rounds:
        key = round_columns(rates.played, rates.period)
        for segment_rates in rates.segments:
            rows.append(key | _rate_columns(segment_rates))
    return rows


def policies(comparison: PolicyComparison) -> list[Row]:
    rows = []
    for performance in comparison.performances:
        row = {
            **performance.arm._asdict(),
            **interval_columns("fpr_true", performance.fpr),
            **interval_columns("tpr_true", performance.tpr),
            **interval_columns("tpr_net", performance.net_tpr),
            "n_fraud_released": performance.n_bad_released,
            "holds_target": performance.holds_limit,
            "recommended": performance is comparison.best,
            **policy_columns(performance.money),
        }
        rows.append(row)
    return rows


def models(replayed: ReplayRounds, periods: list[str]) -> list[Row]:
    audited = replayed.audited
    rows = []
    for played in replayed.stored:
        assert isinstance(played.model, StoredModel)
        row = {
            **round_columns(played, periods[played.period]),
            "name": played.name,
            "threshold": played.model.threshold,
            "trees": played.model.booster.num_trees(),
            "audited": played is audited,
        }
        rows.append(row)
    return rows


def model_texts(replayed: ReplayRounds) -> dict[str, str]:
    texts = {}
    for played in replayed.stored:
        assert isinstance(played.model, StoredModel)
        texts[played.name] = played.model.to_text()
    return texts


def _rate_columns(rates: SegmentRates) -> Row:
    return {
        **rates.segment._asdict(),
        "n": rates.n,
        "n_fraud": rates.n_bad,
        "n_unlabelled": rates.n_unlabelled,
        "n_blocked": rates.n_declined,
        **interval_columns("fpr_perceived", rates.perceived_fpr),
        **interval_columns("fpr_true", rates.fpr),
        **interval_columns("tpr_true", rates.tpr),
        **interval_columns("fpr_ratio", rates.fpr_ratio),
        **interval_columns("label_noise", rates.label_noise),
        "n_released": rates.n_released,
        "n_fraud_released": rates.n_bad_released,
        "reason": explain(*rates.reasons),
        "fpr_true_effective_n": rates.fpr_effective_n,
    }
