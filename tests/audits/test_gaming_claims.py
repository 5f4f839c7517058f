"""Claims as they come: several columns of codes, groups of codes, and a price list in place of payments."""

import gaming_claims as worlds
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from gaming_claims import MAJOR, PRINCIPAL, audit
from support import finding

from auditloop.audits.gaming import GamingConfig
from auditloop.audits.gaming.inputs.code_lists import positions_in
from auditloop.audits.gaming.plugin import Gaming
from auditloop.config import load_config
from auditloop.core.definition import RunSettings
from auditloop.core.errors import InputError
from auditloop.data.engine import partitions, scan
from auditloop.data.engine.on_dask import OnDask
from auditloop.tasks.inputs import load_inputs
from auditloop.tasks.job import one_job
from auditloop.tasks.stages import run_audit

MAJOR_GROUP = pd.DataFrame({"Code": [code.replace(".", "") for code in MAJOR], "Group": "major"})
PRICES = pd.DataFrame((PRINCIPAL | MAJOR).items(), columns=["code", "price"])
CONFIG = """
name = "claims"
[data]
path = "claims_*"
id = "claim"
time = "day"
[gaming]
agent = "agent"
codes = "DX_*"
paid = "paid"
covariates = ["age"]
"""


def flags(result):
    return result["gaming_agents"].query("flagged")


def flagged(result):
    return sorted(flags(result)[["agent", "outcome"]].itertuples(index=False, name=None))


def overpaid(claims):
    return (claims["paid"] - claims["due"]).sum()


def has_any(claims, codes):
    return claims.filter(like="dx_").isin(list(codes)).any(axis=1)


def observed_rates(result, outcome):
    return result["gaming_agents"].query("outcome == @outcome").set_index("agent")["observed_rate"].to_dict()


def true_rates(claims, codes):
    return pytest.approx(has_any(claims, codes).groupby(claims["agent"].astype(str)).mean().to_dict())


def set_aside(result):
    return result["gaming_rows"].set_index("what")["n_rows"]


@pytest.fixture(scope="module")
def claims():
    return worlds.adds_one(np.random.default_rng(0))


@pytest.mark.parametrize(
    ("world", "codes", "lists_more"),
    [
        (worlds.honest, [], False),
        (worlds.lists_fewer, [], False),
        (worlds.lists_more, [], True),
        (worlds.adds_one, ["E43"], False),
        (worlds.replaces_a_code, ["I50.23"], False),
        (worlds.adds_two_of_which_the_dearest_counts, ["J96.01", "N17.0"], False),
        (worlds.lists_more_and_adds_one, ["E43"], True),
    ],
)
def test_what_was_planted_is_flagged_and_priced_and_nothing_else(world, codes, lists_more):
    claims = world(np.random.default_rng(0))
    result = audit(claims)
    assert flagged(result) == [("0", code) for code in codes]
    assert flags(result)["excess_payment"].sum() == pytest.approx(overpaid(claims), rel=0.2)
    depth = result["findings"].query("check == 'coding_depth'")
    assert depth[["group", "status"]].to_numpy().tolist() == [["0", "undetermined"]] * lists_more


def test_a_claim_has_a_code_once_in_any_column_and_spelling_and_counts_with_none(claims):
    claims = claims.copy()
    claims.loc[claims.index % 10 == 0, "dx_1":"dx_16"] = None
    claims.loc[[1, 2], "dx_16"] = "rare"
    messy = claims.assign(dx_17=claims["dx_2"].str.replace(".", "").str.lower(), dx_18=np.nan, dx_19="NULL")
    result = audit(messy, codes=[name for name in messy if name.startswith("dx")])
    assert observed_rates(result, "N17.0") == true_rates(claims, ["N17.0"])
    assert set(result["gaming_agents"]["outcome"]) == set(worlds.CODES)
    assert set_aside(result).to_dict() == {"claims with no code, which count among their agent's claims": 600}
    (rare,) = result["gaming_rare_codes"].itertuples()
    assert (rare.agent, rare.outcome, rare.n, rare.observed_rate) == ("0", "rare", 300, pytest.approx(2 / 300))


def test_a_reversal_takes_back_the_claim_with_its_codes_in_any_order(claims):
    false = claims[claims["paid"] > claims["due"]]
    reversals = false.assign(paid=-false["paid"], claim=-1 - false["claim"], dx_1=false["dx_2"], dx_2=false["dx_1"])
    result = audit(pd.concat([claims, reversals]))
    assert flagged(result) == []
    assert set_aside(result).tolist() == [2 * len(false)]


