"""What the gaming audit tells its reader."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import norm

from auditloop.audits.gaming.ranking import Flags
from auditloop.core.findings import About, Findings
from auditloop.core.stats import ALPHA, POWERED

MIN_AGENTS = 5  # with fewer, nothing says what spread between agents is ordinary


def about_outcome(column: str, outcome: str) -> About:
    return About(outcome, column, detail=outcome)


def about_agent(column: str, agent: str, outcome: str) -> About:
    return About(f"{outcome}: {agent}", column, agent, outcome)


def show_rate(value: float, binary: bool) -> str:
    return f"{value:.1%}" if binary else f"{value:,.4g}"


def excess_that_matters(median: float, binary: bool) -> float:
    """Where the user sets no limit: twice the median agent's odds, or one and a half times its amount."""
    return 2 * median / (1 + median) - median if binary else median / 2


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

    rate, most = partial(show_rate, binary=binary), 1 if binary else np.inf
    z = norm.isf(ALPHA / 2 / len(flags.excess))
    for agent in agents[agents["flagged"]].sort_values("rank").itertuples():
        message = (
            f"Agent {agent.agent} stands out on {outcome}: on the same cases it would report "
            f"{rate(agent.adjusted_rate)}, where the median agent reports {rate(flags.median)}. "
            "That is a reason to review it, not proof of gaming."
        )
        reach = z * agent.standard_error
        low, high = np.clip([agent.excess - reach, agent.excess + reach], -flags.median, most - flags.median)
        figures = {"value": agent.excess, "low": low, "high": high, "n": agent.n}
        about = about_agent(column, agent.agent, outcome)
        findings.judge_significant("excess", about, message, **figures, affected=agent.n)
    if not flags.flagged.any():
        _report_silence(findings, everyone, flags, binary)
    if len(unranked):
        message = (
            f"{len(unranked):,} of {len(agents):,} agents could not be ranked on {outcome}, so nothing is known of "
            f"them. The most common reason: {unranked['reason'].mode()[0]}."
        )
        findings.add("unranked", everyone, message, None, value=len(unranked))


def _report_silence(findings: Findings, about: About, flags: Flags, binary: bool) -> None:
    """Finding nobody is `ok` only if an excess that matters would have been found, or is ruled out."""
    rate, n_agents = partial(show_rate, binary=binary), len(flags.excess)
    matters = findings.limits["excess"].bound or max(excess_that_matters(flags.median, binary), flags.least)
    bar, error = float(np.median(flags.bar)), float(np.median(flags.error))
    visible = bar + norm.ppf(0.8) * error
    n_open = int((flags.excess + norm.isf(ALPHA) * flags.error > matters).sum())
    message = f"None of {n_agents:,} agents stands out from the rest on {about.detail}. "
    if binary and flags.median + bar > 1:
        message += "An agent of typical size could not have, whatever it reported."
    else:
        message += f"An agent of typical size would have had to report {rate(flags.median + bar)}, "
        message += f"against the median's {rate(flags.median)}."
    if n_agents < MIN_AGENTS:
        findings.add("excess", about, f"{message} It takes {MIN_AGENTS} agents to say what is ordinary.", None)
    elif visible <= matters or not n_open:
        if n_open:
            message += f" For {n_open:,} of them, an excess of {rate(matters)} is not ruled out."
        findings.add("excess", about, message, False)
    else:
        # More rows shrink the error, and leave the ordinary spread between agents as it is.
        room = (error**2 + flags.spread**2) * (matters / visible) ** 2 - flags.spread**2
        growth = error**2 / room if room > 0 else (POWERED * norm.isf(ALPHA / 2) * error / (matters or np.nan)) ** 2
        findings.add("excess", about, f"{message} {findings.to_settle(growth)}", None)
