"""Every finding on groups that can be pooled is, on planted truths over simulated months."""

from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import Rule

from auditloop import AuditResult, Limit, Roles
from auditloop.audits import About, Audit, Check, Findings
from auditloop.audits.fairness import FairnessConfig, audit_fairness
from auditloop.audits.fairness.plugin import Fairness
from auditloop.audits.recourse import RecourseConfig, audit_recourse
from auditloop.audits.recourse.plugin import Recourse
from auditloop.core.definition import RunSettings
from auditloop.core.findings import CROSSED
from auditloop.core.periods import Period
from auditloop.monitor.periods import MonitoredRun, WatchWithLimit
from auditloop.monitor.standing import assess, standing_table
from auditloop.reports.kit.view import Source

ROLES = Roles(protected=["race"], decision="approved", favourable=1)


def monitored(results, settings=None, audit=Fairness, limits=None, models=None):
    """Of one result a month. `settings` is the audit's table. `limits` and `models` are by month."""
    runs = []
    for month, result in enumerate(results):
        given = limits[month] if limits else {}
        config = {audit.name: settings or {}, "report": {"names": {"apr": "APR"}}, "limits": given}
        source = Source(config, result.tables.__getitem__, result.tables)
        watched = []
        for watch in audit.watches(source):
            limit = given.get(f"{audit.name}.{watch.check}")
            limit = Limit(**limit) if limit else watch.limit or audit.checks[watch.check].limit
            watched.append(WatchWithLimit(audit.name, watch, limit))
        findings = result.tables["findings"].to_pylist()
        period = Period(month + 1, None)
        made_with = RunSettings(config, model=(models[month],) if models else None)
        runs.append(MonitoredRun(str(period), period, 0, None, {audit.name}, findings, watched, made_with))
    assessment = assess(runs)
    standing = standing_table(assessment.standings()).to_pandas().set_index("key")
    return SimpleNamespace(
        rows=assessment.monitor.to_pandas(),
        standing=standing,
        breaches=set(standing.index[standing["status"].isin(CROSSED)]),
        findings=pd.concat([result["findings"].assign(period=str(n + 1)) for n, result in enumerate(results)]),
    )


def fairness(months, roles=ROLES, **settings):
    config = FairnessConfig(**settings)
    return monitored([audit_fairness(month, config, roles=roles) for month in months], settings)


def applicants(seed, n=600, groups="ab"):
    rng = np.random.default_rng(seed)
    race = rng.choice(list(groups), n)
    return rng, pd.DataFrame({"race": race, "income": rng.normal(size=n), "approved": rng.integers(0, 2, n)})


def priced(seed, markup, groups="ab", income_gap=0.0, noise=0.5):
    """Group a pays `markup` more at the same income."""
    rng, frame = applicants(seed, groups=groups)
    is_a = frame["race"] == "a"
    frame["income"] += income_gap * is_a
    return frame.assign(apr=7 - 0.4 * frame["income"] + markup * is_a + rng.normal(0, noise, len(frame)))


def assert_covers(row, truth):
    assert row["low"] < truth < row["high"]


@pytest.mark.parametrize("controls", [[], ["income"]], ids=["raw", "adjusted"])
def test_a_markup_is_added_up_in_its_own_unit(controls):
    year = fairness([priced(month, 0.15, "abc") for month in range(12)], amounts={"apr": "low"}, controls=controls)
    key = "fairness.amount_gap|race|a|apr"
    assert {breach for breach in year.breaches if "amount" in breach} == {key}
    standing = year.standing.loc[key]
    assert (standing["unit"], standing["first_period"], standing["last_period"]) == ("amount", "1", "12")
    assert standing["value"] == pytest.approx(0.15, abs=0.04)
    assert standing["limit"] == pytest.approx(0.1 * np.hypot(0.4, 0.5), rel=0.03)
    assert_covers(standing, 0.15)


def test_a_reference_that_is_picked_by_chance_adds_up_to_no_gap():
    """Each month's worse group is worse by 0.13 standard deviations on average, which is past the limit."""
    months = [priced(month, 0).head(140) for month in range(24)]
    year = fairness(months, amounts={"apr": "low"})
    assert year.findings.query("check == 'amount_gap'")["value"].mean() > 0.1
    assert not year.rows["status"].isin(CROSSED).any()
    assert_covers(year.standing.loc["fairness.amount_gap|race|a|apr"], 0)


@pytest.mark.parametrize(("groups", "detail"), [("ab", "apr"), ("abc", "apr against b")])
def test_the_group_that_pays_least_is_watched_for_paying_more_at_the_same_income(groups, detail):
    months = [priced(month, 0.2, groups, income_gap=1) for month in range(6)]
    year = fairness(months, amounts={"apr": "low"}, controls=["income"])
    key = f"fairness.amount_gap|race|a|{detail}"
    assert key in year.breaches and key in set(year.findings["key"])
    assert_covers(year.rows.query("key == @key").iloc[-1], 0.2)


