"""What the first screen says of why a gap is there, and of what to do next."""

from auditloop.audits.fairness.config import MODEL_OUTPUT
from auditloop.audits.fairness.findings.judged import RATE_CHECKS, GroupKey, key_of
from auditloop.audits.fairness.report.decisions import where_the_gap_lies
from auditloop.audits.fairness.report.score_messages import NEXT_STEPS
from auditloop.audits.fairness.report.stored import StoredGaps, main_drivers, reference_name
from auditloop.audits.fairness.report.vocabulary import Vocabulary, vocabulary_of
from auditloop.core.values import quoted
from auditloop.core.wording.names import capital, joined
from auditloop.reports.kit.view import Row, Source
from auditloop.stats.estimate import ALPHA

AUDIT_MORE = "Audit more rows before acting on it, such as several periods together."
_REVIEW_ERRORS = "Review a sample of the group's wrong decisions, and the model's fit for that group."
_OF_THE_DECISION = (*RATE_CHECKS, "adjusted_odds_ratio")


def next_steps(vocabulary: Vocabulary) -> dict[str, str]:
    """By check."""
    find_the_cause = f"Find out what causes the gap, and whether there is {vocabulary.justification} for it."
    return dict.fromkeys(_OF_THE_DECISION, find_the_cause) | {
        "wrongly_refused": _REVIEW_ERRORS,
        "wrongly_accepted": _REVIEW_ERRORS,
        "calibration": "Have the score recalibrated, since it does not mean the same for each group.",
        **NEXT_STEPS,
        "amount_gap": "Review how these terms are set, and who may depart from the rule.",
    }


def why(finding: Row, stored: StoredGaps) -> str:
    """Gaps are explained by single columns, so an intersection is told by each one in which it differs."""
    check = finding["check"]
    if check == "amount_gap" and finding["detail"] == MODEL_OUTPUT:
        return capital(_in_the_score(key_of(finding), stored, is_amount=True))
    step = stored.step_of(finding)
    sentences = [where_the_gap_lies(step, stored.source)] if step else []
    if check not in _OF_THE_DECISION or finding["detail"]:
        return " ".join(sentences)
    for part in stored.differing_parts(finding):
        clauses = []
        if check in RATE_CHECKS:
            clauses.append(_after_controls(part, stored))
        clauses.append(_in_the_score(part, stored))
        opening = _opening(part, finding, stored.source)
        for clause in filter(None, clauses):
            sentences.append(capital(opening + clause))
            opening = ""
    return " ".join(sentences).strip()


def next_step(finding: Row, stored: StoredGaps) -> str:
    check = finding["check"]
    step = next_steps(vocabulary_of(stored.source.config))[check]
    if check == "amount_gap" and key_of(finding) in stored.price_pairs:
        table = quoted("fairness_price_pairs")
        return f"{step} Start with the matched pairs of files (auditloop export --ids, {table})."
    if check not in _OF_THE_DECISION or (finding["detail"] and stored.step_of(finding)):
        return step
    n_pairs = 0
    for part in stored.differing_parts(finding):
        pairs = stored.pairs.get(part, [])
        n_pairs += len(pairs)
    if n_pairs:
        table = quoted("fairness_pairs")
        return f"Review the {n_pairs:,} matched pairs of files (auditloop export --ids, {table})."
    if stored.settings.get("controls"):
        return step
    return f"{step} With fairness.controls, the audit says how much of it remains among similar cases."


def _opening(part: GroupKey, finding: Row, source: Source) -> str:
    attribute, _ = part
    if attribute == finding["attribute"]:
        return ""
    column = source.names.column(attribute)
    return f"by {column} alone, "


def _after_controls(group: GroupKey, stored: StoredGaps) -> str:
    row = stored.rate_differences.get(group)
    if row is None or row["estimate"] is None:
        return ""
    points_before = -100 * row["raw"]
    points_after = -100 * row["estimate"]
    if points_before <= 0:
        return ""
    if row["q_value"] > ALPHA:
        after = "not statistically significant"
    elif points_after > 0:
        after = f"{points_after:.1f} points"
    else:
        after = "the other way round"
    groups = _both_groups(row, stored.source)
    return f"the gap between {groups} is {points_before:.1f} points, and {after} after controls."


def _in_the_score(group: GroupKey, stored: StoredGaps, is_amount: bool = False) -> str:
    source = stored.source
    drivers = stored.drivers.get(group, [])
    features = []
    for row in main_drivers(drivers):
        features.append(source.names.column(row["feature"]))
    if not features or is_amount != (drivers[0]["scale"] == "amount"):
        return ""
    groups = _both_groups(drivers[0], source)
    answer = "output" if is_amount else "score"
    return f"the gap in the model's {answer} between {groups} comes most from {joined(features)}."


def _both_groups(row: Row, source: Source) -> str:
    group = source.who(row)
    reference = reference_name(source, row)
    return f"{group} and {reference}"
