"""The rows that one partition, or the sample, has of a scope."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from auditloop.audits.gaming.inputs import columns
from auditloop.audits.gaming.inputs.cases import Cases
from auditloop.audits.gaming.inputs.code_sets import listings
from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.data.engine.draws import DRAW
from auditloop.models.fitting.design import Basis

MANY_CASES = 50_000  # from which two folds do, and not five


@dataclass(frozen=True)
class ScopeRows:
    scope: Scope
    basis: Basis
    frame: pd.DataFrame  # encoded

    @classmethod
    def cases_of(cls, scope: Scope, basis: Basis, encoded: pd.DataFrame) -> "ScopeRows":
        wanted = columns.is_usable(encoded)
        return cls(scope, basis, _in_scope(scope, encoded, wanted))

    @classmethod
    def refunds_of(cls, scope: Scope, basis: Basis, encoded: pd.DataFrame) -> "ScopeRows":
        wanted = encoded[columns.IS_REFUND].to_numpy()
        return cls(scope, basis, _in_scope(scope, encoded, wanted))

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: np.ndarray) -> "ScopeRows":
        return replace(self, frame=self.frame.iloc[rows])

    @cached_property
    def agent(self) -> np.ndarray:
        """As the scope numbers them."""
        scope = self.scope
        position = np.searchsorted(scope.agents, np.arange(scope.encoder.n_agents))
        return position[self._array(columns.AGENT)]

    @property
    def weight(self) -> np.ndarray:
        return self._array(columns.WEIGHT)

    @property
    def paid(self) -> np.ndarray:
        return self._array(columns.PAID)

    @property
    def period(self) -> np.ndarray:
        return self._array(columns.PERIOD)

    @property
    def draw(self) -> np.ndarray:
        """A random number from 0 to 1, the same for all rows of a patient."""
        return self._array(DRAW)

    @property
    def downstream(self) -> np.ndarray:
        """Rows by downstream outcomes."""
        return self._array(self.scope.config.downstream)

    @cached_property
    def reports(self) -> sparse.csc_array:
        """Rows by outcomes."""
        scope = self.scope
        if scope.codes is None:
            return sparse.csc_array(self._array(scope.outcomes))
        rows, code = listings(columns.codes(self.frame))
        outcome = pd.Index(scope.codes).get_indexer(code)
        is_audited = outcome >= 0
        ones = np.ones(is_audited.sum())
        cells = rows[is_audited], outcome[is_audited]
        shape = len(self), scope.n_outcomes
        return sparse.csc_array((ones, cells), shape)

    @property
    def n_codes(self) -> np.ndarray:
        """By row, with those that the scope does not audit."""
        return np.count_nonzero(columns.codes(self.frame) >= 0, axis=1)

    def reported(self, outcome: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that report an outcome, and how much."""
        reports = self.reports
        start = reports.indptr[outcome]
        stop = reports.indptr[outcome + 1]
        rows = reports.indices[start:stop]
        amounts = reports.data[start:stop]
        return rows, amounts

    def outcome(self, outcome: int) -> np.ndarray:
        """A column of `reports`, with its zeros."""
        rows, amounts = self.reported(outcome)
        column = np.zeros(len(self))
        column[rows] = amounts
        return column

    @cached_property
    def cases(self) -> Cases:
        """With the first outcome."""
        scope = self.scope
        n_folds = 5 if scope.n.sum() < MANY_CASES else 2
        patient, _ = pd.factorize(self.draw)
        return Cases(
            rows=np.arange(len(self)),
            design=self.basis.design(self.frame),
            agent=self.agent,
            n_agents=scope.n_agents,
            outcome=self.outcome(0),
            patient=patient,
            binary=scope.binary,
            weight=self.weight,
            period=self.period,
            fold=self._array(columns.FOLD) % n_folds,
            n_folds=n_folds,
        )

    def _array(self, names: str | list[str]) -> np.ndarray:
        return self.frame[names].to_numpy()


def _in_scope(scope: Scope, encoded: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
    """Of the rows `wanted`, those of the scope's agents that have its outcome or a code."""
    is_member = np.zeros(scope.encoder.n_agents + 1, dtype=bool)
    is_member[scope.agents] = True
    outcome = None
    if scope.codes is None:
        (outcome,) = scope.outcomes
    kept = wanted & is_member[encoded[columns.AGENT]]
    kept &= columns.is_known(encoded, outcome)
    if kept.all():
        return encoded
    return encoded[kept]