def test_a_smaller_credit_line_is_a_shortfall():
    months = [priced(month, -0.2).eval("line = 1000 * apr") for month in range(6)]
    year = fairness(months, amounts={"line": "high"})
    assert year.breaches == {"fairness.amount_gap|race|a|line"}
    assert_covers(year.standing.loc["fairness.amount_gap|race|a|line"], 200)


def test_a_looser_limit_in_standard_deviations_does_not_close_a_breach_in_apr():
    settings = {"amounts": {"apr": "low"}}
    limits = [{}] * 4 + [{"fairness.amount_gap": {"max": 1}}] * 2
    results = []
    for month, given in enumerate(limits):
        frame = priced(month, 0.3).eval("apr = apr / 100")
        own = {check: Limit(**limit) for check, limit in given.items()}
        results.append(audit_fairness(frame, FairnessConfig(**settings), roles=ROLES, limits=own))
    standing = monitored(results, settings, limits=limits).standing.loc["fairness.amount_gap|race|a|apr"]
    assert (standing["status"], standing["held_by"]) == ("warn", "limits")


@pytest.mark.parametrize("odds_ratio", [0.55, 1])
def test_odds_ratios_are_pooled_on_the_log_scale(odds_ratio):
    months = []
    for month in range(8):
        rng, frame = applicants(month, n=500)
        is_a = frame["race"] == "a"
        frame["income"] -= 0.3 * is_a
        chance = expit(frame["income"] + np.log(odds_ratio) * is_a)
        months.append(frame.assign(approved=rng.binomial(1, chance)))
    year = fairness(months, controls=["income"])
    key = "fairness.adjusted_odds_ratio|race|a"
    rows = year.rows[year.rows["key"] == key]
    assert_covers(rows.iloc[-1], odds_ratio)
    assert rows["value"].iloc[-1] == pytest.approx(np.exp(np.log(rows["period_value"]).mean()), rel=0.01)
    assert (rows["status"].iloc[-1] == "warn") == (odds_ratio < 1)
    own = year.findings.query("key == @key").merge(rows, on="period")
    assert own["period_value"].tolist() == pytest.approx(own["value_x"].tolist())


def test_the_bias_of_a_straight_line_does_not_add_up_to_a_gap():
    """Group a has more extreme incomes, and both extremes pay more. Nobody pays for their group."""
    months = []
    for month in range(12):
        rng, frame = applicants(month, n=1200)
        frame["income"] *= np.where(frame["race"] == "a", 1.25, 1)
        months.append(frame.assign(apr=0.6 * frame["income"].abs() + rng.normal(0, 0.4, len(frame))))
    settings = {"amounts": {"apr": "low"}, "controls": ["income"]}
    assert not fairness(months, **settings).rows["status"].isin(CROSSED).any()


@pytest.mark.parametrize(
    ("gap", "reference", "group"), [(0.11, {}, "a"), (-0.11, {"race": "b"}, "a"), (-0.11, {}, "b"), (0, {}, "a")]
)
def test_miscalibration_in_either_direction_is_added_up(gap, reference, group):
    months = []
    for month in range(10):
        rng, frame = applicants(month)
        is_a = frame["race"] == "a"
        score = rng.uniform(0.2, 0.8, len(frame))
        approved = rng.binomial(1, np.where(is_a, 0.85, 0.99))
        months.append(frame.assign(score=score, approved=approved, repaid=rng.binomial(1, score + gap * is_a)))
    roles = ROLES.model_copy(update={"label": "repaid"}).model_dump(exclude_unset=True)
    year = fairness(months, Roles(**roles, score={"column": "score", "favourable": "high"}), reference=reference)
    last = year.rows.query(f"key == 'fairness.calibration|race|{group}'").iloc[-1]
    assert_covers(last, abs(gap))
    assert (last["unit"], last["status"] == "warn") == ("points", gap != 0)


@pytest.mark.parametrize(("denied", "checks"), [((0.17, 0.1), {"refusal_ratio"}), ((0.1, 0.1), set())])
def test_rare_denials_are_added_up(denied, checks):
    months = []
    for month in range(12):
        rng, frame = applicants(month)
        months.append(frame.assign(approved=rng.binomial(1, 1 - np.where(frame["race"] == "a", *denied))))
    year = fairness(months)
    assert year.breaches == {f"fairness.{check}|race|a" for check in checks}
    assert_covers(year.rows.query("key == 'fairness.refusal_ratio|race|a'").iloc[-1], denied[0] / denied[1])


