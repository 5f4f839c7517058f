"""From the results of the methods to the rows of the tables. No method knows a table or the names of its columns."""

from collections import defaultdict
from typing import Any

import pyarrow as pa

from auditloop.audits.gaming import tables
from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.analysis import GamingAnalysis
from auditloop.audits.gaming.methods.levels.analysis import LevelAnalysis
from auditloop.audits.gaming.methods.results import ScopeResult
from auditloop.audits.gaming.rows.agents import agent_columns, ranking_columns
from auditloop.audits.gaming.rows.counts import level_set_aside_rows, rare_code_columns, set_aside_rows, summary_rows
from auditloop.audits.gaming.rows.investigation import misreporting_columns, suspect_rows, trend_columns
from auditloop.audits.gaming.rows.levels import family_rows, level_rows, level_trend_rows
from auditloop.audits.gaming.rows.review import overpayment_rows, review_frames, sample_rows
from auditloop.audits.gaming.rows.robustness import (
    agreement_rows,
    attribute_rows,
    pair_columns,
    period_columns,
    sensitivity_columns,
)
from auditloop.core.result import Table
from auditloop.data.engine.origins import Origins

Parts = dict[Table, list[Any]]  # each part is some rows or columns, as `Table.build` takes them


def gaming_tables(analysis: GamingAnalysis, origins: Origins | None) -> dict[Table, pa.Table]:
    parts = defaultdict(list, _of_all_scopes(analysis))
    parts[tables.REVIEW] = review_frames(analysis, origins)
    for result in analysis.scopes:
        of_scope = _of_scope(result, analysis.table)
        for table in of_scope:
            parts[table] += of_scope[table]
    if isinstance(analysis.levels, LevelAnalysis):
        for table, of_levels in _of_levels(analysis.levels).items():
            parts[table] += of_levels
    built = {}
    for table in tables.TABLES:
        built[table] = table.stack(parts[table])
    return built


def _of_scope(result: ScopeResult, table: EncodedTable) -> Parts:
    return {
        tables.SUMMARY: [summary_rows(result, table)],
        tables.AGENTS: [agent_columns(result)],
        tables.RANKING: ranking_columns(result),
        tables.TRENDS: trend_columns(result),
        tables.MISREPORTING: misreporting_columns(result),
        tables.PAIRS: [pair_columns(result)],
        tables.AGREEMENT: [agreement_rows(result)],
        tables.SENSITIVITY: sensitivity_columns(result),
        tables.PERIODS: period_columns(result),
    }


def _of_levels(levels: LevelAnalysis) -> Parts:
    families, mix = family_rows(levels)
    return {
        tables.LEVELS: [level_rows(levels)],
        tables.LEVEL_FAMILIES: [families],
        tables.LEVEL_MIX: [mix],
        tables.TRENDS: [level_trend_rows(levels)],
    }


def _of_all_scopes(analysis: GamingAnalysis) -> Parts:
    table = analysis.table
    return {
        tables.SUSPECTS: [suspect_rows(analysis.suspects)],
        tables.ATTRIBUTES: [attribute_rows(analysis.correlations)],
        tables.SAMPLES: [sample_rows(analysis.review)],
        tables.OVERPAYMENT: [overpayment_rows(analysis.overpayments)],
        tables.RARE_CODES: [rare_code_columns(analysis.rare_codes, table.encoder)],
        tables.ROWS: [set_aside_rows(table.set_aside, table.encoder), level_set_aside_rows(analysis.levels)],
    }
