"""What section.html gets: the charts and grids of each part of the feedback section."""

from auditloop.audits.feedback.report import experiment_parts, stored
from auditloop.audits.feedback.report.hit_rate_part import hit_rate_part
from auditloop.audits.feedback.report.money_part import money_part
from auditloop.audits.feedback.report.observed_part import observed_part
from auditloop.audits.feedback.report.policy_advice import policy_advice
from auditloop.audits.feedback.report.replay_part import replay_part
from auditloop.audits.feedback.report.review_band_part import review_band_part
from auditloop.audits.feedback.report.sensitivity_part import sensitivity_part
from auditloop.reports.kit.view import Row, Source, distinct


def build(source: Source) -> Row:
    advice = policy_advice(source)
    told = []  # the keys of the findings that the section tells in its own words
    if advice:
        recommendations = source.rows("findings", audit=["feedback"], check=["recommendation"])
        told = distinct(recommendations, "key")
    return {
        "settings": source.config["feedback"],
        "trade": stored.trade(source),
        "good_cell": stored.favourable_cell(source, "label"),
        "accepted_cell": stored.favourable_cell(source, "decision"),
        "target_fpr": stored.target_fpr(source),
        "advice": advice,
        "told": told,
        "replay": replay_part(source),
        "hit_rates": hit_rate_part(source),
        "judges_error_rates": stored.judges_error_rates(source),
        "observed": observed_part(source),
        "money": money_part(source),
        "review_band": review_band_part(source),
        "sensitivity": sensitivity_part(source),
        "evasion": experiment_parts.evasion_grid(source),
        "adaptive": experiment_parts.adaptive_chart(source),
        "taxonomy": experiment_parts.taxonomy_grids(source),
        "recourse": experiment_parts.recourse_charts(source),
    }