def test_common_denials_are_not_watched_since_no_run_judges_them():
    year = fairness([applicants(month)[1] for month in range(3)])
    assert set(year.rows["check"]) == {"impact_ratio"}


@pytest.mark.parametrize("ratio", [0.6, 1])
def test_rates_by_proxy_are_added_up(ratio):
    roles = Roles(protected=["race"], decision="approved", favourable=1, proxies={"origin": {"x": "p_x", "y": "p_y"}})
    key = "fairness.impact_ratio|origin|x|proxied"
    months = []
    for month in range(48):
        rng, frame = applicants(month)
        p_x = rng.beta(0.5, 0.5, len(frame))
        is_x = rng.random(len(frame)) < p_x
        months.append(frame.assign(p_x=p_x, p_y=1 - p_x, approved=rng.binomial(1, np.where(is_x, 0.5 * ratio, 0.5))))
    years = [fairness(months[first : first + 12], roles) for first in range(0, 48, 12)]
    assert all(year.breaches == ({key} if ratio < 1 else set()) for year in years)
    ends = pd.DataFrame([year.rows[year.rows["key"] == key].iloc[-1] for year in years])
    assert ((ends["low"] < ratio) & (ratio < ends["high"])).sum() >= 3
    assert ends["value"].mean() == pytest.approx(ratio, abs=0.04)


def approvals(n=1000, **rates):
    frames = []
    for group, rate in rates.items():
        frames.append(pd.DataFrame({"race": group, "approved": (np.arange(n) < rate * n).astype(int)}))
    return pd.concat(frames, ignore_index=True)


def test_a_group_in_breach_clears_as_the_best_group_of_a_new_model():
    months = [approvals(a=0.3, b=0.5, c=0.48)] * 2 + [approvals(a=0.55, b=0.5, c=0.52)] * 2
    results = [audit_fairness(month, roles=ROLES) for month in months]
    year = monitored(results, models=[1, 1, 2, 2])
    standing = year.standing.loc["fairness.impact_ratio|race|a"]
    assert (standing["status"], standing["ending"], standing["first_period"]) == ("ok", "within_limit", "3")
    assert standing["value"] == pytest.approx(1.1)


def test_a_group_in_breach_clears_as_the_reference_once_the_old_reference_has_gone():
    months = [approvals(a=0.3, b=0.5, c=0.29)] * 2 + [approvals(a=0.5, c=0.49)] * 4
    year = fairness(months)
    statuses = year.rows.query("key == 'fairness.impact_ratio|race|a'")["standing"].tolist()
    assert statuses == ["warn"] * 4 + ["ok"] * 2
    assert not year.breaches


def test_a_plug_ins_findings_are_pooled_by_their_intervals():
    class Waiting(Audit):
        name = "waiting"
        title = "Time to an answer"
        checks: ClassVar = {"days": Check("Longest mean wait", Limit(max=30))}

    results = []
    for _ in range(12):
        findings = Findings("waiting", {"days": Limit(max=30)}, {})
        for group, mean in {"a": 33, "b": 27}.items():
            findings.judge("days", About.one_group("race", group), "A wait.", mean, mean - 4, mean + 4)
        results.append(AuditResult.of(findings, {}))
    year = monitored(results, audit=Waiting)
    assert set(year.findings["status"]) == {"undetermined"}
    assert year.standing["status"].to_dict() == {"waiting.days|race|a": "warn", "waiting.days|race|b": "ok"}
    assert year.standing["value"].tolist() == pytest.approx([33, 27])


@pytest.mark.parametrize("ratio", [0.6, 1])
def test_recourse_rates_are_added_up(ratio):
    """Nobody may change their debt, so only those with little of it have any recourse."""
    model = Rule(lambda rows: (rows["income"] >= 3) & (rows["debt"] < 1), ["income", "debt"])
    results = []
    for month in range(8):
        rng, frame = applicants(month, n=400)
        has_little_debt = rng.random(len(frame)) < np.where(frame["race"] == "a", 0.5 * ratio, 0.5)
        frame = frame.assign(income=rng.integers(0, 4, len(frame)), debt=np.where(has_little_debt, 0, 2))
        config = RecourseConfig(fixed=["debt"])
        results.append(audit_recourse(frame, config, roles=Roles(protected=["race"], favourable=1), model=model))
    year = monitored(results, audit=Recourse)
    pooled = year.rows.query("check == 'reach'")
    assert (pooled["status"] == "warn").any() == (ratio < 1)
    # A quarter of those with little debt are accepted, and so are not among the refused.
    refused_share = 0.75 * np.array([0.5 * ratio, 0.5])
    reach = refused_share / (refused_share + 1 - refused_share / 0.75)
    last = pooled.iloc[-1]
    assert last["low"] < reach[0] / reach[1] <= last["high"]  # a lowest ratio is at most 1
