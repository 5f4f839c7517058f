"""What the gaming section is drawn from. Its words are in section.html."""

from auditloop.audits.gaming.config import codes_name
from auditloop.audits.gaming.report.dossiers import MAX_DOSSIERS, build_dossiers, overpayment_grid, suspect_grid
from auditloop.audits.gaming.report.funnels import funnel_plots
from auditloop.audits.gaming.report.levels import level_part
from auditloop.audits.gaming.report.messages import no_cases_to_draw, read_as_claims
from auditloop.audits.gaming.report.rankings import RankingPart
from auditloop.audits.gaming.report.samples import advice_on_weak_bounds, sample_grid
from auditloop.audits.gaming.report.wording import REVIEW_FILE, GamingWording, n_to_review
from auditloop.reports.kit.view import MAX_PARTS, Row, Source, distinct

MAX_CODES = 2  # whose rankings are drawn


def build(source: Source) -> Row:
    wording = GamingWording(source)
    summaries = source.rows("gaming_summary")
    by_code = "codes" in wording.settings
    if by_code or len(summaries) > MAX_PARTS:
        summaries.sort(key=lambda summary: -summary["n_flagged"])
    n_parts = MAX_CODES if by_code else MAX_PARTS
    parts = []
    for summary in summaries[:n_parts]:
        part = RankingPart(wording, summary)
        parts.append(part.content())
    suspects = source.rows("gaming_suspects")
    shown = source.shown(suspects)
    is_binary = {summary["outcome"]: summary["binary"] for summary in summaries}
    uplifts = source.read("gaming_agents")["uplift"]
    return {
        "settings": wording.settings,
        "wording": wording,
        "suspects": suspect_grid(wording, suspects),
        "dossiers": build_dossiers(wording, shown[:MAX_DOSSIERS], is_binary),
        "more_dossiers": len(shown[MAX_DOSSIERS:]),
        "overpayments": overpayment_grid(wording),
        "told": _told_in_tables(source, suspects),
        "levels": level_part(wording),
        "funnels": funnel_plots(wording, summaries),
        "parts": parts,
        "more_parts": len(summaries[n_parts:]),
        "n_outcomes": len(distinct(summaries, "outcome")),
        "n_groups": len(distinct(summaries, "peer_group")),
        "codes": _audited_codes(source, wording),
        "set_aside": source.rows("gaming_rows"),
        "review_file": REVIEW_FILE,
        "n_to_review": n_to_review(source),
        "why_no_samples": source.rows("findings", kind=[no_cases_to_draw.kind]),
        "samples": sample_grid(wording),
        "more_cases": advice_on_weak_bounds(wording),
        "has_uplift": uplifts.null_count < len(uplifts),
    }


def _audited_codes(source: Source, wording: GamingWording) -> Row | None:
    codes = wording.settings.get("codes")
    if not codes:
        return None
    are_claims = bool(source.rows("findings", kind=[read_as_claims.kind]))
    return {"name": source.names.column(codes_name(codes)), "are_claims": are_claims}


def _told_in_tables(source: Source, suspects: list[Row]) -> list[str]:
    """The keys of the findings that the dossiers and the table of reviews have, so that they are not listed too."""
    agents = set(distinct(suspects, "agent"))
    keys = []
    for finding in source.rows("findings", audit=["gaming"]):
        check = finding["check"]
        is_of_a_suspect = finding["group"] in agents
        is_in_dossier = is_of_a_suspect and check not in ("cheaper", "coding_depth")
        if is_in_dossier or check == "overpayment":
            keys.append(finding["key"])
    return keys
