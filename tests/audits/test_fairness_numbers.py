"""Numbers that are codes, ties at the median, and intervals against a reference that the data picked."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.stats.proportion import confint_proportions_2indep
from support import FULL, finding

import auditloop
from auditloop import Limit, Roles
from auditloop.audits.fairness import FairnessConfig, audit_fairness
from auditloop.data.quality import special_values

pytestmark = pytest.mark.quick

DECIDED = Roles(protected=["sex"], decision="approved", favourable=1)


def scored(**cutoff):
    return Roles(protected=["sex"], score={"column": "score", "favourable": "high", **cutoff})


def credit_scores(n=2000):
    rng = np.random.default_rng(0)
    sex = rng.choice(["F", "M"], n)
    score = rng.normal(np.where(sex == "F", 670, 700), 45).round().clip(300, 850)
    return pd.DataFrame({"sex": sex, "score": score, "has_none": rng.random(n) < np.where(sex == "F", 0.35, 0.03)})


@pytest.mark.parametrize("code", [9999, 999, 9002, 1111, 0, 4, -1, -999])
@pytest.mark.parametrize("cutoff", [{"cutoff": 700}, {}])
def test_a_code_for_no_score_is_undecided(code, cutoff):
    frame = credit_scores()
    result = audit_fairness(frame.assign(score=frame["score"].mask(frame["has_none"], code)), roles=scored(**cutoff))
    real = frame[~frame["has_none"]]
    passes = real["score"] >= 700 if cutoff else real["score"] > real["score"].median()
    groups = result["fairness_groups"].set_index("group")
    assert groups["rate"].to_dict() == pytest.approx(passes.groupby(real["sex"]).mean().to_dict())
    assert groups["n_undecided"].to_dict() == frame.groupby("sex")["has_none"].sum().to_dict()
    assert finding(result, "special_codes").value == frame["has_none"].sum()
    assert result["fairness_cutoffs"]["cutoff"].between(300, 850).all()


@pytest.mark.parametrize(
    "scale", [range(1000), range(101), range(1, 11), range(-5, 6), [0, *range(40, 101)], np.linspace(0, 1, 50)]
)
def test_the_ends_of_a_real_scale_are_no_codes(scale):
    assert not len(special_values.score_codes(np.array(scale, dtype=float)))


def test_a_price_of_999_and_an_amount_of_0_are_amounts():
    assert not len(special_values.amount_codes(np.array([0, *range(199, 800, 20), 999], dtype=float)))


def test_a_code_in_an_amount_makes_no_gap():
    frame = credit_scores()
    rate = np.random.default_rng(1).normal(6, 1, len(frame))
    frame["rate"] = np.where(frame["has_none"], 1111, rate)
    config = FairnessConfig(amounts={"rate": "low"}, reference={"sex": "M"})
    result = audit_fairness(frame, config, roles=Roles(protected=["sex"]))
    means = frame[~frame["has_none"]].groupby("sex")["rate"].mean()
    assert result["fairness_adjusted"]["estimate"].tolist() == pytest.approx([means["F"] - means["M"]])
    assert finding(result, "special_codes").value == frame["has_none"].sum()


def adjusted_odds_ratio(frame, control):
    config = FairnessConfig(controls=[control], reference={"sex": "M"})
    result = audit_fairness(frame, config, roles=DECIDED)
    assert finding(result, "adjusted_odds_ratio").status != "warn"
    return result["fairness_adjusted"].query("measure == 'odds_ratio'")["estimate"].item()


@pytest.mark.parametrize("codes", [[1, 2, 4, 31, 32], [1.0, 2.0, 3.0], list(range(1, 52))])
def test_integer_codes_get_an_indicator_each(codes):
    rng = np.random.default_rng(0)
    place = rng.integers(len(codes), size=4000)
    is_easy = place % 2 == 1
    frame = pd.DataFrame({"purpose": np.array(codes)[place]})
    frame["sex"] = np.where(rng.random(4000) < np.where(is_easy, 0.25, 0.7), "F", "M")
    frame["approved"] = (rng.random(4000) < np.where(is_easy, 0.8, 0.35)).astype(int)
    peer = smf.logit("approved ~ sex + C(purpose)", frame).fit(disp=0)
    assert adjusted_odds_ratio(frame, "purpose") == pytest.approx(np.exp(-peer.params["sex[T.M]"]), rel=1e-5)


@pytest.mark.parametrize("code", [9999, 0])
def test_a_special_code_in_a_control_gets_an_indicator(code):
    frame = credit_scores(4000)
    log_odds = np.where(frame["has_none"], -1, (frame["score"] - 680) / 30)
    frame["approved"] = (np.random.default_rng(2).random(4000) < expit(log_odds)).astype(int)
    frame["score"] = frame["score"].mask(frame["has_none"], code)
    peer = smf.logit("approved ~ sex + has_none + I(score * ~has_none)", frame).fit(disp=0)
    assert adjusted_odds_ratio(frame, "score") == pytest.approx(np.exp(-peer.params["sex[T.M]"]), rel=1e-5)


def test_groups_that_barely_overlap_get_no_adjusted_figure():
    rng = np.random.default_rng(0)
    sex = rng.choice(["F", "M"], 3000)
    frame = pd.DataFrame({"sex": sex, "income": rng.normal(4 * (sex == "M")), "approved": rng.integers(2, size=3000)})
    result = audit_fairness(frame, FairnessConfig(controls=["income"]), roles=DECIDED)
    row = finding(result, "adjusted_odds_ratio")
    assert (row.status, row.kind) == ("undetermined", "fairness.no_adjusted_gap")
    assert pd.isna(row.value)
    assert result["fairness_adjusted"]["estimate"].isna().all()


def rated(women, men):
    """How many of each have the scores 1, 2 and 3."""
    sex = np.repeat(["F", "M"], [sum(women), sum(men)])
    frame = pd.DataFrame({"sex": sex, "score": np.repeat([1, 2, 3] * 2, [*women, *men])})
    config = {"data": {"protected": ["sex"], "score": {"column": "score", "favourable": "high"}}, "fairness": {}}
    return auditloop.audit(frame, config)


@pytest.mark.parametrize("women", [(200, 700, 100), (600, 100, 300)])
def test_a_verdict_that_turns_on_the_ties_at_the_median_is_withheld(women):
    result = rated(women, men=(200, 500, 300))
    ratios = result.findings.query("check == 'impact_ratio' and group == 'F'")
    assert set(ratios["status"]) == {"undetermined"}
    assert set(ratios["kind"]) == {"fairness.disputed_by_ties"}
    assert ratios["value"].isna().all()
    assert result.table("fairness_groups").query("group == 'F'")["impact_ratio"].isna().all()
    assert result.to_html()


def test_a_verdict_that_holds_on_either_side_of_the_ties_stands():
    (row,) = rated(women=(600, 300, 100), men=(100, 500, 400)).findings.query("check == 'impact_ratio'").itertuples()
    assert (row.status, row.value) == ("warn", pytest.approx(0.25))


def decided(**groups):
    """Each keyword is a group's (refused, all)."""
    rows = [(name, int(place >= refused)) for name, (refused, n) in groups.items() for place in range(n)]
    return pd.DataFrame(rows, columns=["sex", "approved"])


