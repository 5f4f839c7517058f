"""Upcoding by levels, against planted shifts, closed forms and brute force."""

import itertools

import gaming_levels as worlds
import numpy as np
import pandas as pd
import pytest
from scipy.stats import t as student
from support import FULL, cli, only_in_full

import auditloop
from auditloop import InputError, Limit, Roles
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.audits.gaming.inputs.code_lists import positions_in
from auditloop.audits.gaming.methods.levels.funnel import Funnel, Shifts
from auditloop.datasets.simulate import levels, visits
from auditloop.stats.multiplicity import holm
from auditloop.tasks.attention import news_of

GAMER = "D007"


def audit(rows, roles=worlds.ROLES, tables=None, limits=None, **keys):
    keys = {"levels": levels.VISIT_LEVELS, "covariates": worlds.COVARIATES, "paid": "paid"} | keys
    config = GamingConfig(agent="provider", codes=keys.pop("codes", "code"), **keys)
    return audit_gaming(rows, config, roles=roles, limits=limits, **(tables or {}))


def by_agent(result):
    return result["gaming_levels"].set_index("agent")


def flagged(result):
    return result["gaming_levels"].query("flagged")["agent"].tolist()


@pytest.fixture(scope="module")
def rows():
    return visits(24, raised={7: 0.3, 11: -0.3})


@pytest.fixture(scope="module")
def result(rows):
    return audit(rows)


@pytest.mark.quick
def test_a_doctor_who_raises_visits_is_named_and_priced_once_and_a_low_biller_is_not(rows, result):
    truth = rows["overpaid"][rows["provider"] == GAMER].sum()
    agents = by_agent(result)
    assert flagged(result) == [GAMER] and agents.loc["D011", "ci_high"] < 0
    assert truth / 3 < agents.loc[GAMER, "payment_low"] < truth < agents.loc[GAMER, "payment_high"] < truth * 1.5
    assert agents.loc[[GAMER, "D011"], "rank"].tolist() == [1, 24]
    assert result["gaming_suspects"][["agent", "n_flags"]].values.tolist() == [[GAMER, 1]]
    assert result["findings"][["group", "status"]].values.tolist() == [[GAMER, "warn"]]
    assert result["gaming_level_families"]["excess_payment"].sum() == pytest.approx(agents.loc[GAMER, "excess_payment"])


def test_the_funnel_has_the_limit_that_decides(result):
    agents = result["gaming_levels"]
    assert (agents["funnel_excess"] >= agents["funnel_limit"]).equals(agents["flagged"])


def test_with_identical_peers_the_money_is_the_steps_worth_exactly():
    honest = ["a"] * 500 + ["b"] * 400 + ["c"] * 100
    raised = ["a"] * 300 + ["b"] * 500 + ["c"] * 200  # 200 went up from a, and 100 from b
    rows = pd.DataFrame({"code": honest * 9 + raised, "provider": np.repeat(list("ABCDEFGHIX"), 1000)})
    prices = pd.DataFrame({"Code": ["A", "b ", "c"], "Price": [10, 30, 100]})
    keys = {"levels": [["a", "b", "c"]], "covariates": [], "paid": None}
    priced = by_agent(audit(rows, Roles(), {"prices": prices}, prices="fees.csv", **keys)).loc["X"]
    assert priced["excess_payment"] == pytest.approx(200 * 20 + 100 * 70, rel=0.01)
    assert priced["excess"] == pytest.approx(11_000 / 27_000, rel=0.01)
    assert priced["excess_cases"] == pytest.approx(300, rel=0.01)
    assert by_agent(audit(rows, Roles(), payment=50, **keys)).loc["X", "excess_payment"] == pytest.approx(15_000, 0.01)
    unpriced = by_agent(audit(rows, Roles(), **keys)).loc["X"]
    assert unpriced["flagged"] and np.isnan(unpriced["excess_payment"])


