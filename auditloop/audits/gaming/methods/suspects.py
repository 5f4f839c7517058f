"""Each flag as one record, and the list of flagged agents by money at stake."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditloop.audits.gaming.methods.flags import AgentOutcome, cells_where
from auditloop.audits.gaming.methods.intervals import pick
from auditloop.audits.gaming.methods.money.review_sample import SamplingFrame
from auditloop.audits.gaming.methods.own_cases.niche import Niche
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.stats.estimate import Estimate


@dataclass(frozen=True)
class FlaggedExcess:
    """On the test that raised the flag; if both did, on the common population."""

    on_own_cases: bool
    rate: float
    peer_rate: float
    value: float
    standard_error: float
    max_bias: float = 0.0  # from suppressed counts


@dataclass(frozen=True)
class Flag:
    """One agent on one outcome."""

    agent: str
    outcome: str
    peer_group: str | None
    binary: bool
    n: int
    rank: float  # NaN if it has none
    q_value: float
    excess: FlaggedExcess
    onset: str | None
    niche: Niche | None
    excess_cases: float
    payment: Estimate
    is_explained: bool
    leans_true: bool
    has_clean_review: bool
    is_withheld: bool
    raised_share: float = np.nan  # on levels: of its cases since the onset, if each was raised by one


@dataclass(frozen=True)
class Suspect:
    """One flagged agent. Flags that sicker cases explain count only if it has no other."""

    lead: Flag  # with the most at stake
    n: int
    n_flags: int
    q_value: float
    excess_cases: float
    payment: Estimate


def flags_by_money(results: Sequence[ScopeResult], on_levels: Sequence[Flag]) -> list[Flag]:
    flags = list(on_levels)
    for result in results:
        names = result.scope.names
        for cell in cells_where(result.flags.is_flagged):
            flags.append(_flag(result, cell, names[cell.agent]))
    return sorted(flags, key=lambda flag: _priority(flag, flag))


def suspects_by_money(flags: Sequence[Flag]) -> list[Suspect]:
    """`flags` are by money."""
    by_agent = defaultdict(list)
    for flag in flags:
        by_agent[flag.agent].append(flag)
    suspects = map(_suspect, by_agent.values())
    return sorted(suspects, key=lambda suspect: _priority(suspect.lead, suspect))


def in_order_of_suspects(
    frames: Sequence[SamplingFrame],
    suspects: Sequence[Suspect],
    flags: Sequence[Flag],
) -> list[SamplingFrame]:
    """By suspect, and then by its flags. Those with no flag come last, as they were."""
    of_agent = {suspect.lead.agent: place for place, suspect in enumerate(suspects)}
    places = {(flag.agent, flag.outcome): (of_agent[flag.agent], place) for place, flag in enumerate(flags)}
    last = len(suspects), 0
    return sorted(frames, key=lambda frame: places.get((frame.agent, frame.outcome), last))


def total_payment(flags: Sequence[Flag]) -> Estimate:
    """The ends are added, since the flags share their prices' errors. NaN if none has a payment."""
    payments = np.array([flag.payment for flag in flags])
    is_unknown = np.isnan(payments).all(axis=0)
    totals = np.nansum(payments, axis=0)
    totals[is_unknown] = np.nan
    return Estimate(*totals)


def _priority(lead: Flag, figures: Flag | Suspect) -> tuple:
    """Most at stake first, and last those that sicker cases explain. What is not known comes after what is."""
    keys = [-figures.payment.value, lead.rank, figures.q_value]
    return lead.is_explained, *np.nan_to_num(keys, nan=np.inf)


def _flag(result: ScopeResult, cell: AgentOutcome, agent: str) -> Flag:
    scope = result.scope
    onset_step = result.onset_step[cell]
    onset = None
    if not np.isnan(onset_step):
        onset = scope.timeline.steps[int(onset_step)]
    return Flag(
        agent=agent,
        outcome=scope.outcomes[cell.outcome],
        peer_group=scope.peer_group,
        binary=scope.binary,
        n=scope.n[cell.agent],
        rank=result.comparison.common.rank.value[cell],
        q_value=result.flags.q_value[cell],
        excess=_flagged_excess(result, cell),
        onset=onset,
        niche=result.niches.get(cell),
        excess_cases=result.money.excess_cases.value[cell],
        payment=pick(result.money.payment, cell),
        is_explained=bool(result.downstream.is_explained[cell]),
        leans_true=bool(result.downstream.leans_true[cell]),
        has_clean_review=bool(result.has_clean_review[cell]),
        is_withheld=bool(result.is_withheld[cell]),
    )


def _flagged_excess(result: ScopeResult, cell: AgentOutcome) -> FlaggedExcess:
    comparison = result.comparison
    if result.flags.on_common_population[cell]:
        common = comparison.common
        rate = common.adjusted.value[cell]
        return FlaggedExcess(
            on_own_cases=False,
            rate=rate,
            peer_rate=rate - common.excess[cell],
            value=common.excess[cell],
            standard_error=common.standard_error[cell],
        )
    own = comparison.own
    return FlaggedExcess(
        on_own_cases=True,
        rate=comparison.observed.rate.value[cell],
        peer_rate=own.expected.value[cell],
        value=own.excess[cell],
        standard_error=own.standard_error[cell],
    )


def _suspect(flags: list[Flag]) -> Suspect:
    unexplained = [flag for flag in flags if not flag.is_explained]
    counted = unexplained or flags
    return Suspect(
        lead=counted[0],
        n=max(flag.n for flag in flags),
        n_flags=len(flags),
        q_value=min(flag.q_value for flag in counted),
        excess_cases=np.nansum([flag.excess_cases for flag in counted]),
        payment=total_payment(counted),
    )
