"""Claim lines as payers' systems write them: spellings of codes, reversals, and peer groups that vary."""

import numpy as np
import pandas as pd
import pytest
from gaming_money import audit
from gaming_suspects import cases, flagged
from support import finding

from auditloop import Roles
from auditloop.audits.gaming import GamingConfig
from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.lists import CodeLists
from auditloop.audits.gaming.inputs.reversals import net_reversals
from auditloop.data.engine.partitions import Rows

CODES = GamingConfig(agent="agent", codes="code", covariates=["age"])


def codes_read(by_agent):
    """Each agent writes each of its spellings twenty times."""
    rows = [(agent, code, 70) for agent, codes in enumerate(by_agent) for code in codes] * 20
    frame = pd.DataFrame(rows, columns=["agent", "code", "age"])
    return set(CaseEncoder.fit(Rows.of(frame), CODES, Roles(), CodeLists()).codes.names)


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        (["E11.9", "I10", "S72.001A"], ["e119", " I10. ", "S72 001A"]),
        (["99213-25", "99213"], ["9921325", "99213"]),
        (["0450", "00100", "99213"], ["450", "100", "99213"]),
        (["0450", "99213"], ["450.0", "99213.0"]),
        (["250.00", "401.9", "038.9"], ["250", "401.9", "38.9"]),
        (["250.00", "401.9", "038.9"], ["25000", "4019", "389"]),
        (["0450", "0300"], ["0450", "450", "0300", "300"]),
        (["12345-678-90"], ["12345067890"]),
    ],
)
def test_one_systems_spellings_are_the_others_codes(usual, odd):
    assert len(codes_read([usual] * 7 + [odd])) == len(usual)
    assert codes_read([usual] * 4 + [odd] * 5) == codes_read([usual] * 5 + [odd] * 4)


@pytest.mark.parametrize(
    "codes",
    [["E11.9", "E1.19"], ["E11.9", "E11.90"], ["0389", "389"], ["250.0", "250.00"], ["1.1", "11"], ["A-", "A", "A+"]],
)
def test_codes_that_really_differ_stay_apart(codes):
    assert codes_read([codes] * 6) == set(codes)


def test_a_short_code_stays_apart_where_its_writer_keeps_the_zeros_of_others():
    assert len(codes_read([["0389", "042", "0091"]] * 6 + [["389", "042", "0091"]])) == 4


def test_dots_flag_nobody_and_hide_nobody():
    rng = np.random.default_rng(0)
    frame, _ = cases(rng, 10, 300)
    frame["code"] = rng.choice(["J44.9", "N18.3", "F32.1", "Z00.00"], len(frame))
    frame.loc[(frame["agent"] == 0) & (rng.random(len(frame)) < 0.3), "code"] = "N18.3"
    frame["code"] = frame["code"].mask(frame["agent"] < 2, frame["code"].str.replace(".", ""))
    assert audit(frame)["gaming_agents"].query("flagged")[["agent", "outcome"]].to_numpy().tolist() == [["0", "N18.3"]]


def test_a_reversal_takes_back_the_line_with_its_own_id():
    lines = pd.DataFrame(
        [
            ("kept", 1, 100, True),
            ("reversed", 1, 100, False),
            ("reversed", -1, -100, False),  # with no code
            ("rebilled", 2, 100, False),
            ("rebilled", 2, -100, False),
            ("rebilled", 1, 100, True),
            ("in parts", 1, 80, False),
            ("in parts", 1, -50, False),
            ("in parts", 1, -30, False),
            ("partly", 1, 90, True),
            ("partly", 1, -10, False),
            ("by another id", 1, 70, False),
            ("its reversal", 1, -70, False),
        ],
        columns=["claim", "code", "paid", "stands"],
    ).assign(age=70)
    config = CODES.model_copy(update={"paid": "paid"})
    netted = net_reversals(lines, np.zeros(len(lines)), lines["code"].to_numpy(), config, Roles(id="claim"))
    assert netted.is_case.tolist() == lines["stands"].tolist()
    assert lines["paid"][netted.is_refund].tolist() == [-10]


CONFIG = """
[data]
path = "lines.csv"
id = "claim"
time = "month"
[gaming]
agent = "agent"
codes = "code"
covariates = ["age"]
downstream = ["admitted"]
paid = "paid"
"""


def test_a_backfill_of_quiet_months_with_reversals_under_the_same_id(project):
    rng = np.random.default_rng(0)
    frame, _ = cases(rng, 8, 200)
    frame = frame.assign(claim=frame.index, month=frame.index % 2 + 1, code=rng.choice(["A", "B"], 1600), paid=60)
    frame["admitted"] = rng.integers(2, size=1600)
    project.write(CONFIG, lines_csv=pd.concat([frame, frame.sample(70, random_state=0).assign(paid=-60)]))
    assert project.backfill(1, 2) == {"1": "succeeded", "2": "succeeded"}
    assert set(project.run().table("gaming_summary")["n_rows"]) == {1600 - 70}


@pytest.mark.parametrize(
    ("mixed", "status", "kind"), [(1, "undetermined", "several_peer_groups"), (16, "ok", "peers_as_covariate")]
)
def test_cases_of_another_specialty_flag_nobody(mixed, status, kind):
    """The first `mixed` family doctors see oncology cases too, in shares of their own. Agent 15 games."""
    rng = np.random.default_rng(0)
    frame, probability = cases(rng, 22, 400)
    oncology = np.where(np.arange(22) < mixed, np.linspace(0.48, 0.25, 22), np.arange(22) >= 16)
    is_oncology = rng.random(len(frame)) < oncology[frame["agent"]]
    frame["specialty"] = np.where(is_oncology, "oncology", "family")
    frame["reported"] = rng.random(len(frame)) < probability + 0.5 * is_oncology + 0.2 * (frame["agent"] == 15)
    result = audit(frame, peers="specialty")
    assert flagged(result) == {15}
    reading = finding(result, "mixed_peers")
    assert (reading.status, reading.kind) == (status, f"gaming.{kind}")
