"""What the first screen says of why a gap is there, and of what to do next."""

from operator import itemgetter

from auditloop.audits.fairness.findings.judged import RATE_CHECKS, GroupKey, key_of
from auditloop.audits.fairness.report.decisions import where_the_gap_lies
from auditloop.audits.fairness.report.review_section import is_cited_more_often, reason_name
from auditloop.audits.fairness.report.score_messages import NEXT_STEPS
from auditloop.audits.fairness.report.stored import StoredGaps, main_drivers, reference_name
from auditloop.audits.fairness.report.vocabulary import Vocabulary, vocabulary_of
from auditloop.core.trades import is_lending, names_a_credit_score
from auditloop.core.values import quoted
from auditloop.core.wording.figures import percent
from auditloop.core.wording.names import capital, joined
from auditloop.reports.kit.view import Row, Source
from auditloop.stats.estimate import ALPHA

AUDIT_MORE = "Audit more rows before acting on it, such as several periods together."
_REVIEW_ERRORS = "Review a sample of the group's wrong decisions, and the model's fit for that group."
_REVIEW_DISCRETION = "Review how these terms are set, and who may depart from the rule."
_NO_CREDIT_SCORE = "No control is named as a credit score, so a gap after controls may be one in credit."
_MAX_REASONS = 2
_OF_THE_DECISION = (*RATE_CHECKS, "adjusted_odds_ratio")


def next_steps(vocabulary: Vocabulary) -> dict[str, str]:
    """By check."""
    find_the_cause = f"Find out what causes the gap, and whether there is {vocabulary.justification} for it."
    return dict.fromkeys(_OF_THE_DECISION, find_the_cause) | {
        "wrongly_refused": _REVIEW_ERRORS,
        "wrongly_accepted": _REVIEW_ERRORS,
        "calibration": "Have the score recalibrated, since it does not mean the same for each group.",
        **NEXT_STEPS,
        "amount_gap": "Review how these terms are set.",
    }


def why(finding: Row, stored: StoredGaps) -> str:
    """Gaps are explained by single columns, so an intersection is told by each one in which it differs."""
    check = finding["check"]
    if stored.is_of_model_output(finding):
        return capital(_in_the_score(key_of(finding), stored, is_amount=True))
    step = stored.step_of(finding)
    sentences = [where_the_gap_lies(step, stored.source)] if step else []
    if check == "amount_gap" and _lacks_credit_score(stored):
        sentences.append(_NO_CREDIT_SCORE)
    if check not in _OF_THE_DECISION or finding["detail"]:
        return " ".join(sentences)
    parts = stored.differing_parts(finding)
    for part in parts:
        clauses = []
        if check in RATE_CHECKS:
            clauses.append(_after_controls(part, stored))
        clauses.append(_in_the_score(part, stored))
        clauses.append(_in_the_reasons(part, stored))
        opening = _opening(part, finding, stored.source)
        for clause in filter(None, clauses):
            sentences.append(capital(opening + clause))
            opening = ""
    if _lacks_credit_score(stored) and any(_remains_after_controls(part, stored) for part in parts):
        sentences.append(_NO_CREDIT_SCORE)
    return " ".join(sentences).strip()


def next_step(finding: Row, stored: StoredGaps) -> str:
    check = finding["check"]
    vocabulary = vocabulary_of(stored.source.config)
    step = next_steps(vocabulary)[check]
    if check == "amount_gap":
        return _step_for_amount(finding, stored, vocabulary)
    if check not in _OF_THE_DECISION or (finding["detail"] and stored.step_of(finding)):
        return step
    parts = stored.differing_parts(finding)
    if _controls_explain(finding, stored):
        return (
            f"The controls account for this gap, so check that there is {vocabulary.justification} for each of them, "
            "and whether a less discriminatory rule would serve."
        )
    if any(stored.rates.get(part, {}).get("basis") == "model" for part in parts):
        return _review_the_model(vocabulary)
    n_pairs = 0
    for part in parts:
        pairs = stored.pairs.get(part, [])
        n_pairs += len(pairs)
    if n_pairs:
        table = quoted("fairness_pairs")
        return f"Review the {n_pairs:,} matched pairs of files (auditloop export --ids, {table})."
    if stored.settings.get("controls"):
        return step
    return f"{step} With fairness.controls, the audit says how much of it remains among similar cases."


def _step_for_amount(finding: Row, stored: StoredGaps, vocabulary: Vocabulary) -> str:
    if stored.is_of_model_output(finding):
        return _review_the_model(vocabulary)
    if key_of(finding) not in stored.price_pairs:
        return _REVIEW_DISCRETION
    table = quoted("fairness_price_pairs")
    return f"{_REVIEW_DISCRETION} Start with the matched pairs of files (auditloop export --ids, {table})."


def _review_the_model(vocabulary: Vocabulary) -> str:
    """Nobody departed from a rule, so there are no files to compare."""
    return (
        f"The gap is the model's own. Check whether there is {vocabulary.justification} for each feature that drives "
        "it, and whether a model without that feature would serve."
    )


def _controls_explain(finding: Row, stored: StoredGaps) -> bool:
    """Not being significant is not enough: the gap must at least halve, and be shown to be within its limit.

    Controls that explain each part of an intersection need not explain the intersection.
    """
    group = key_of(finding)
    row = stored.rate_differences.get(group)
    if finding["check"] not in RATE_CHECKS or finding["detail"] or row is None or row["estimate"] is None:
        return False
    is_halved = row["raw"] < 0 and row["estimate"] > row["raw"] / 2
    is_within_limit = stored.adjusted_statuses.get(group) == "ok"
    return is_halved and is_within_limit and not _remains_after_controls(group, stored)


def _remains_after_controls(group: GroupKey, stored: StoredGaps) -> bool:
    row = stored.rate_differences.get(group)
    if row is None or row["estimate"] is None:
        return False
    return row["estimate"] < 0 and row["q_value"] <= ALPHA


def _lacks_credit_score(stored: StoredGaps) -> bool:
    controls = stored.settings.get("controls")
    return bool(controls) and is_lending(stored.source.config) and not names_a_credit_score(controls)


def _in_the_reasons(group: GroupKey, stored: StoredGaps) -> str:
    rows = [row for row in stored.reasons.get(group, []) if is_cited_more_often(row)]
    if not rows:
        return ""
    rows.sort(key=itemgetter("difference"), reverse=True)
    cited = []
    for row in rows[:_MAX_REASONS]:
        name = quoted(reason_name(stored.source, row))
        cited.append(f"{name} ({percent(row['share'])} of them, {100 * row['difference']:.1f} points more)")
    who = stored.source.who(rows[0])
    reference = reference_name(stored.source, rows[0])
    return f"the denials of {who} cite {joined(cited)} significantly more often than those of {reference}."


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
