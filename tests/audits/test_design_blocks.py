"""Terms that are made and summed a block of rows at a time are those of the whole matrix."""

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs.cases import Cases
from auditloop.audits.gaming.methods.common_population import outcome_models
from auditloop.models.fitting import design


def test_the_normal_equations_within_agents_are_those_of_all_rows_at_once(monkeypatch):
    rng = np.random.default_rng(0)
    n = 1000
    frame = pd.DataFrame({"x": rng.normal(size=n), "kind": rng.choice(list("abc"), n)})
    at_once = design.Design.of(frame, list(frame), "covariates")
    monkeypatch.setattr(design, "BLOCK_ROWS", 300)
    in_blocks = design.Design.of(frame, list(frame), "covariates")
    assert np.array_equal(in_blocks.terms, at_once.terms)

    rows = np.arange(n)
    agent = rng.integers(7, size=n)
    outcome = rng.random(n)
    cases = Cases(rows, in_blocks, agent, 7, outcome, rows, False, np.ones(n), rows * 0, rows % 2, 2)
    gram, moments = outcome_models.within_normal_equations(cases, in_blocks.terms, in_blocks.bent)
    terms = pd.DataFrame(at_once.terms, dtype=float)
    x = (terms - terms.groupby(agent).transform("mean")).to_numpy()
    penalty = np.where(at_once.bent, outcome_models.HINGE_PENALTY, outcome_models.STRAIGHT_PENALTY)
    np.testing.assert_allclose(gram, x.T @ x + np.diag(penalty), atol=1e-3)
    np.testing.assert_allclose(moments, x.T @ outcome, atol=1e-3)
