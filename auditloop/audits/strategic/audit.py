"""The strategic audit, from costs to findings and tables."""

from typing import Any

import pandas as pd

from auditloop.audits.registry import require_known_limits
from auditloop.audits.strategic import rows, tables
from auditloop.audits.strategic.config import StrategicConfig
from auditloop.audits.strategic.findings import add_cost_assumptions, judge_harms, judge_sweep
from auditloop.audits.strategic.inputs.game_setup import scenario_strategies, set_up_game
from auditloop.audits.strategic.methods.cost_sensitivity import sweep_cost_ratios
from auditloop.audits.strategic.methods.equilibrium import solve
from auditloop.audits.strategic.methods.harms import assess_harms
from auditloop.core.findings import Limits
from auditloop.core.result import AuditResult
from auditloop.core.roles import Roles
from auditloop.data.given_tables import GivenTable, as_pandas
from auditloop.data.quality.interpretation import interpret


def audit_strategic(
    frame: GivenTable | None,
    config: StrategicConfig,
    *,
    roles: Roles | None = None,
    model: Any = None,
    limits: Limits | None = None,
) -> AuditResult:
    """Solve the game under each regime.

    Args:
        frame: The candidates, where the config names `groups`; otherwise None. A pandas, Polars or Arrow table.
        config: The keys of `[strategic]`.
        roles: On data, the protected column, the label and perhaps the score.
        model: On data, the model whose score is gamed.
        limits: By check, such as `{"strategic.reinforcing_errors": Limit(max=0.01)}`.

    Returns:
        The findings and the `strategic_` tables.

    Example:
        >>> config = StrategicConfig(
        ...     advantaged={"threshold": 0.4, "cost": [{"scale": 3}]},
        ...     disadvantaged={"threshold": 0.3, "cost": [{"scale": 4}]},
        ... )
        >>> audit_strategic(None, config)["strategic_equilibria"]["regime"].tolist()
        ['no_manipulation', 'manipulation', 'proportional', 'flat']
    """
    require_known_limits(limits)
    frame = as_pandas(frame, "frame")
    roles = roles or Roles()
    data_findings = []
    if frame is not None and config.on_data:
        interpreted = interpret(frame, roles)
        frame = interpreted.table
        roles = interpreted.roles
        data_findings = list(interpreted.findings)
    setup = set_up_game(frame, config, roles, model)

    equilibria = solve(setup.game)
    harms = assess_harms(setup.game, equilibria)
    scenarios = scenario_strategies(setup, config.scenarios)
    findings = judge_harms(harms, setup, limits)
    sweep = []
    if setup.observed:
        cases = sweep_cost_ratios(setup.game, config.ratios, setup.observed.present_threshold)
        sweep = judge_sweep(cases, setup, limits)
        add_cost_assumptions(findings, sweep, setup)

    filled = {
        tables.EQUILIBRIA: rows.equilibrium_rows(setup, equilibria),
        tables.SCENARIOS: rows.scenario_rows(setup, scenarios, equilibria),
        tables.GROUPS: rows.group_rows(setup),
        tables.CURVES: rows.curve_columns(setup, equilibria),
        tables.SWEEP: rows.sweep_rows(setup, sweep),
    }
    return AuditResult.of([*findings, *data_findings], filled)


def check_strategic(frame: pd.DataFrame | None, config: StrategicConfig, *, roles: Roles, model: Any) -> str:
    """Raise what can be known to go wrong, and describe the work."""
    setup = set_up_game(frame, config, roles, model)
    scenario_strategies(setup, config.scenarios)
    advantaged, disadvantaged = setup.side_names
    return f"four regimes, for {advantaged} against {disadvantaged}"
