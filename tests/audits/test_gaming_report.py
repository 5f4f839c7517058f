"""What the pages tell a reader of flags and reviews. Each test keeps a sentence that once misled from coming back."""

from pathlib import Path

import gaming_money as worlds
import numpy as np
import pytest
from gaming_suspects import audit, cases
from scipy.special import expit

from auditloop import Limit
from auditloop.audits.gaming import GamingConfig, audit_gaming
from auditloop.audits.gaming.plugin import Gaming
from auditloop.core.findings import Finding
from auditloop.core.wording.templates import params_of
from auditloop.reports.kit.view import Source


def source_of(result, names=None):
    settings = {"agent": "agent", "covariates": ["age", "risk"]}
    config = {"gaming": settings, "report": {"min_cell": 11, "currency": "USD", "names": names or {}}}
    return Source(config, result.tables.__getitem__, result.tables)


def items_by_agent(result):
    return {item.findings[0]["group"]: item for item in Gaming.headlines(source_of(result))}


@pytest.fixture(scope="module")
def claims():
    """Agent 0 is flagged, and agent 1 is not. Both have a sample to review."""
    frame = worlds.flat_addition(np.random.default_rng(0))
    frame = frame[frame["agent"] < 8]
    result = worlds.audit(frame, review=8, cases=20)
    return frame, result, result["gaming_review"].query("agent in ['0', '1']")


def reviewed(claims, overpaid):
    frame, _, review = claims
    return worlds.audit(frame, verdicts=review.assign(overpaid=overpaid), cases=20)


@pytest.fixture(scope="module")
def half_overpaid(claims):
    return reviewed(claims, np.resize([3000, 0], 40))


def test_a_one_sided_bound_is_not_told_as_a_95_percent_interval(half_overpaid):
    item = items_by_agent(half_overpaid)["1"]
    (finding,) = item.findings
    assert (finding["kind"], finding["status"], finding["high"]) == ("gaming.reviewed", "warn", None)
    assert item.sure.startswith("At least USD") and item.sure.endswith("with 90% confidence")


def test_the_cause_is_no_longer_unknown_once_the_review_is_back(claims, half_overpaid):
    assert items_by_agent(claims[1])["0"].why.startswith("The cause is not known")
    item = items_by_agent(half_overpaid)["0"]
    assert item.why == "The review of “reported” found an overpayment in 10 of 20 sampled cases."
    assert item.next_step.startswith("Ask for at least USD") and item.file is None


def test_a_review_that_found_nothing_is_not_asked_for_again(claims):
    item = items_by_agent(reviewed(claims, 0))["0"]
    assert item.why == "The review of “reported” found no overpayment in 20 sampled cases."
    assert item.file is None


def test_overpayments_that_underpayments_offset_are_ok_and_say_why(claims):
    findings = reviewed(claims, np.resize([2000, -3000], 40))["findings"]
    overpayment = findings.query("check == 'overpayment' and group == '0'").iloc[0]
    assert overpayment["status"] == "ok"
    assert [sequel["kind"] for sequel in params_of(overpayment)["then"]] == ["gaming.offset_by_underpayments"]


def test_the_stored_page_counts_the_cases_to_review_and_tells_what_came_back(project, claims):
    frame, _, review = claims
    config = """
    [data]
    path = "claims.csv"
    [gaming]
    agent = "agent"
    outcome = "reported"
    covariates = ["age", "risk"]
    paid = "paid"
    review = 2
    sensitivity = false
    verdicts = "verdicts.csv"
    """
    verdicts = review.assign(overpaid=np.resize([3000, 0], 40))
    run = project.write(config, claims_csv=frame, verdicts_csv=verdicts).run()
    page = Path(run.report).read_text()
    to_pull = run.table("gaming_review").query("not has_verdict")
    assert f"{len(to_pull)} of them, drawn at random" in page
    assert "more cases would lift the lower bound to within 20% of the estimate" in page
    assert "What else could explain the rest of the excess" in page
    assert "each agent is an agent" not in page
    assert "95% sure" not in page and "is not known" not in page


def test_a_limit_on_the_excess_is_told_in_points_beside_the_excess(claims):
    config = GamingConfig(agent="agent", outcome="reported", covariates=["age", "risk"], sensitivity=False)
    result = audit_gaming(claims[0], config, limits={"gaming.excess": Limit(max=0.05)})
    (flag,) = result["findings"].itertuples()
    assert (flag.kind, flag.unit) == ("gaming.stands_out", "points")
    assert f"an excess of {100 * flag.value:.1f} points. That is above the limit of 5 points." in flag.message


def test_false_reports_are_told_as_an_estimate_from_named_outcomes():
    rng = np.random.default_rng(0)
    frame, probability = cases(rng, 8, 1500)
    is_ill = rng.random(len(frame)) < probability
    frame["reported"] = is_ill | ((frame["agent"] == 0) & (rng.random(len(frame)) < 0.3))
    frame["was_admitted"] = rng.random(len(frame)) < expit(-2 + 2.5 * is_ill)
    result = audit(frame, 0, downstream=["was_admitted"])
    (share,) = result["findings"].query("check == 'misreporting'").itertuples()
    assert (share.kind, share.status, share.unit) == ("gaming.misreported_share", "warn", "share")
    assert share.message.startswith(f"An estimated {share.value:.0%} (95% confidence interval ")
    assert "later outcomes (was admitted)" in share.message
    assert f"suggest that about {share.value:.0%} of the reports are false" in items_by_agent(result)["0"].why


def test_a_niche_and_an_agent_get_the_readers_names():
    rng = np.random.default_rng(0)
    frame, probability = cases(rng, 8, 1000)
    is_gamed = (frame["agent"] == 0) & (frame["age"] < 72)
    result = audit(frame.assign(reported=rng.random(len(frame)) < probability + 0.6 * is_gamed), 0)
    source = source_of(result, {"age": "patient's age", "agent = 0": "North Clinic"})
    (row,) = source.findings("gaming")
    sentence = Finding.of_row(row, Gaming.templates).render(source.names)
    (item,) = Gaming.headlines(source)
    assert sentence.startswith("North Clinic stands out")
    assert all("where patient's age is under 72" in told for told in (sentence, item.why))
