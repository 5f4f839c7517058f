"""With no covariates, raw rates are compared, and whoever reads of a flag is told so."""

import numpy as np
import pandas as pd
import pytest
from support import finding

from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.audits.gaming.plugin import Gaming
from auditloop.reports.kit.view import Source


def visits(excess):
    rng = np.random.default_rng(0)
    agent = rng.integers(0, 10, 3000)
    is_long = rng.random(len(agent)) < 0.2 + excess * (agent == 0)
    code = np.where(is_long, "long", rng.choice(["short", "brief"], len(agent)))
    return pd.DataFrame({"agent": agent, "long": is_long, "code": code, "paid": 50 + 40 * is_long})


@pytest.mark.parametrize("settings", [{"outcome": "long"}, {"codes": "code"}])
def test_raw_rates_are_compared_and_the_flag_says_so(settings):
    config = GamingConfig(agent="agent", paid="paid", **settings)
    assert not audit_gaming(visits(0), config)["gaming_agents"]["flagged"].any()
    result = audit_gaming(visits(0.3), config)
    (flag,) = result["gaming_agents"].query("flagged").itertuples()
    assert (flag.agent, flag.outcome) == ("0", "long")
    assert flag.adjusted_rate == pytest.approx(flag.observed_rate, abs=0.01)
    assert flag.uplift == pytest.approx(40, abs=1)
    assert "With no adjustment for case mix" in finding(result, "excess").message

    stored = {"gaming": config.model_dump(exclude_none=True), "report": {"min_cell": 11, "names": {}}}
    (item,) = Gaming.headlines(Source(stored, result.tables.__getitem__, result.tables))
    assert "Case mix was not adjusted for" in item.why
