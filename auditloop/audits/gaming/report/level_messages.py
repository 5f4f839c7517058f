"""The wording of the findings on levels. They join the templates of `messages.py`."""

from auditloop.audits.gaming.methods.levels.shift_test import Untested
from auditloop.audits.gaming.report import phrases
from auditloop.audits.gaming.report.messages import TEMPLATES
from auditloop.audits.gaming.report.phrases import counted
from auditloop.core.findings import Finding
from auditloop.core.wording.figures import count
from auditloop.core.wording.names import Names


@TEMPLATES.add
def bills_higher_levels(
    finding: Finding,
    names: Names,
    *,
    peers: str | None,
    peer_group: str | None,
    onset: str | None,
    excess: float,
    raised_share: float,
    in_money: bool,
) -> str:
    """The figures are since the onset."""
    assert finding.attribute and finding.group is not None
    opening = f"{names.agent(finding.attribute, finding.group)} bills higher levels than its peers"
    if peer_group is not None:
        opening += f" ({names.value(peers, peer_group)})"
    return f"{opening}. {phrases.level_shift(onset, excess, raised_share, in_money)}"


@TEMPLATES.add
def no_higher_levels(
    finding: Finding,
    names: Names,
    *,
    n_agents: int,
    in_largest_group: bool,
    critical_excess: float,
    material_excess: float,
) -> str:
    agent = "In the largest peer group, an agent" if in_largest_group else "An agent"
    return (
        f"None of {n_agents:,} agents is shown to bill higher levels than its peers. {agent} of typical size would "
        f"have had to bill {critical_excess:.1%} more than expected to be flagged, and a material excess is "
        f"{material_excess:.1%}."
    )


@TEMPLATES.add
def levels_not_ruled_out(finding: Finding, names: Names, *, n_agents: int) -> str:
    return f"For {counted(n_agents, 'agent')}, a material excess is not ruled out."


@TEMPLATES.add
def full_counts_would_settle(finding: Finding, names: Names) -> str:
    return "The counts that were suppressed, or more cases, could settle it."


@TEMPLATES.add
def no_levels_compared(finding: Finding, names: Names) -> str:
    return "No agent's levels could be compared with its peers'."


@TEMPLATES.add
def levels_untested(finding: Finding, names: Names, *, n_agents: int) -> str:
    return f"The levels of {count(finding.value)} of {n_agents:,} agents could not be compared with their peers'."


@TEMPLATES.add
def why_untested(finding: Finding, names: Names, *, reason: str, min_rows: int, counts_people: bool) -> str:
    why = phrases.why_untested(Untested(reason), min_rows, counts_people)
    return f"The most common reason: {why}."
