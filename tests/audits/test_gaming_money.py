"""Money is what was paid beyond what was due: in flags, in their sum, and in verdicts of yes and no."""

from pathlib import Path

import gaming_money as worlds
import numpy as np
import pandas as pd
import pytest
from gaming_money import audit
from gaming_suspects import cases, draw_stratified, extrapolated, flagged
from support import FULL, finding

from auditloop import InputError
from auditloop.audits.gaming.inputs.verdicts import read_verdicts
from auditloop.audits.gaming.methods.money.overpayment import overpayments

N_SEEDS = 20 if FULL else 1
MISSES = 2 if FULL else 0
CONFIG = """
[data]
path = "claims.csv"
[gaming]
agent = "agent"
outcome = "reported"
covariates = ["age", "risk"]
paid = "paid"
sensitivity = false
review = 1
"""


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize("world", worlds.WORLDS, ids=lambda world: world.__name__)
def test_the_money_is_near_the_truth_and_the_bound_is_under_it(world):
    found = worlds.report(world, N_SEEDS)
    assert (~found["ratio"].between(0.75, 1.25)).sum() <= MISSES
    assert (found["bound"] > 1).sum() <= MISSES
    if world is worlds.risk_score:
        assert (~found["alone"]).sum() <= MISSES
        assert not found["bound"].any()  # a yes does not say by how much a score is too high
    else:
        assert found["bound"].median() > 0.1


def test_risk_scores_with_nothing_planted_flag_nobody():
    assert worlds.flags_with_nothing_planted(N_SEEDS) <= MISSES


def test_too_few_cases_to_see_a_tenth_more_is_not_ok():
    frame = worlds.risk_score(rng(), raised=1).drop(columns="paid")
    assert finding(audit(frame), "excess").status == "ok"
    assert finding(audit(frame[frame.index % 1000 < 40]), "excess").status == "undetermined"


def test_a_claim_counts_once_even_beside_its_own_payment_as_an_outcome():
    frame = worlds.flat_addition(rng()).assign(reported_again=lambda rows: rows["reported"])
    result = audit(frame, outcome=["reported", "reported_again", "paid"])
    total = finding(result, "at_stake").value
    assert total == pytest.approx((frame["paid"] - frame["due"]).sum(), rel=0.25)
    assert total == pytest.approx(result["gaming_suspects"]["excess_payment"].item())


def test_no_more_is_at_stake_than_the_agent_was_paid():
    frame = worlds.each_condition_adds(rng())
    frame.loc[frame["agent"] == 0, "paid"] = 700
    gamer = audit(frame)["gaming_suspects"].iloc[0]
    assert 0 < gamer["excess_payment"] <= gamer["payment_high"] <= 700 * 300 + 0.01


@pytest.mark.parametrize("as_outcomes", [False, True])
def test_billing_lower_levels_than_peers_is_no_warning(as_outcomes):
    frame = worlds.visits(rng(), lambda level, draw: np.where((draw < 0.5) & (level > 2), level - 3, level))
    if as_outcomes:
        frame = pd.get_dummies(frame, prefix="reported", columns=["code"])
    result = audit(frame)
    assert set(result["findings"].query("check == 'cheaper'")["group"]) == {"0"}
    assert result["findings"]["message"].str.contains("1 agent is high only on a report that pays less").any()
    assert set(result["findings"]["status"]) == {"ok"}
    assert result["gaming_suspects"].empty and not result["gaming_summary"]["n_flagged"].any()


def test_what_cheaper_codes_save_comes_off_the_dearer_ones():
    frame = worlds.visits(
        rng(), lambda level, draw: np.where(level == 2, np.select([draw < 0.2, draw < 0.6], [0, 4], 2), level)
    )
    money = audit(frame)["gaming_suspects"]["excess_payment"].item()
    assert money == pytest.approx((frame["paid"] - frame["due"]).sum(), rel=0.15)


def test_a_cheap_code_is_flagged_if_its_lines_were_added_and_open_if_they_may_have_been():
    frame = worlds.added_lines(rng())
    frame.loc[frame["due"] == 0, ["code", "paid"]] = 1, 25
    assert audit(frame)["gaming_suspects"]["excess_payment"].item() == pytest.approx(400 * 25, rel=0.25)
    assert finding(audit(frame.drop(columns="patient")), "cheaper").status == "undetermined"