def test_an_interval_is_not_clipped_at_the_reference_that_the_data_picked():
    result = audit_fairness(decided(F=(30, 96), M=(8, 37)), roles=DECIDED)
    for check, counts in (("refusal_ratio", (30, 96, 8, 37)), ("impact_ratio", (66, 96, 29, 37))):
        row = finding(result, check)
        peer = confint_proportions_2indep(*counts, compare="ratio", method="score")
        assert (row.low, row.high) == pytest.approx(peer, rel=0.03)


def test_a_gap_in_error_rates_may_run_either_way():
    good = decided(F=(30, 96), M=(8, 37)).assign(repaid=1)
    frame = pd.concat([good, decided(F=(40, 60), M=(40, 60)).assign(repaid=0)])
    row = finding(audit_fairness(frame, roles=DECIDED.model_copy(update={"label": "repaid"})), "wrongly_refused")
    assert (row.low, row.high) == pytest.approx(confint_proportions_2indep(30, 96, 8, 37, method="newcomb"))


def test_four_groups_at_the_limit_are_seldom_warned_of():
    n_seeds = 600 if FULL else 40
    limits = {"fairness.refusal_ratio": Limit(max=1.25)}
    alarms = 0
    for seed in range(n_seeds):
        refused = np.random.default_rng(seed).binomial(200, [0.2, 0.2, 0.25, 0.25])
        frame = decided(**{name: (count, 200) for name, count in zip("abcd", refused, strict=True)})
        findings = audit_fairness(frame, roles=DECIDED, limits=limits)["findings"]
        ratios = findings.query("check == 'refusal_ratio'")
        assert np.isfinite(ratios[["low", "high"]]).sum().tolist() == [3, 3]
        alarms += (ratios["status"] == "warn").any()
    assert alarms <= 0.05 * n_seeds


def test_proxies_that_imply_an_impossible_rate_give_no_ratio():
    rng = np.random.default_rng(0)
    p_a = rng.uniform(0.3, 0.7, 5000)
    frame = pd.DataFrame({"p_a": p_a, "p_b": 1 - p_a, "approved": rng.random(5000) < 2 * p_a - 0.5})
    roles = Roles(decision="approved", favourable=1, proxies={"race": {"a": "p_a", "b": "p_b"}})
    row = finding(audit_fairness(frame, roles=roles), "impact_ratio")
    assert (row.status, json.loads(row.params)["reason"]) == ("undetermined", "impossible_rate")
    assert pd.isna(row.value)