def test_an_agent_that_is_paid_more_for_everything_is_not_flagged_and_a_gamers_own_prices_count(rows, result):
    factor = rows["provider"].map({"D003": 2.0, GAMER: 1.5}).fillna(1)
    dearer = audit(rows.assign(paid=rows["paid"] * factor))
    assert flagged(dearer) == [GAMER]
    money = [by_agent(audited).loc[GAMER, "excess_payment"] for audited in (dearer, result)]
    assert money[0] == pytest.approx(1.5 * money[1], rel=0.02)


def test_case_mix_and_a_specialty_excuse_high_levels():
    rows = visits(24, seed=1)
    is_healthy = (rows["age"] < 76) | (rows["chronic_conditions"] < 3)
    rows = pd.concat([rows[is_healthy], rows[~is_healthy & (rows["patient"].str[-1] > "1")]])
    sickest = visits(24, seed=2).query("age >= 76 and chronic_conditions >= 3").head(700)
    rows = pd.concat([rows, sickest.assign(provider="geriatrician", claim="G" + sickest["claim"])])
    assert flagged(audit(rows, covariates=[])) == ["geriatrician"]
    assert flagged(audit(rows)) == []

    specialists = visits(30, raised=dict.fromkeys(range(5), 0.6), seed=3)
    specialists["specialty"] = np.where(specialists["provider"] < "D005", "oncology", "family")
    assert flagged(audit(specialists, peers="specialty")) == []
    crowd = audit(specialists)
    assert len(flagged(crowd)) == 5 and by_agent(crowd).query("flagged")["excess_payment"].isna().all()
    assert set(crowd["findings"]["status"]) == {"undetermined"}


def test_a_late_start_is_dated_and_its_money_counts_from_then():
    rows = visits(24, 2000, raised={7: 0.4}, since=10, spread=0.1)
    gamer = by_agent(audit(rows)).loc[GAMER]
    assert gamer["flagged"] and gamer["onset"] == "2023-10"
    assert gamer["excess_payment"] == pytest.approx(rows["overpaid"].sum(), rel=0.25)


def test_a_rise_of_all_agents_is_nobodys_onset():
    rows = visits(24, raised=dict.fromkeys(range(24), 0.3), since=7)
    rows = rows[(rows["provider"] != GAMER) | (rows["date"] >= "2023-07-01")]
    assert flagged(audit(rows)) == []


def test_later_outcomes_tell_sicker_patients_from_raised_levels(rows):
    sicker = visits(24, 4000, seed=5).query("due in ['99214', '99215', '99204', '99205']").head(1500)
    honest = pd.concat([sicker.head(900), visits(24, seed=6).head(900)])
    honest = honest.assign(provider="honest", claim=range(1800), patient=range(1800))
    both = pd.concat([rows, honest.astype({"claim": str, "patient": str})])
    true_level = both["due"].map({code: n for family in levels.VISIT_LEVELS for n, code in enumerate(family[::-1])})
    both["later"] = np.random.default_rng(0).normal(-true_level)
    agents = by_agent(audit(both, downstream=["later"]))
    assert agents.loc["honest", "explained"] and np.isnan(agents.loc["honest", "excess_payment"])
    assert not agents.loc[GAMER, "withheld"] and agents.loc[GAMER, "false_share"] > 0.6


def test_finding_nobody_is_ok_only_with_the_power_to_find_somebody():
    def status(rows, **options):
        return audit(rows, **options)["findings"].query("check == 'excess'")["status"].item()

    assert status(visits(24, 1000)) == "ok"
    assert status(visits(24, 50)) == "undetermined"
    assert status(visits(24, 1000), limits={"gaming.excess": Limit(max=0.005)}) == "undetermined"
    assert status(visits(4, 1000)) == "undetermined"


