"""The rows of `fairness_regression` and `fairness_reasons`."""

from auditloop.audits.fairness.inputs.reasons import DenialReasons
from auditloop.audits.fairness.methods.adjusted_gap import WholeRegression
from auditloop.audits.fairness.methods.coefficients import Coefficient
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.audits.fairness.methods.reason_shares import reason_shares
from auditloop.audits.fairness.report import cells
from auditloop.audits.fairness.rows import Row
from auditloop.stats.estimate import ALPHA
from auditloop.stats.multiplicity import q_values
from auditloop.stats.sampling import Sampling


def regression_rows(regression: WholeRegression) -> list[Row]:
    shared = {
        "attribute": regression.attribute,
        "reference_group": regression.reference,
        "outcome": regression.outcome.column,
        "model": "logistic" if regression.outcome.is_binary else "linear",
        "covariance": "robust" if regression.is_robust else "classical",
        "n": regression.n,
        "n_no_outcome": regression.n_no_outcome,
        "n_no_group": regression.n_no_group,
        "n_not_sampled": regression.n_not_sampled,
    }
    return [shared | _term_columns(coefficient, regression.attribute) for coefficient in regression.coefficients]


def _term_columns(coefficient: Coefficient, attribute: str) -> Row:
    term = coefficient.term
    row: Row = {
        "kind": term.kind,
        "term": term.column,
        "group" if term.column == attribute else "level": term.level,
        "term_n": coefficient.n,
        "term_people": coefficient.n_people,
        "reason": cells.reason(coefficient.reason),
    }
    statistic = coefficient.statistic
    if statistic:
        row["coefficient"], row["ci_low"], row["ci_high"] = map(float, statistic.interval(ALPHA))
        row["standard_error"] = statistic.standard_error
        row["p_value"] = statistic.p_value
    return row


def reason_rows(reasons: DenialReasons, contrasts: list[GroupContrast], sampling: Sampling) -> list[Row]:
    rows = []
    p_values = []
    for contrast in contrasts:
        for share in reason_shares(contrast, reasons.denied, reasons.cited, sampling):
            row: Row = {
                "attribute": contrast.attribute,
                "group": share.group,
                "reference_group": contrast.reference_name,
                "reason": share.reason,
                "name": reasons.name(share.reason),
                "n": share.n,
                "n_citing": share.n_citing,
                "reference_n": share.reference_n,
                "masking_n": _quoted_from(reasons, share.reason),
            }
            row["share"], row["ci_low"], row["ci_high"] = map(float, share.share)
            if share.difference:
                row["difference"], row["difference_low"], row["difference_high"] = map(float, share.difference)
            rows.append(row)
            p_value = share.p_value
            if not contrast.is_fixed:  # as for the gaps after controls
                p_value *= len(contrast.compared) / 2
            p_values.append(p_value)
    for row, q_value in zip(rows, q_values(p_values), strict=True):
        row["q_value"] = q_value
    return rows


def _quoted_from(reasons: DenialReasons, reason: str) -> int:
    """The denials that a reason's name tells of. A rare one in the lender's own words may describe a person."""
    if reason in reasons.names:
        return len(reasons.denied)
    return int(reasons.cited[reason].sum())