def test_the_cases_to_review_have_the_code_and_a_yes_counts_its_addition(claims):
    review = audit(claims)["gaming_review"]
    assert len(review) and has_any(claims.loc[review["id"].astype(int)], ["E43"]).all()
    assert review["uplift"].to_numpy() == pytest.approx(MAJOR["E43"], rel=0.05)


def test_a_pattern_passes_over_other_roles_and_must_match(claims):
    renamed = claims.rename(columns={"paid": "dx_paid"})
    assert "dx_paid" not in finding(audit(renamed, paid="dx_paid"), "claims").message
    with pytest.raises(InputError, match=r"gaming.codes has the pattern 'icd\*', which matches no column"):
        audit(claims, codes="icd*")


def test_a_group_is_one_code_and_the_others_stay_their_own():
    rng = np.random.default_rng(0)
    claims, true = worlds.true_codes(rng)
    reported = true.copy()
    for code in MAJOR:  # a little of each
        reported.loc[(claims["agent"] == 0) & (rng.random(len(claims)) < 0.08), code] = True
    claims = worlds.billed(rng, claims, true, reported, dearest_only=True)
    result = audit(claims, {"code_groups": MAJOR_GROUP})
    assert flagged(result) == [("0", "major")]
    assert observed_rates(result, "major") == true_rates(claims, MAJOR)
    assert set(result["gaming_agents"]["outcome"]) == {"major", *PRINCIPAL, *worlds.MINOR}
    assert flags(result)["excess_payment"].sum() == pytest.approx(overpaid(claims), rel=0.25)
    assert flagged(audit(worlds.honest(rng), {"code_groups": MAJOR_GROUP})) == []


def test_a_code_in_two_groups_counts_in_each_though_there_is_one_column(claims):
    groups = pd.DataFrame({"code": ["I50.9", "I50.23", "I50.23", "J44.1"], "group": ["heart"] * 2 + ["acute"] * 2})
    result = audit(claims, {"code_groups": groups}, codes="dx_1")
    assert observed_rates(result, "heart") == true_rates(claims, ["I50.9", "I50.23"])
    assert observed_rates(result, "acute") == true_rates(claims, ["I50.23", "J44.1"])


@pytest.mark.parametrize(
    ("code", "group", "settings", "message"),
    [
        ("K00", "teeth", {}, "lists none of the data's codes"),
        ("E43", "n17.0", {}, "has the name of a code"),
        ("I50.9", "heart", {"levels": ["I50.9", "I50.23"]}, "puts in a group"),
    ],
)
def test_groups_that_would_hide_something_are_refused(claims, code, group, settings, message):
    with pytest.raises(InputError, match=message):
        audit(claims, {"code_groups": pd.DataFrame({"code": [code], "group": [group]})}, **settings)


def test_a_list_without_dots_has_the_codes_that_end_in_point_zero():
    assert positions_in(["4280", "N170", "N17", "450"], ["428.0", "N17.0", "450.0", "E43"]).tolist() == [0, 1, 3, -1]


def test_other_groups_start_a_new_pool():
    config = {"gaming": GamingConfig(agent="agent", codes="dx_*", code_groups="major.csv").model_dump()}
    first, second = (Gaming.definition(RunSettings(config, {"code_groups": rows}), "excess", None) for rows in "ab")
    assert first != second


@pytest.mark.parametrize(("world", "codes"), [(worlds.adds_one, "dx_*"), (worlds.replaces_a_code, "dx_1")])
def test_a_price_list_stands_in_for_payments(world, codes):
    claims = world(np.random.default_rng(0))
    result = audit(claims.drop(columns="paid"), {"prices": PRICES}, codes=codes, paid=None)
    (flag,) = flags(result).itertuples()
    assert flag.uplift == pytest.approx(3000, rel=0.1)
    assert flag.excess_payment == pytest.approx(overpaid(claims), rel=0.2)
    review = result["gaming_review"]
    cells = claims.loc[review["id"].astype(int)].filter(regex=f"^{codes.replace('*', '.*')}$")
    assert review["paid"].tolist() == cells.map((PRINCIPAL | MAJOR).get).sum(axis=1).tolist()
    assert flagged(audit(worlds.honest(np.random.default_rng(0)), {"prices": PRICES}, codes=codes, paid=None)) == []