def test_a_yes_on_a_line_that_was_added_counts_most_of_its_price():
    frame = worlds.added_lines(rng())
    frame.loc[frame["due"] == 0, ["code", "paid"]] = 6, 60
    assert 0.4 < worlds.yes_no_bound(frame, audit(frame)) < 1


def test_a_crowd_that_may_be_another_specialty_gets_no_warning_and_no_money():
    generator = rng()
    frame, probability = cases(generator, 30, 300)
    frame["reported"] = generator.random(len(frame)) < probability + 0.4 * (frame["agent"] < 5)
    result = audit(frame, payment=100)
    assert flagged(result) == set(range(5))
    assert set(result["findings"]["status"]) == {"undetermined"}
    assert result["gaming_suspects"]["excess_payment"].isna().all()


@pytest.fixture(scope="module")
def reviewed():
    """The claims, and the gamer's sample with true verdicts."""
    frame = worlds.flat_addition(rng())
    review = audit(frame)["gaming_review"].query("flagged")
    return frame, review.assign(overpaid=(frame["paid"] > frame["due"])[review["row"]].to_numpy())


def overpayment(verdicts):
    (found,) = overpayments(read_verdicts(verdicts))
    return found


@pytest.mark.parametrize("spelling", [(1, 0), (1.0, 0.0), ("Yes", "no"), ("Y", "0"), (True, False), (3000, "no")])
def test_every_way_to_say_yes_counts_the_uplift(reviewed, spelling):
    frame, review = reviewed
    found = overpayment(review.assign(overpaid=[spelling[not is_false] for is_false in review["overpaid"]]))
    n_reports = frame.query("agent == 0")["reported"].sum()
    assert found.estimate == pytest.approx(3000 * n_reports * review["overpaid"].mean())
    assert 0 < found.lower_bound < found.estimate


def test_verdicts_that_are_codes_are_refused_and_quoted_only_in_the_terminal(reviewed):
    with pytest.raises(InputError, match="look like codes") as raised:
        overpayment(reviewed[1].assign(overpaid=2 - reviewed[1]["overpaid"]))
    assert "'2'" in raised.value.cells and "'2'" not in raised.value.without_cells


def test_a_yes_with_no_known_uplift_counts_cases_and_no_money(project, reviewed):
    frame, review = reviewed
    without = review.drop(columns=["uplift", "uplift_low", "stratum_uplift_low"])
    run = project.write(CONFIG + 'verdicts = "verdicts.csv"', claims_csv=frame, verdicts_csv=without).run()
    found = run.table("gaming_overpayment").iloc[0]
    assert found["confirmed"] and found[["estimate", "lower_bound", "found"]].isna().all()
    assert found["n_overpaid"] < found["n_overpaid_low"] < (frame["paid"] > frame["due"]).sum()
    assert "ask for at least" not in Path(run.report).read_text().lower()


def test_ones_and_zeros_in_the_sheet_give_a_bound_under_the_loss(project, reviewed):
    frame = reviewed[0]
    run = project.write(CONFIG, claims_csv=frame).run()
    sheet = pd.read_csv(Path(run.location, "review.csv"))
    sheet["overpaid"] = (frame["paid"] > frame["due"])[sheet["row"]].to_numpy().astype(int)
    findings = project.write(CONFIG + 'verdicts = "verdicts.csv"', verdicts_csv=sheet).run().table("findings")
    loss = (frame["paid"] - frame["due"]).sum()
    assert 0.3 * loss < findings.query("check == 'overpayment'")["low"].item() < loss


@pytest.mark.parametrize("false_share", [0.3, 0.95])
def test_the_bound_allows_for_the_error_of_the_uplift(false_share):
    """The uplift is 3,000, and is estimated with a standard error of 600."""
    holds = []
    for seed in range(400 if FULL else 40):
        generator = rng(seed)
        paid = 3000 + generator.lognormal(9, 0.5, 300)
        is_false = generator.random(300) < false_share
        uplift = generator.normal(3000, 600)
        least = np.full(300, uplift - 1.96 * 600)
        sample = draw_stratified(paid, 20, generator, least)
        sample = sample.assign(uplift=uplift, uplift_low=least[0])
        bound = extrapolated(sample, 1.0 * is_false[sample.index], is_yes_or_no=True).lower_bound
        holds.append(bound <= 3000 * is_false.sum())
    assert np.mean(holds) >= 0.9
