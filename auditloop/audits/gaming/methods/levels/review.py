"""What the review sample of a flag on levels is drawn from: the agent's cases that could have been raised."""

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.codes_due import price_cell
from auditloop.audits.gaming.inputs.columns import AGENT, PAID
from auditloop.audits.gaming.inputs.families import LEVELS
from auditloop.audits.gaming.methods.levels.analysis import LevelAnalysis
from auditloop.audits.gaming.methods.money.review_sample import SamplingFrame


def level_sampling_frames(levels: LevelAnalysis) -> list[SamplingFrame]:
    """An excess that reviews have ruled out gets no further sample, unless `cases` asks for one."""
    frames = []
    for agent, cases in levels.drilldown.raisable.groupby(AGENT):
        is_settled = levels.innocence.has_clean_review[agent] and not levels.encoder.config.cases
        if not is_settled:
            frames.append(_sampling_frame(levels, agent, cases))
    return frames


def _sampling_frame(levels: LevelAnalysis, agent: int, cases: pd.DataFrame) -> SamplingFrame:
    """A verdict of yes counts one level. A claim of several families is reviewed on its dearest step."""
    encoder = levels.encoder
    prices = levels.prices
    assert encoder.codes
    cases = cases.assign(step=prices.steps_down[cases["family"], cases["level"]])
    cases = cases.sort_values("step", ascending=False, kind="stable")
    cases = cases[~cases.index.duplicated()]
    paid = cases[PAID].to_numpy()
    step = cases["step"].to_numpy()
    cases = cases.assign(
        reported=cases["level"] + 1.0,
        code=np.asarray(encoder.codes.names, dtype=object)[cases["code"]],
        prices=cases["family"].map(_price_cells(levels, agent, cases["family"].unique())),
    )
    ceiling = np.nan_to_num(paid, nan=np.inf)
    return SamplingFrame(
        agent=encoder.agents.names[agent],
        outcome=LEVELS,
        cases=cases,
        paid=paid,
        uplift=np.minimum(step * levels.uplift.value[agent], ceiling).round(2),
        uplift_low=np.minimum(step * levels.uplift.low[agent], ceiling).round(2),
        false_share=levels.since_onset.totals.raised_share[agent],
        rank=levels.rank[agent],
    )


def _price_cells(levels: LevelAnalysis, agent: int, families: np.ndarray) -> dict[int, str]:
    """By family."""
    assert levels.encoder.families
    listed = levels.encoder.families.listed.sort_values("level")
    listed = listed.assign(price=levels.prices.scores[listed["family"], listed["level"]] * levels.uplift.value[agent])
    cells = {}
    for family in families:
        of_family = listed[listed["family"] == family]
        cells[family] = price_cell(of_family["code"], of_family["price"])
    return cells
