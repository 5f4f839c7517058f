"""What the gaming audit tells its reader."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from auditloop.audits.gaming.ranking import Flags
from auditloop.core.findings import About, Findings
from auditloop.core.stats import ALPHA

MIN_AGENTS = 5  # with fewer, nothing says what spread between agents is ordinary


def about_outcome(column: str, outcome: str) -> About:
    return About(outcome, column, detail=outcome)


def about_agent(column: str, agent: str, outcome: str) -> About:
    return About(f"{outcome}: {agent}", column, agent, outcome)


def report(
    findings: Findings, column: str, outcome: str, agents: pd.DataFrame, flags: Flags | None, binary: bool
) -> None:
    """`column` is the one that names the agents."""
    everyone = about_outcome(column, outcome)
    unranked = agents[agents["reason"].notna()]
    if flags is None:
        why = f": {unranked['reason'].mode()[0]}" if len(unranked) else ""
        findings.add("excess", everyone, f"No two agents could be compared on {outcome}{why}.", None)
        return

    def rate(value: float) -> str:
        return f"{value:.1%}" if binary else f"{value:,.4g}"

    z = norm.isf(ALPHA / 2 / len(flags.excess))
    for agent in agents[agents["flagged"]].sort_values("rank").itertuples():
        message = (
            f"Agent {agent.agent} stands out on {outcome}: on the same cases it would report "
            f"{rate(agent.adjusted_rate)}, where the median agent reports {rate(flags.median)}. "
            "That is a reason to review it, not proof of gaming."
        )
        reach = z * agent.standard_error
        figures = {"value": agent.excess, "low": agent.excess - reach, "high": agent.excess + reach, "n": agent.n}
        about = about_agent(column, agent.agent, outcome)
        findings.judge_significant("excess", about, message, **figures, affected=agent.n)
    if not flags.flagged.any():
        visible = float(np.median(flags.bar))
        message = f"None of {len(flags.excess):,} agents stands out from the rest on {outcome}. "
        message += f"An agent of typical size would have had to report {rate(flags.median + visible)}, "
        message += f"against the median's {rate(flags.median)}."
        enough = len(flags.excess) >= MIN_AGENTS and visible <= (findings.limits["excess"].bound or flags.median)
        findings.add("excess", everyone, message, False if enough else None)
    if len(unranked):
        message = (
            f"{len(unranked):,} of {len(agents):,} agents could not be ranked on {outcome}, so nothing is known of "
            f"them. The most common reason: {unranked['reason'].mode()[0]}."
        )
        findings.add("unranked", everyone, message, None, value=len(unranked))