def test_a_few_patients_with_many_visits_are_not_many_cases():
    rows = visits(40, 60, seed=4)
    repeated = rows.loc[rows.index.repeat(15)].assign(claim=lambda frame: np.arange(len(frame)))
    once = by_agent(audit(rows, min_rows=10))["standard_error"]
    assert (by_agent(audit(repeated, min_rows=10))["standard_error"] / once).median() > 0.8


def test_other_codes_are_still_audited_alone(rows):
    rng = np.random.default_rng(0)
    tests = rows.sample(frac=0.3, random_state=0).assign(code="lab", paid=20.0)
    tests = tests[(tests["provider"] == "D002") | (rng.random(len(tests)) < 0.2)]
    result = audit(pd.concat([rows, tests.assign(claim="T" + tests["claim"])]))
    assert set(result["gaming_agents"]["outcome"]) == {"lab"} and result["gaming_rare_codes"].empty
    assert set(result["gaming_suspects"].query("agent == @GAMER")["outcome"]) == {"levels"}


def test_a_complication_that_lifts_the_tier_is_counted_once():
    rows = levels.stays(20, 1000, raised={7: 0.3})
    has_complication = rows["code"].isin(["291", "193", "871", "469"])
    rows = rows.assign(dx_1=np.where(has_complication, "J9601", None), dx_2=rows["code"])
    rows = rows[~rows["due"].isin(["293", "195"])]  # so that each raised stay gets the complication
    result = audit(rows.drop(columns="code"), codes=["dx_1", "dx_2"], levels=levels.STAY_LEVELS)
    suspect = result["gaming_suspects"].set_index("agent").loc["H007"]
    own = rows.query("provider == 'H007'")
    standard = levels.price_list().set_index("code")["price"]
    truth = standard[own["code"]].sum() - standard[own["due"]].sum()
    assert suspect["n_flags"] >= 2 and suspect["excess_payment"] == pytest.approx(truth, rel=0.25)


@pytest.mark.parametrize(
    ("families", "said"),
    [
        ([["99215", "99214", "99213"]], "'99214' pays less than '99215'"),
        ([["99213", "99214"], ["99214", "99215"]], "'99214' more than one level"),
    ],
)
def test_a_wrong_list_of_levels_is_refused(rows, families, said):
    with pytest.raises(InputError, match=said):
        audit(rows, levels=families)


def test_a_price_list_must_have_every_level_in_order(rows):
    prices = levels.price_list()
    with pytest.raises(InputError, match="no price for '99213'"):
        audit(rows, tables={"prices": prices.query("code != '99213'")}, prices="fees.csv")
    with pytest.raises(InputError, match=r"by gaming\.prices, '99213' pays less"):
        audit(rows, tables={"prices": prices.replace({"price": {92: 5}})}, prices="fees.csv")


