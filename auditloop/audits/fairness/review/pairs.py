"""The pairs of files to review, for denials and for each amount."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from auditloop.audits.fairness import tables
from auditloop.audits.fairness.inputs.controls import matching_controls
from auditloop.audits.fairness.inputs.reasons import DenialReasons
from auditloop.audits.fairness.inputs.request import FairnessRequest
from auditloop.audits.fairness.methods.adjusted_gap import AuditedOutcome
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.audits.fairness.methods.matched_pairs import MAX_SEARCHED, MatchedPair, Matcher
from auditloop.audits.fairness.review.tables import PRICE_PAIRS
from auditloop.audits.fairness.rows import Row, RowsByTable
from auditloop.core import values
from auditloop.core.result import AuditResult
from auditloop.data.engine.origins import Origins
from auditloop.stats.seeds import at_most, generator

LEAST_PRICE_GAP = 0.25  # standard deviations of the amount, unless it has a tolerance
_SIDES = {tables.PAIRS: ("refused", "accepted"), PRICE_PAIRS: ("worse", "better")}


@dataclass(frozen=True)
class PairFinder:
    frame: pd.DataFrame
    request: FairnessRequest
    reasons: DenialReasons | None  # of the audited decisions

    def rows(
        self, controls: pd.DataFrame, outcomes: list[AuditedOutcome], contrasts: list[GroupContrast]
    ) -> RowsByTable:
        """`controls` are as the regression has them."""
        config = self.request.config
        matcher = Matcher(*matching_controls(self.frame, controls, config.tolerances))
        by_table: RowsByTable = {tables.PAIRS: [], PRICE_PAIRS: []}
        for outcome in outcomes:
            table = tables.PAIRS if outcome.is_binary else PRICE_PAIRS
            for contrast in contrasts:
                for code, pairs in self._match(matcher, contrast, outcome).items():
                    against = {
                        "attribute": contrast.attribute,
                        "group": contrast.names[code],
                        "reference_group": contrast.reference_name,
                    }
                    for row in self._described(pairs, outcome, _SIDES[table]):
                        by_table[table].append(against | row)
        return by_table

    def _match(
        self, matcher: Matcher, contrast: GroupContrast, outcome: AuditedOutcome
    ) -> dict[int, list[MatchedPair]]:
        merit = outcome.good_sign * outcome.values
        is_known = np.isfinite(merit)
        of_reference = np.flatnonzero(is_known & (contrast.codes == contrast.reference))
        if not len(of_reference):
            return {}
        margin = 0.0
        if not outcome.is_binary:
            default = LEAST_PRICE_GAP * merit[is_known].std()
            margin = self.request.config.tolerances.get(outcome.column, default)
        good_ends = matcher.good_ends(of_reference, merit)
        could_be_better = merit[of_reference] > merit[is_known].min()
        comparators = self._searched(of_reference[could_be_better], "accepted")
        could_be_worse = merit < merit[of_reference].max()
        by_group = {}
        for code in contrast.others:
            targets = self._searched(np.flatnonzero(could_be_worse & (contrast.codes == code)), "pairs")
            by_group[code] = matcher.pairs(targets, comparators, merit, margin, good_ends)
        return by_group

    def _searched(self, rows: np.ndarray, purpose: str) -> np.ndarray:
        rng = generator(self.request.seed, purpose)
        return np.sort(at_most(rows, MAX_SEARCHED, rng))

    def _described(self, pairs: list[MatchedPair], outcome: AuditedOutcome, sides: tuple[str, str]) -> list[Row]:
        worse = self._side(sides[0], [pair.worse for pair in pairs], outcome)
        better = self._side(sides[1], [pair.better for pair in pairs], outcome)
        rows = []
        for index, pair in enumerate(pairs):
            row = {"pair": index + 1, "distance": pair.distance, **worse[index], **better[index]}
            if not outcome.is_binary:
                row["outcome"] = outcome.column
            elif self.reasons:
                row["refused_reasons"] = "; ".join(self.reasons.of_row(pair.worse))
            rows.append(row)
        return rows

    def _side(self, side: str, positions: list[int], outcome: AuditedOutcome) -> list[Row]:
        id_column = self.request.roles.id
        chosen = self.frame.take(positions)
        controls = {name: _cells(chosen[name]) for name in self.request.config.controls}
        ids = _cells(chosen[id_column]) if id_column else None
        rows = []
        for index, position in enumerate(positions):
            shown = {name: cells[index] for name, cells in controls.items()}
            row = {f"{side}_row": chosen.index[index], f"{side}_values": json.dumps(shown, ensure_ascii=False)}
            if ids:
                row[f"{side}_id"] = ids[index]
            if not outcome.is_binary:
                row[f"{side}_amount"] = outcome.values[position]
            rows.append(row)
        return rows


def _cells(column: pd.Series) -> list[str | None]:
    return [None if pd.isna(cell) else values.show(cell) for cell in column]


def with_lines(result: AuditResult, origins: Origins | None) -> AuditResult:
    """With the file and line of each paired row, where those are known."""
    if origins is None or not origins.are_known:
        return result
    located = dict(result.tables)
    for table, sides in _SIDES.items():
        columns = located[table.name].to_pydict()
        for side in sides:
            positions = np.array(columns[f"{side}_row"], dtype=int)
            columns[f"{side}_line"] = origins.of(positions)
        located[table.name] = table.build(columns)
    return replace(result, tables=located)
