"""One more pass over the rows, once the flags are known: a flagged agent's mix of levels, and its cases to review."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.columns import AGENT, PAID, PERIOD, WEIGHT
from auditloop.audits.gaming.inputs.level_cases import LevelCases
from auditloop.audits.gaming.methods.levels.downstream import FalseLevelSums, LevelEffect
from auditloop.audits.gaming.methods.levels.expectation import LevelExpectation
from auditloop.audits.gaming.methods.levels.shift_test import ShiftTest
from auditloop.data.engine.draws import DRAW
from auditloop.data.engine.partitions import Rows
from auditloop.data.engine.sums import added

MIX_KEYS = ["agent", "family", "level"]


@dataclass(frozen=True)
class LevelDrilldown:
    """Since each agent's onset. The frames are of flagged agents."""

    mix: pd.DataFrame  # by `MIX_KEYS`: the known cases `n`, and the weighted `observed` and `expected` ones
    raisable: pd.DataFrame  # the encoded cases above their family's lowest level, with `family`, `level` and `code`
    false_levels: FalseLevelSums | None


def drill_down_levels(
    rows: Rows, expectation: LevelExpectation, test: ShiftTest, effect: LevelEffect | None
) -> LevelDrilldown:
    parts = list(rows.each(partial(_from_partition, expectation, test.is_flagged, test.onset_step, effect)))
    mix = pd.concat([part.mix for part in parts])
    return LevelDrilldown(
        mix=mix.groupby(MIX_KEYS, as_index=False).sum(),
        raisable=pd.concat([part.raisable for part in parts]),
        false_levels=reduce(added, [part.false_levels for part in parts]),
    )


def _from_partition(
    expectation: LevelExpectation,
    is_flagged: np.ndarray,
    onset_step: np.ndarray,
    effect: LevelEffect | None,
    encoded: pd.DataFrame,
) -> LevelDrilldown:
    cases = expectation.compared(expectation.cases_in(encoded))
    cases = cases.where(expectation.encoder.timeline.is_since(cases.period, onset_step[cases.agent]))
    flagged = cases.where(is_flagged[cases.agent])
    raisable = flagged.where(expectation.prices.steps_down[flagged.family, flagged.level] > 0)
    for_review = raisable.frame[[AGENT, WEIGHT, PAID, PERIOD, DRAW]]
    return LevelDrilldown(
        mix=_mix(expectation, flagged),
        raisable=for_review.assign(family=raisable.family, level=raisable.level, code=raisable.code),
        false_levels=effect.sums(cases) if effect else None,
    )


def _mix(expectation: LevelExpectation, cases: LevelCases) -> pd.DataFrame:
    mix = expectation.mix(cases)
    counts = mix.counts
    stratum, level = np.nonzero(cases.families.has_level[counts.family])
    weight = counts.weight[stratum]
    columns = {
        "agent": counts.agent[stratum],
        "family": counts.family[stratum],
        "level": level,
        "n": counts.known[stratum, level],
        "observed": weight * mix.cases[stratum, level],
        "expected": weight * mix.n[stratum] * mix.p[stratum, level],
    }
    return pd.DataFrame(columns).groupby(MIX_KEYS, as_index=False).sum()