@pytest.mark.parametrize("codes", ["dx_*", "dx_1"])
def test_an_unlisted_code_has_no_price_and_is_counted(codes):
    claims = worlds.replaces_a_code(np.random.default_rng(0))
    result = audit(claims, {"prices": PRICES.query("code != 'I50.23'")}, codes=codes, paid=None)
    assert flagged(result) == [("0", "I50.23")]
    assert flags(result)[["uplift", "excess_payment"]].isna().all(axis=None)
    unlisted = ["I50.23", *(worlds.MINOR if "*" in codes else ())]
    assert set_aside(result).filter(like="gaming.prices").tolist() == [has_any(claims, unlisted).sum()]


def test_a_group_with_a_price_is_paid_once_a_claim(claims):
    prices = pd.DataFrame({"code": ["Major"], "price": [2500]})
    result = audit(claims, {"prices": prices, "code_groups": MAJOR_GROUP}, paid=None)
    assert flags(result)["uplift"].tolist() == pytest.approx([2500])
    assert set(result["gaming_review"]["paid"]) == {2500}


def test_files_of_any_width_give_in_partitions_what_the_frame_does(project, monkeypatch, claims):
    """ICD-9's 04111 and 4111 are two codes, in however empty a column."""
    claims = claims.replace({"Z10.1": "04111", "Z11.1": "4111"}).assign(day="2024-01-05")
    is_short = claims["dx_5"].isna()
    project.write(
        CONFIG,
        claims_1_csv=claims[is_short].dropna(axis=1, how="all").rename(columns=str.upper),
        claims_2_parquet=claims[~is_short],
    )
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 2500)
    monkeypatch.setattr(scan, "MEMORY_CELLS", 5000)
    run = project.run()
    result = {"gaming_agents": run.table("gaming_agents")}
    assert flagged(result) == [("0", "E43")]
    assert observed_rates(result, "04111") == true_rates(claims, ["04111"])
    assert flags(result)["excess_payment"].sum() == pytest.approx(overpaid(claims), rel=0.2)
    project.write(claims_3_csv=claims.head(5).rename(columns=lambda name: name.replace("dx", "diagnosis")))
    assert "gaming.codes in claims_3.csv has the pattern 'DX_*'" in project.refusal()


@pytest.mark.slow
def test_claims_on_dask_give_what_they_do_in_memory(project, monkeypatch, claims):
    config = CONFIG.replace('paid = "paid"', 'prices = "fees.csv"\ncode_groups = "major.csv"')
    claims = claims.assign(day="2024-01-05")
    project.write(config, claims_1_parquet=claims[:3000], claims_2_parquet=claims[3000:])
    project.write(fees_csv=PRICES, major_csv=MAJOR_GROUP)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 2500)
    monkeypatch.setattr(scan, "MEMORY_CELLS", 0)
    job = one_job(load_config(project.config), None, None)
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster, set_as_default=False) as client:
        job.cluster = OnDask(client)
        inputs = load_inputs(job)
        assert isinstance(inputs.rows.place, OnDask)
        on_dask = flags(run_audit("gaming", job, inputs))
    in_memory = flags(audit(claims, {"prices": PRICES, "code_groups": MAJOR_GROUP}, paid=None))
    assert on_dask["outcome"].tolist() == ["major"]
    figures = ["n", "observed_rate", "expected_rate", "excess_payment"]
    np.testing.assert_allclose(on_dask[figures], in_memory[figures], rtol=0.01)


@pytest.mark.slow
def test_months_of_different_widths_pool_and_name_only_the_agent_that_adds_a_code(project):
    """Agent 1 lists more codes, and is never a warning."""
    for month in range(1, 7):
        rng = np.random.default_rng(month)
        claims, true = worlds.true_codes(rng, size=100)
        is_deep = claims["agent"] == 1
        true.loc[is_deep, worlds.MINOR] |= rng.random((100, len(worlds.MINOR))) < true[worlds.MINOR].mean().to_numpy()
        reported = true.copy()
        reported.loc[(claims["agent"] == 0) & (rng.random(len(claims)) < 0.15), "E43"] = True
        claims = worlds.billed(rng, claims, true, reported).dropna(axis=1, how="all").assign(day=f"2024-0{month}-05")
        claims["claim"] += 10_000 * month
        project.write(CONFIG, **{f"claims_{month}_csv": claims.replace("E43", "e43") if month == 6 else claims})
    project.backfill("2024-01", "2024-06")
    monitor = pd.read_parquet(project.store / "claims" / "monitor.parquet").query("period == '2024-06'")
    warned = monitor.query("check == 'excess' and status == 'warn'")
    assert warned[["group", "detail"]].to_numpy().tolist() == [["0", "E43"]]
