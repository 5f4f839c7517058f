"""A study takes a kind of data, a seed, and whether harm is planted. It returns a `Trial` for each row of the table.

Without harm, the truth is at the limit, which is the least favourable null hypothesis. Studies call the audits' public
functions and read columns of their tables, never a message. One of a fitted model's price calls the methods, with fixed
models.
"""

from honesty.studies import alternatives, decisions, fairness, feedback, gaming, monitor, recourse, scores

STUDIES = [
    fairness.selection_rates,
    fairness.error_rates,
    fairness.calibration,
    scores.auc_gap,
    scores.drift,
    scores.pooled_scores,
    fairness.linear_control,
    fairness.quadratic_control,
    fairness.amounts,
    fairness.proxies,
    fairness.denial_reasons,
    decisions.tiers,
    decisions.model_amounts,
    decisions.shortlists,
    alternatives.alternatives,
    alternatives.replacement,
    feedback.holdouts,
    feedback.searches,
    feedback.reviews,
    feedback.sensitivity,
    feedback.replays,
    feedback.evasion,
    feedback.bias,
    recourse.recourse,
    gaming.gaming,
    monitor.steady_ratio,
    monitor.falling_ratio,
]
