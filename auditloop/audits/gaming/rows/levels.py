"""`gaming_levels`, the tables of a flagged agent's families, and its rows of `gaming_trends`."""

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.families import LEVELS
from auditloop.audits.gaming.methods.levels.analysis import LevelAnalysis
from auditloop.audits.gaming.methods.levels.flags import onset_of
from auditloop.audits.gaming.report import phrases
from auditloop.audits.gaming.rows.columns import Columns, text_array
from auditloop.stats.proportions import share


def level_rows(levels: LevelAnalysis) -> pd.DataFrame:
    """By rank."""
    encoder = levels.encoder
    test = levels.test
    totals = levels.overall.totals
    since_onset = levels.since_onset
    excess = levels.overall.interval()
    innocence = levels.innocence
    columns = {
        "agent": text_array(list(encoder.agents.names)),
        "peer_group": np.asarray(encoder.peer_group, dtype=object),
        "n": totals.n.round(),
        "excess": excess.value,
        "ci_low": excess.low,
        "ci_high": excess.high,
        "rank": levels.rank,
        "flagged": test.is_flagged,
        "onset": [onset_of(levels, agent) for agent in range(encoder.n_agents)],
        "excess_payment": levels.payment.value,
        "payment_low": levels.payment.low,
        "payment_high": levels.payment.high,
        "in_money": levels.prices.is_money,
        "observed": share(totals.observed, totals.weight),
        "expected": share(totals.expected, totals.weight),
        "n_since": since_onset.totals.n.round(),
        "excess_since": since_onset.value,
        "raised_share": since_onset.totals.levels_per_case,
        "excess_cases": since_onset.totals.excess_levels,
        "p_value": test.p_value,
        "false_share": innocence.false_share.clip(0, 1),
        "explained": innocence.is_explained,
        "leans_true": innocence.leans_true,
        "clean_review": innocence.has_clean_review,
        "withheld": innocence.is_withheld,
        "reason": _reasons(levels),
    }
    rows = pd.DataFrame(columns | _funnel_columns(levels) | _monitor_columns(levels))
    return rows[levels.sums.n_cases > 0].sort_values("rank", kind="stable")


def _reasons(levels: LevelAnalysis) -> list[str | None]:
    encoder = levels.encoder
    reasons: list[str | None] = []
    for reason in levels.test.untested:
        reasons.append(reason and phrases.why_untested(reason, encoder.config.min_rows, encoder.counts_people))
    return reasons


def _funnel_columns(levels: LevelAnalysis) -> Columns:
    """Shifts become excesses, and variances numbers of cases, at the mix of families of the whole peer group."""
    test = levels.test
    totals = levels.overall.totals
    group = levels.encoder.peer_group.codes

    def of_group(by_agent: np.ndarray) -> np.ndarray:
        return pd.Series(by_agent).groupby(group).transform("sum").to_numpy()

    scale = share(of_group(totals.slope), of_group(totals.expected))
    scale = np.where(test.is_tested, scale, np.nan)
    case_variance = share(of_group(totals.variance) * of_group(totals.n), of_group(totals.slope) ** 2)
    return {
        "funnel_size": np.where(test.is_tested, share(case_variance, test.deciding.variance), np.nan),
        "funnel_excess": test.deciding.least * scale,
        "funnel_limit": test.limit * scale,
    }


def _monitor_columns(levels: LevelAnalysis) -> Columns:
    overall = levels.overall
    totals = overall.totals
    since_onset = levels.since_onset.totals
    false_levels, false_error = levels.false_levels
    step_worth = share(totals.slope, totals.level_variance)
    of_one_level = totals.relative(step_worth * since_onset.weight)
    return {
        "standard_error": overall.sampling_error,
        "max_bias": overall.max_bias,
        "spread_scale": overall.scale,
        "material_excess": overall.material,
        "full_excess": totals.relative(totals.steps_down),
        "false_excess": false_levels * of_one_level,
        "false_excess_error": false_error * of_one_level,
        "latest_expected": levels.sums.latest.expected,
        "latest_excess": levels.sums.latest.excess,
        "uplift": levels.uplift.value,
        "uplift_low": levels.uplift.low,
        "uplift_high": levels.uplift.high,
    }


def family_rows(levels: LevelAnalysis) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Those of `gaming_level_families`, with the most excess first, and those of `gaming_level_mix`."""
    families = levels.encoder.families
    assert families
    mix = levels.drilldown.mix
    score = levels.prices.scores[mix["family"], mix["level"]]
    mix = mix.assign(score=score, observed_score=mix["observed"] * score, expected_score=mix["expected"] * score)
    by_family = mix.groupby(["agent", "family"], as_index=False)
    totals = by_family[["n", "observed_score", "expected_score"]].sum()
    excess_score = totals["observed_score"] - totals["expected_score"]
    of_agent = excess_score.groupby(totals["agent"]).transform("sum")
    part = share(excess_score, of_agent)
    of_families = _named(levels, totals).assign(
        n=totals["n"].round(),
        excess=share(excess_score, totals["expected_score"]),
        share_of_excess=part,
        excess_payment=part * levels.payment.value[totals["agent"]],
    )
    order = np.lexsort([-excess_score, levels.rank[totals["agent"]]])
    weight = by_family["observed"].transform("sum")
    of_levels = _named(levels, mix).assign(
        level=mix["level"] + 1,
        code=families.labels.reindex(pd.MultiIndex.from_frame(mix[["family", "level"]])).to_numpy(),
        price=score if levels.prices.is_money else np.nan,
        observed_share=share(mix["observed"], weight),
        expected_share=share(mix["expected"], weight),
    )
    return of_families.iloc[order], of_levels


def _named(levels: LevelAnalysis, rows: pd.DataFrame) -> pd.DataFrame:
    encoder = levels.encoder
    assert encoder.families
    names = {
        "agent": text_array(list(encoder.agents.names))[rows["agent"]],
        "family": text_array(encoder.families.names)[rows["family"]],
    }
    return pd.DataFrame(names)


def level_trend_rows(levels: LevelAnalysis) -> pd.DataFrame:
    by_step = levels.sums.by_step
    has_cases = by_step.n[:, :-1] > 0
    cells = agent, step = np.nonzero(has_cases & levels.test.is_flagged[:, None])
    columns = {
        "outcome": LEVELS,
        "agent": text_array(list(levels.encoder.agents.names))[agent],
        "period": text_array(levels.encoder.timeline.steps)[step],
        "n": by_step.n[cells].round(),
        "observed_rate": by_step.observed[cells] / by_step.weight[cells],
        "expected_rate": by_step.expected[cells] / by_step.weight[cells],
    }
    return pd.DataFrame(columns)
