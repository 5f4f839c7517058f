"""`gaming_summary`, `gaming_rare_codes` and `gaming_rows`: what was audited, and what was not."""

import numpy as np

from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.scopes import MIN_CODE_LINES, SetAside
from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.levels.analysis import LevelAnalysis, NoLevels
from auditloop.audits.gaming.methods.rare_codes import RareCodeReports
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.audits.gaming.rows.columns import Columns, Row


def summary_rows(result: ScopeResult, table: EncodedTable) -> list[Row]:
    scope = result.scope
    comparison = result.comparison
    common = comparison.common
    n_rows = scope.n.sum()
    of_scope = {
        "peer_group": scope.peer_group,
        "binary": scope.binary,
        "n_rows": n_rows,
        "n_skipped": scope.n_read - n_rows,
        "n_sampled": len(table.sample_of(scope)),
        "n_agents": scope.n_agents,
        "n_ranked": common.is_ranked.sum(),
    }
    if comparison.diagnostics:
        of_scope |= {
            "population": comparison.diagnostics.population,
            "population_n": comparison.diagnostics.population_n,
        }
    n_flagged = result.flags.is_flagged.sum(axis=0)
    is_code_group = scope.is_code_group
    rows = []
    for position, outcome in enumerate(scope.outcomes):
        row = of_scope | {
            "outcome": outcome,
            "n_flagged": n_flagged[position],
            "is_code_group": is_code_group[position],
        }
        if comparison.has_ranking:
            test = common.tests[position]
            row |= {
                "median_rate": test.median,
                "spread": test.tau,
                "min_excess": scope.config.min_excess or 0.0,
                "case_sd": common.case_sd(position),
            }
        rows.append(row)
    return rows


def rare_code_columns(reports: RareCodeReports | None, encoder: CaseEncoder) -> Columns:
    if reports is None:
        return {}
    assert encoder.codes
    codes = np.asarray(encoder.codes.names, dtype=object)
    agents = np.asarray(encoder.agents.names, dtype=object)
    peer_groups = np.asarray(encoder.peer_group, dtype=object)
    return {
        "outcome": codes[reports.code],
        "agent": agents[reports.agent],
        "peer_group": peer_groups[reports.agent],
        "n": reports.n,
        "observed_rate": reports.rate,
        "effective_reports": reports.effective_reports,
        "latest_n": reports.latest_weight,
        "latest_observed_rate": reports.latest_rate,
        "uplift": reports.uplift.value,
        "uplift_low": reports.uplift.low,
        "uplift_high": reports.uplift.high,
    }


def level_set_aside_rows(levels: LevelAnalysis | NoLevels | None) -> list[Row]:
    if not isinstance(levels, LevelAnalysis):
        return []
    n_rows = levels.sums.n_cases.sum() - levels.overall.totals.n.sum()
    what = "of a family whose levels were not compared, since too few peers bill it or its levels pay the same"
    return [{"what": what, "n_rows": round(n_rows)}] if n_rows else []


def set_aside_rows(set_aside: SetAside, encoder: CaseEncoder) -> list[Row]:
    rare = f"of codes with fewer than {MIN_CODE_LINES} lines among peers, which count only in the totals"
    counts = {
        "reversals, and the lines that they take back": set_aside.n_reversed,
        "reversals that match no line, and only lower the money": set_aside.n_refunds,
        "with no agent, or a weight of 0": set_aside.n_without_agent_or_weight,
        "in another peer group than their agent's usual one": set_aside.n_in_other_peer_group,
        "with no code": set_aside.n_without_code,
        rare: set_aside.n_of_rare_codes,
        "of codes in no family, which are not audited where counts are suppressed": set_aside.n_of_other_codes,
    }
    if encoder.codes and encoder.codes.are_claims:  # a claim with a rare code is audited on its others
        del counts[rare]
        counts["claims with no code, which count among their agent's claims"] = counts.pop("with no code")
        counts["claims with no code that gaming.prices lists"] = set_aside.n_without_price
    else:
        counts["with a code that gaming.prices does not list, whose price is not known"] = set_aside.n_without_price
    rows = []
    for what, n_rows in counts.items():
        if n_rows:
            rows.append({"what": what, "n_rows": n_rows})
    return rows
