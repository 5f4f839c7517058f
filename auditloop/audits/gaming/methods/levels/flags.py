"""The flags on levels, as the list of suspects takes them."""

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.families import LEVELS
from auditloop.audits.gaming.methods.intervals import pick
from auditloop.audits.gaming.methods.levels.analysis import LevelAnalysis
from auditloop.audits.gaming.methods.suspects import Flag, FlaggedExcess


def level_flags(levels: LevelAnalysis) -> list[Flag]:
    return [_flag(levels, agent) for agent in np.flatnonzero(levels.test.is_flagged).tolist()]


def onset_of(levels: LevelAnalysis, agent: int) -> str | None:
    step = levels.test.onset_step[agent]
    if np.isnan(step):
        return None
    return levels.encoder.timeline.steps[int(step)]


def _flag(levels: LevelAnalysis, agent: int) -> Flag:
    encoder = levels.encoder
    overall = levels.overall
    innocence = levels.innocence
    peer_group = encoder.peer_group[agent]
    excess = FlaggedExcess(
        on_own_cases=True,
        rate=1 + levels.since_onset.value[agent],
        peer_rate=1.0,
        value=overall.value[agent],
        standard_error=overall.standard_error[agent],
        max_bias=overall.max_bias[agent],
    )
    return Flag(
        agent=encoder.agents.names[agent],
        outcome=LEVELS,
        peer_group=None if pd.isna(peer_group) else peer_group,
        binary=False,
        n=round(overall.totals.n[agent]),
        rank=levels.rank[agent],
        q_value=levels.test.p_value[agent],
        excess=excess,
        onset=onset_of(levels, agent),
        niche=None,
        excess_cases=levels.since_onset.totals.excess_levels[agent],
        payment=pick(levels.payment, (agent,)),
        is_explained=bool(innocence.is_explained[agent]),
        leans_true=bool(innocence.leans_true[agent]),
        has_clean_review=bool(innocence.has_clean_review[agent]),
        is_withheld=bool(innocence.is_withheld[agent]),
        raised_share=levels.since_onset.totals.levels_per_case[agent],
    )
