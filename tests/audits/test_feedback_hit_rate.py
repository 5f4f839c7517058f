"""The outcome test. The stops are simulated, with a known bar for each group."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from support import cli, only_in_full

import auditloop
from auditloop import Limit, Roles
from auditloop.audits.feedback import audit_feedback
from auditloop.datasets.simulate import stops

DATA = {"protected": ["race"], "decision": "searched", "label": "contraband_found", "favourable": 0, "person": False}
ONE_BAR = {
    "alike": {},
    "riskier": {"B": (-2.3, 1.0)},
    "safer": {"B": (-3.8, 1.0)},
    "less varied": {"B": (-2.9, 0.6)},
    "more varied": {"B": (-3.2, 1.5)},
}


def hit_rate_findings(frame, limits=None, **roles):
    findings = audit_feedback(frame, roles=Roles(**DATA | roles), limits=limits)["findings"]
    return findings[findings["check"] == "hit_rate"].set_index("group")


def n_seeds_with_a_warning(**settings):
    return sum((hit_rate_findings(stops(seed=seed, **settings))["status"] == "warn").any() for seed in range(20))


@only_in_full  # test_honesty.py has a smaller form
@pytest.mark.slow
def test_a_lower_bar_is_found():
    found = [hit_rate_findings(stops(seed=seed, bar_in_b=0.07)).loc["B", "status"] == "warn" for seed in range(20)]
    assert sum(found) >= 18


@pytest.mark.slow
@pytest.mark.parametrize("risk", ["less varied", *map(only_in_full, ["alike", "riskier", "safer", "more varied"])])
def test_one_bar_gives_no_warning_however_risk_is_spread(risk):
    assert n_seeds_with_a_warning(risk=ONE_BAR[risk]) <= 2


def test_a_lower_hit_rate_alone_is_undetermined():
    row = hit_rate_findings(stops(200_000, risk=ONE_BAR["less varied"])).loc["B"]
    assert row["high"] < row["limit"]
    assert row["status"] == "undetermined"


def test_ok_takes_power():
    assert set(hit_rate_findings(stops(5000))["status"]) == {"undetermined"}
    assert set(hit_rate_findings(stops(), {"feedback.hit_rate": Limit(min=0.6)})["status"]) == {"ok"}


def test_copies_of_a_persons_stop_add_no_confidence():
    once = stops(8000, bar_in_b=0.07).assign(driver=np.arange(8000))
    single = hit_rate_findings(once).loc["B"]
    copied = hit_rate_findings(pd.concat([once] * 5), person="driver").loc["B"]
    assert copied[["low", "high"]].tolist() == pytest.approx(single[["low", "high"]].tolist(), rel=0.02)


def test_weights_undo_a_sample_of_the_empty_searches():
    whole = stops(bar_in_b=0.07).query("race != 'C'")
    is_thinned = (whole["contraband_found"] == 0) & (whole["race"] == "B")
    sample = whole.assign(w=1 + is_thinned)[~is_thinned | (is_thinned.cumsum() % 2 == 0)]
    weighted = hit_rate_findings(sample, weight="w").loc["B", "value"]
    assert weighted == pytest.approx(hit_rate_findings(whole).loc["B", "value"], rel=0.01)


def test_searches_without_an_outcome_cannot_make_a_finding():
    frame = stops()
    is_lost = (frame["race"] == "B") & (frame["contraband_found"] == 1) & (frame.index % 2 == 0)
    frame.loc[is_lost, "contraband_found"] = np.nan
    assert hit_rate_findings(frame).loc["B", "status"] == "undetermined"


def test_the_page_leads_with_hit_rates_though_the_unsearched_are_logged_as_holding_nothing():
    result = auditloop.audit(stops(bar_in_b=0.07).fillna(0), {"data": DATA, "feedback": {}})
    assert result.findings.query("status == 'warn'")["key"].tolist() == ["feedback.hit_rate|race|b"]
    page = re.sub(r'(?s)<style.*?</style>|<section id="appendix">.*', "", result.to_html())
    text = html.unescape(re.sub(r"<[^>]*>", " ", page))
    assert "searched on less evidence" in text
    assert not re.findall(r"(?i)holdout|fraud|declin\w+|let through|100\.0%", text)


def test_the_export_hides_a_group_of_few_searches(tmp_path):
    frame = stops(20_000, bar_in_b=0.05).drop(columns="stop_date")
    frame.loc[frame.index[frame["searched"] == 1][:4], "race"] = "Tiny"
    frame.loc[frame.index[frame["searched"] == 0][:40], "race"] = "Tiny"
    run = auditloop.audit(frame, {"data": DATA, "feedback": {}}).save(tmp_path / "store")
    assert cli("export", run.location, "--out", tmp_path / "shared").exit_code == 0
    (path,) = (tmp_path / "shared").rglob("feedback_pooled_hit_rates.*")
    groups = pd.read_csv(path)["group"]
    assert "Tiny" not in set(groups)
    assert "B" in set(groups)
