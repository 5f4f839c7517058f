"""The encoded table, with its scopes and the sample that models are fitted on."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.columns import AGENT, WEIGHT
from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.scope_rows import ScopeRows
from auditloop.audits.gaming.inputs.scopes import Scope, SetAside, find_scopes
from auditloop.data.engine.draws import DRAW
from auditloop.data.engine.partitions import SAMPLE_ROWS, Rows
from auditloop.models.fitting.design import Basis

SAMPLE_CELLS = 2_500_000  # rows times covariates


@dataclass(frozen=True)
class EncodedTable:
    encoder: CaseEncoder
    source: Rows  # as they were given
    rows: Rows
    scopes: list[Scope]
    set_aside: SetAside
    sample: pd.DataFrame
    basis: Basis  # how covariates become terms

    @classmethod
    def of(cls, rows: Rows, encoder: CaseEncoder, seed: int, basis: Basis | None = None) -> "EncodedTable":
        """A baseline period is given the `basis` of the period that is audited."""
        encoded = encoder.encode(rows, seed)
        if encoder.suppressed:  # what is missing shows only beside the rest of its stratum
            encoded = Rows.of(encoded.whole())
        scopes, set_aside = find_scopes(encoded, encoder)
        sample = draw_sample(encoded, encoder)
        if basis is None:
            basis = Basis.fit(sample, encoder.config.covariates, "gaming.covariates")
        return cls(
            encoder=encoder,
            source=rows,
            rows=encoded,
            scopes=scopes,
            set_aside=set_aside,
            sample=sample,
            basis=basis,
        )

    def sample_of(self, scope: Scope) -> ScopeRows:
        return ScopeRows.cases_of(scope, self.basis, self.sample)


def draw_sample(encoded: Rows, encoder: CaseEncoder) -> pd.DataFrame:
    """A Poisson sample of whole patients that oversamples small agents, with inverse-probability weights."""
    config = encoder.config
    affordable = SAMPLE_CELLS // max(1, len(config.covariates))
    size = min(SAMPLE_ROWS, affordable)
    if len(encoded) <= size or encoder.suppressed:
        return encoded.whole()
    agents = range(encoder.n_agents)
    n_rows = encoded.counts(AGENT).reindex(agents, fill_value=1)
    # Half of the sample is allotted in proportion to the agents' sizes, and half equally.
    proportional = size / 2 / len(encoded)
    equal_allotment = size / 2 / len(agents)
    allotment = np.maximum(equal_allotment, 2 * config.min_rows)
    probability = np.maximum(proportional, allotment / n_rows.to_numpy())
    probability = probability.clip(max=1)
    probability = np.append(probability, 0)  # for the rows of no agent
    return encoded.gather(partial(_draw_from_partition, probability))


def _draw_from_partition(probability: np.ndarray, encoded: pd.DataFrame) -> pd.DataFrame:
    of_row = probability[encoded[AGENT]]
    is_drawn = encoded[DRAW].to_numpy() < of_row
    drawn = encoded[is_drawn]
    weight = drawn[WEIGHT] / of_row[is_drawn]
    return drawn.assign(**{WEIGHT: weight})
