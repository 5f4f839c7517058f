"""The common populations of a baseline period, to which later periods are standardised so that they can be compared."""

from dataclasses import dataclass, field

import pandas as pd

from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.scopes import Scope
from auditloop.audits.gaming.inputs.table import EncodedTable
from auditloop.audits.gaming.methods.common_population.weights import BaselinePopulation, PopulationWeights
from auditloop.core import values
from auditloop.core.errors import InputError
from auditloop.data.engine.partitions import Rows


@dataclass(frozen=True)
class BaselinePopulations:
    """By peer group and outcome. A scope that the baseline lacks has its own population."""

    by_scope: dict[tuple[str, str], BaselinePopulation] = field(default_factory=dict)

    @classmethod
    def fit(cls, baseline: pd.DataFrame | None, audited: EncodedTable, seed: int) -> "BaselinePopulations":
        if baseline is None or not audited.scopes:
            return cls()
        config = audited.encoder.config
        rows = Rows.of(baseline)
        encoder = CaseEncoder.fit(rows, config, audited.encoder.roles, audited.encoder.lists)
        table = EncodedTable.of(rows, encoder, seed, audited.basis)
        by_scope = {}
        for scope in table.scopes:
            cases = table.sample_of(scope).cases
            weights = PopulationWeights.fit(cases, scope.n, scope.patients, config, seed)
            if weights:
                by_scope[_key(scope)] = weights.apply(cases).as_baseline()
        if not by_scope:
            raise InputError(f"The baseline period has no two agents with {config.min_rows} rows. Choose another.")
        return cls(by_scope)

    def of_scope(self, scope: Scope) -> BaselinePopulation | None:
        return self.by_scope.get(_key(scope))


def _key(scope: Scope) -> tuple[str, str]:
    return values.fold(scope.peer_group), scope.column