def test_a_list_may_spell_codes_otherwise_unless_that_is_ambiguous():
    codes = ["64", "291 - HEART FAILURE", "e119", "0389", "389", "7"]
    listed = ["064", "291", "E11.9", "389"]
    assert positions_in(listed, codes).tolist() == [-1, 1, 2, -1, 3, -1]  # 0389 has kept its zero, so 64 had none
    assert positions_in(listed, codes[:3]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("column", ["code_due", "overpaid"])
def test_a_verdict_may_be_the_code_that_was_due(rows, result, column):
    sample = result["gaming_review"]
    truth = rows.set_index("claim").loc[sample["source"]]
    assert set(sample["agent"]) == {GAMER} and not sample["code"].isin(["99211", "99202"]).any()
    by_code = audit(rows, tables={"verdicts": sample.assign(**{column: truth["due"].astype(int).to_numpy()})})
    by_amount = audit(rows, tables={"verdicts": sample.assign(overpaid=truth["overpaid"].to_numpy())})
    pd.testing.assert_frame_equal(by_code["gaming_overpayment"], by_amount["gaming_overpayment"])
    (review,) = by_code["gaming_overpayment"].itertuples()
    assert review.found == pytest.approx(truth["overpaid"].sum())
    assert 0.5 < review.lower_bound / rows["overpaid"][rows["provider"] == GAMER].sum() < 1


def test_a_code_due_that_has_no_price_is_refused_and_the_billed_one_clears_the_flag(rows, result):
    sample = result["gaming_review"]
    with pytest.raises(InputError, match="`code_due` has no price"):
        audit(rows, tables={"verdicts": sample.assign(code_due="G0463")})
    cleared = audit(rows, tables={"verdicts": sample.assign(code_due=sample["code"])})
    assert by_agent(cleared).loc[GAMER, "clean_review"] and "warn" not in set(cleared["findings"]["status"])


def test_with_no_prices_a_code_due_counts_cases(rows):
    sample = audit(rows, paid=None)["gaming_review"]
    due = rows.set_index("claim").loc[sample["source"], "due"].to_numpy()
    (review,) = audit(rows, tables={"verdicts": sample.assign(code_due=due)}, paid=None)[
        "gaming_overpayment"
    ].itertuples()
    assert review.n_overpaid == (due != sample["code"]).sum() and review.confirmed and np.isnan(review.estimate)


def test_the_funnels_p_value_is_students_where_the_spread_is_all():
    """With a flat prior on tau and a mean that was estimated, a new agent is t with k - 2 degrees of freedom."""
    y = np.random.default_rng(0).normal(size=12)
    y -= y.mean()

    def shifts(values):
        zeros = np.zeros(len(values))
        return Shifts(values, zeros + 1e-8, zeros, zeros, zeros)

    scale = np.sqrt((y @ y) / 10 * (1 + 1 / 12))
    for new in (5.0, 9.0):
        with_new = shifts(np.append(y, new))
        assert Funnel.fit(with_new).p_value(with_new)[-1] == pytest.approx(student.sf(new / scale, 10), rel=0.02)


def test_holm_equals_statsmodels():
    from statsmodels.stats.multitest import multipletests

    p = np.random.default_rng(0).random(20) ** 4
    assert holm(np.append(p, np.nan))[:-1] == pytest.approx(multipletests(p, method="holm")[1])


# Tables of counts.


def counts_of(rows):
    return rows.groupby(["provider", "code"], as_index=False).agg(n=("paid", "size"), paid=("paid", "mean"))


@pytest.fixture(scope="module")
def counts():
    return counts_of(levels.stays(30, 400, raised={7: 0.4}))


def test_the_interval_holds_every_way_to_fill_in_the_suppressed_counts(counts):
    published = counts[counts["n"] >= 11]
    result = worlds.audit_counts(published)
    assert result.query("flagged")["agent"].tolist() == ["H007"]
    assert (result["max_bias"] > 0).any()
    full = worlds.audit_counts(counts_of(levels.stays(30, 400, raised={7: 0.4})))
    both = result.merge(full, on="agent", suffixes=("", "_full"))
    assert both["excess_full"].between(both["ci_low"], both["ci_high"]).all()


def test_the_least_excess_is_that_of_the_kindest_fill():
    peers = [(f"P{number}", code, 10_000) for number in range(6) for code in ("293", "292", "291")]
    table = pd.DataFrame([*peers, ("small", "291", 25)], columns=["provider", "code", "n"])
    prices = {"293": 100, "292": 150, "291": 350}
    small = worlds.audit_counts(table.assign(paid=table["code"].map(prices))).set_index("agent").loc["small"]
    fills = itertools.product(range(11), repeat=2)
    least = min(25 * (350 - 200) + low * (100 - 200) + middle * (150 - 200) for low, middle in fills)
    assert small["funnel_excess"] * small["latest_expected"] == pytest.approx(least, rel=0.01)


def test_a_masked_count_is_an_absent_row(counts):
    masked = counts.assign(n=counts["n"].astype(str).mask(counts["n"] < 11, np.resize(["<11", "*", ""], len(counts))))
    masked["paid"] = masked["paid"].mask(counts["n"] < 11)
    absent = counts[counts["n"] >= 11]
    pd.testing.assert_frame_equal(worlds.audit_counts(masked), worlds.audit_counts(absent), rtol=1e-6)


def test_a_table_that_stops_short_at_11_must_say_so_and_only_levels_can_take_it():
    published = worlds.published_counts(0)
    gaming = {"agent": "provider", "codes": "code"}
    with pytest.raises(InputError, match=r"Set data\.suppressed_below = 11"):
        auditloop.audit(published, {"data": {"count": "n"}, "gaming": gaming})
    with pytest.raises(InputError, match=r"Only the test of gaming\.levels"):
        auditloop.audit(published, {"data": {"count": "n", "suppressed_below": 11}, "gaming": gaming})


@pytest.mark.slow
def test_suppression_does_not_lift_small_honest_agents_to_the_top():
    small, large = worlds.shares_in_the_top(range(20 if FULL else 1))
    assert small <= large


@only_in_full  # the clinics' year in test_years.py has such doctors
@pytest.mark.slow
@pytest.mark.parametrize("world", worlds.WORLDS[:2], ids=lambda world: world.title)
def test_over_many_seeds_the_gamer_is_named_and_priced_and_nobody_else(world):
    found = worlds.tally(world, range(20))
    assert found["is_named"] >= 18 and found["is_priced"] >= 16 and found["flags_another"] <= 2


def test_the_example_runs_on_the_published_file_from_its_config_alone(public_data, tmp_path):
    config = worlds.EXAMPLE.read_text().replace('"ipps_', f'"{public_data}/ipps/ipps_')
    (tmp_path / "audit.toml").write_text(config.replace('"levels.csv"', f'"{public_data}/ipps/levels.csv"'))
    assert cli("run", tmp_path, "--out", tmp_path / "out", "--no-prefect").exit_code == 0
    agents = auditloop.open_store(tmp_path / "out").current[0].table("gaming_levels").dropna(subset="rank")
    top = agents.head(len(agents) * 3 // 100)
    assert len(agents) > 3000 and top["n"].median() > agents["n"].median()


# What a run says of them.


def test_a_run_of_all_rows_gives_its_onset_and_money_to_the_webhook(project):
    rows = visits(24, 1500, raised={7: 0.4}, since=7).drop(columns=["due", "overpaid"])
    config = f"""
        [data]
        path = "visits.csv"
        id = "claim"
        person = "patient"
        time = "date"
        [gaming]
        agent = "provider"
        codes = "code"
        levels = {levels.VISIT_LEVELS}
        covariates = {worlds.COVARIATES}
        paid = "paid"
    """
    run = project.write(config, visits_csv=rows).run()
    gamer = run.table("gaming_levels").iloc[0]
    (told,) = news_of(run.record.monitor)["new"]
    assert (told["onset"], told["amount"]) == ("2023-07", pytest.approx(gamer["excess_payment"]))
    assert gamer["n_since"] == (rows["date"][rows["provider"] == GAMER] >= "2023-07-01").sum()


def test_a_review_is_extended_though_the_rows_come_in_another_order_and_a_month_of_it_is_not_drawn_again():
    rows = visits(12, 3000, raised={7: 0.5})
    sample = audit(rows, cases=30)["gaming_review"]
    verdicts = sample.assign(code_due=rows.set_index("claim").loc[sample["source"], "due"].to_numpy())
    larger = audit(rows[::-1], tables={"verdicts": verdicts}, cases=60)["gaming_review"]
    assert set(larger.query("has_verdict")["source"]) == set(sample["source"])
    december = audit(rows[rows["date"] >= "2023-12-01"], tables={"verdicts": verdicts})
    assert flagged(december) == [GAMER] and december["gaming_review"].empty
