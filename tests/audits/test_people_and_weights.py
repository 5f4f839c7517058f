import json
import re

import numpy as np
import pandas as pd
import pytest
from support import Rule, finding, loans

from auditloop import Roles
from auditloop.audits.fairness import audit_fairness
from auditloop.audits.feedback import FeedbackConfig, audit_feedback
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.audits.recourse import RecourseConfig, audit_recourse
from auditloop.audits.strategic import StrategicConfig, audit_strategic
from auditloop.models.config import ModelConfig
from auditloop.models.fitting.training import train_model

pytestmark = pytest.mark.quick

LOANS = loans(months=6, per_month=250)
FIVE_TIMES = LOANS.loc[LOANS.index.repeat(5)].reset_index(drop=True).rename(columns={"id": "customer_id"})
DECIDED = {"protected": ["sex"], "decision": "approved", "favourable": 1}
SCORECARD = Rule(lambda rows: rows["income"] - rows["debt"] >= 30, ["income", "debt"])
WAIVERS = GamingConfig(agent="branch", outcome="waived", covariates=["income"], sensitivity=False, by_period=False)


def sequels(params):
    """By kind, the parameters of every message that follows a finding's own, however deep."""
    by_kind = {}
    for sequel in params.get("then", ()):
        by_kind[sequel["kind"]] = sequel["params"]
        by_kind |= sequels(sequel["params"])
    return by_kind


def test_copies_of_a_person_add_no_certainty():
    once = audit_fairness(LOANS, roles=Roles(**DECIDED))["fairness_groups"]
    copied = audit_fairness(FIVE_TIMES, roles=Roles(**DECIDED, person="customer_id"))["fairness_groups"]
    ends = ["rate", "ci_low", "ci_high", "ratio_low", "ratio_high"]
    assert copied[ends].to_numpy() == pytest.approx(once[ends].to_numpy(), abs=0.001)
    assert (copied["n"] == 5 * once["n"]).all()


def test_recourse_counts_a_refused_person_once_and_says_how_many_rows_that_leaves():
    roles = Roles(protected=["sex"], favourable=1, person="customer_id")
    config = RecourseConfig(people=True)
    result = audit_recourse(FIVE_TIMES, config, roles=roles, model=SCORECARD)
    groups, refused = result["recourse_groups"], LOANS.query("approved == 0")
    assert groups["n_affected"].tolist() == refused.groupby("sex").size().tolist()
    assert (groups["n_repeats"] == 4 * groups["n_affected"]).all()
    assert FIVE_TIMES["customer_id"][result["recourse_people"]["row"]].tolist() == refused["id"].tolist()


def test_gaming_clusters_on_people_whether_or_not_they_are_named():
    named = audit_gaming(FIVE_TIMES, WAIVERS, roles=Roles(person="customer_id"))
    inferred = audit_gaming(FIVE_TIMES, WAIVERS)
    pd.testing.assert_frame_equal(named["gaming_agents"], inferred["gaming_agents"])
    assert finding(inferred, "repeated_people").attribute == "customer_id"


def test_a_trained_model_is_audited_on_people_whom_it_never_saw():
    roles = Roles(label="repaid", favourable=1, person="customer_id")
    _, unseen = train_model(FIVE_TIMES, ModelConfig(train="logistic", features=["income"]), roles, 0)
    assert 0 < unseen.mean() < 1
    assert not set(FIVE_TIMES["customer_id"][unseen]) & set(FIVE_TIMES["customer_id"][~unseen])


def test_a_weight_counts_as_that_many_rows_in_each_audit():
    frame = LOANS.assign(
        weight=1 + 2 * LOANS["waived"] + LOANS["repaid"], seen=True, score=LOANS["income"] - LOANS["debt"]
    )
    repeated = frame.loc[frame.index.repeat(frame["weight"])].reset_index(drop=True)
    applicants = repeated.pop("id")
    costs = {"advantaged": ("male", 3), "disadvantaged": ("female", 4)}
    game = StrategicConfig(
        **{side: {"groups": [name], "cost": [{"scale": scale}]} for side, (name, scale) in costs.items()},
        ratios=[],
    )
    observed = FeedbackConfig(mode="observed", label_verified="seen", taxonomy=False)

    def figures(rows, weight):
        roles = Roles(**DECIDED, label="repaid", weight=weight, score={"column": "score", "favourable": "high"})
        # Whether the groups' thresholds differ is tested, and a copy of a row is no further evidence.
        by_person = rows if weight else rows.assign(customer_id=applicants)
        return [
            *audit_feedback(rows, observed, roles=roles)["feedback_bounds"]["estimate"],
            *audit_gaming(rows, WAIVERS, roles=roles)["gaming_agents"].sort_values("agent")["observed_rate"],
            *audit_strategic(by_person, game, roles=roles)["strategic_equilibria"]["learner_cost"],
        ]

    assert figures(frame, "weight") == pytest.approx(figures(repeated, None), rel=1e-4)
    burden = audit_recourse(frame, roles=Roles(**DECIDED, weight="weight"), model=SCORECARD)["recourse_burden"]
    plain = audit_recourse(repeated, roles=Roles(**DECIDED), model=SCORECARD)["recourse_burden"]
    assert burden["mean_cost"].tolist() == pytest.approx(plain["mean_cost"].tolist(), rel=0.02)


def test_an_open_question_says_how_many_rows_would_settle_it_and_they_do():
    def verdict(n):
        accepted = np.concatenate([np.arange(n) < 0.26 * n, np.arange(n) < 0.4 * n])
        frame = pd.DataFrame({"sex": np.repeat(["f", "m"], n), "approved": accepted})
        return finding(audit_fairness(frame, roles=Roles(**DECIDED)), "impact_ratio")

    small = verdict(150)
    assert sequels(json.loads(small.params))["common.rows_to_settle"] == {"multiple": 6, "rows": 1800}
    assert (small.status, verdict(6 * 150).status) == ("undetermined", "warn")


@pytest.mark.parametrize("rate", [0.2, 0.6, 0.9])
def test_too_few_cases_are_not_ok_and_no_figure_is_impossible(rate):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"branch": np.arange(200) % 8, "income": rng.normal(size=200), "waived": rng.random(200) < rate}
    )
    result = audit_gaming(frame, WAIVERS)
    excess = finding(result, "excess")
    assert excess.status == "undetermined"
    assert "common.rows_to_settle" in sequels(json.loads(excess.params))
    percentages = re.findall(r"(\d[\d,.]*)%", excess.message)
    assert all(float(shown.replace(",", "")) <= 100 for shown in percentages)
    extreme = audit_gaming(
        frame.assign(waived=frame["waived"].mask(frame["branch"] < 2, frame["branch"] == 0)), WAIVERS
    )
    assert extreme["gaming_pairs"]["ci_high"].max() <= 1
