"""`init` on simulated claims, in CMS's layouts and in plain ones. Agent 0 adds a code, or raises one."""

import tomllib

import gaming_claims as worlds
import numpy as np
import pandas as pd
import pytest
from support import cli

ICD9 = dict(zip(worlds.CODES, ["4280", "42823", "486", "49121", "5845", "51881", "261", "0389", "V5861"], strict=False))
ICD9 |= {code: f"{2720 + 37 * number}" for number, code in enumerate(worlds.CODES) if code not in ICD9}
BENEFICIARIES = "DE1_0_{}_Beneficiary_Summary_File_Sample_1_csv"


class Simulated:
    def __init__(self, world):
        self.rng = rng = np.random.default_rng(0)
        self.claims = claims = world(rng)
        self.n = len(claims)
        self.person = rng.permutation(self.n) // 2
        age = claims["age"].groupby(self.person).first()
        self.born = pd.Series(
            pd.Timestamp("2008-01-01") - pd.to_timedelta(365 * age + rng.integers(0, 365, len(age)), "D")
        )
        self.sex = rng.integers(1, 3, len(age))
        self.day = pd.Timestamp("2008-01-01") + pd.to_timedelta(rng.integers(0, 90, self.n), "D")

    def npi(self, filled):
        return pd.Series(self.rng.integers(0, 200, self.n) * 9973).astype(str).str.zfill(10).where(self.some(filled))

    def some(self, share):
        return self.rng.random(self.n) < share

    def series(self, stem, n_columns, codes=None):
        return {f"{stem}{k}": self.claims[f"dx_{k}"].map(codes or ICD9) for k in range(1, n_columns + 1)}

    def cms_claims(self):
        return {
            "DESYNPUF_ID": [f"{7919 * person:016X}" for person in self.person],
            "CLM_ID": 196661176988405 + 13 * self.claims["claim"],
            "CLM_FROM_DT": self.day.strftime("%Y%m%d"),
            "CLM_THRU_DT": (self.day + pd.Timedelta(days=4)).strftime("%Y%m%d"),
        }

    def cms_members(self):
        members = pd.DataFrame(
            {
                "DESYNPUF_ID": [f"{7919 * person:016X}" for person in self.born.index],
                "BENE_BIRTH_DT": self.born.dt.strftime("%Y%m01"),
                "BENE_DEATH_DT": None,
                "BENE_SEX_IDENT_CD": self.sex,
                "SP_CHF": self.rng.integers(1, 3, len(self.sex)),
            }
        )
        return {BENEFICIARIES.format(2008): members, BENEFICIARIES.format(2009): members[50:]}


def proposed(project, file):
    done = cli("init", project.folder / file, "--out", project.config)
    assert done.exit_code == 0, done.output
    text = project.config.read_text()
    assert all(f"{key} = " in text for key in ("levels", "prices", "code_groups"))
    config = tomllib.loads(text)
    data = config["data"]
    for join in data.get("join", ()):
        join["path"] = join["path"].removeprefix(f"{project.folder}/")
    return data, config["gaming"]


def flagged(project):
    return project.run().table("gaming_agents").query("flagged")[["agent", "outcome"]].to_numpy().tolist()


def test_inpatient_claims_as_cms_writes_them(project):
    world = Simulated(worlds.adds_one)
    claims = world.cms_claims() | {
        "SEGMENT": 1,
        "PRVDR_NUM": world.claims["agent"].map("{:04}GD".format),
        "CLM_PMT_AMT": world.claims["paid"].round(2),
        "NCH_PRMRY_PYR_CLM_PD_AMT": 1000.0 * world.rng.integers(0, 9, world.n) * world.some(0.03),
        "AT_PHYSN_NPI": world.npi(0.99),
        "OP_PHYSN_NPI": world.npi(0.6),
        "OT_PHYSN_NPI": world.npi(0.12),
        "ADMTNG_ICD9_DGNS_CD": world.claims["dx_1"].map(ICD9),
        "CLM_DRG_CD": world.rng.choice(["064", "291", "292", "OTH"], world.n),
        **world.series("ICD9_DGNS_CD_", 10),
        **{f"HCPCS_CD_{k}": None for k in range(1, 46)},
    }
    project.write(Inpatient_Claims_csv=pd.DataFrame(claims), **world.cms_members())
    data, gaming = proposed(project, "Inpatient_Claims.csv")
    assert (data["id"], data["person"], data["time"]) == ("CLM_ID", "DESYNPUF_ID", "CLM_FROM_DT")
    assert data["join"] == [{"path": "DE1_0_2008_Beneficiary_Summary_File_Sample_1.csv", "on": ["DESYNPUF_ID"]}]
    assert gaming == {
        "agent": "PRVDR_NUM",
        "codes": "ICD9_DGNS_CD_*",
        "paid": "CLM_PMT_AMT",
        "covariates": ["BENE_BIRTH_DT", "BENE_SEX_IDENT_CD"],
    }
    assert flagged(project) == [["0000GD", ICD9["E43"]]]


def test_carrier_claims_have_a_payment_for_each_line_and_none_in_all(project):
    world = Simulated(worlds.honest)
    procedures = {code: str(99201 + number) for number, code in enumerate(worlds.CODES)}
    claims = world.cms_claims() | {
        **world.series("ICD9_DGNS_CD_", 8),
        "PRF_PHYSN_NPI_1": world.claims["agent"].map("{:010}".format),
        "PRF_PHYSN_NPI_2": world.npi(0.4),
        "TAX_NUM_1": world.npi(1),
        **world.series("HCPCS_CD_", 13, procedures),
        **{f"LINE_NCH_PMT_AMT_{k}": 10.0 * world.rng.integers(0, 20, world.n) for k in (1, 2)},
        **world.series("LINE_ICD9_DGNS_CD_", 2),
    }
    project.write(carrier_csv=pd.DataFrame(claims), **world.cms_members())
    _, gaming = proposed(project, "carrier.csv")
    assert (gaming["agent"], gaming["codes"], gaming.get("paid")) == ("PRF_PHYSN_NPI_1", "HCPCS_CD_*", None)
    assert cli("check", project.config).exit_code == 0


def test_claim_lines_with_plain_names_reversals_and_members_by_year(project):
    world = Simulated(worlds.replaces_a_code)
    lines = pd.DataFrame(
        {
            "claim_id": world.claims["claim"] // 2,
            "line_id": world.claims["claim"],
            "paid_date": world.day + pd.Timedelta(days=30),
            "service_date": world.day,
            "member_id": world.person,
            "referring_provider": world.npi(1),
            "provider_specialty": np.array(list("abcde"))[world.claims["agent"] // 10],
            "billing_provider": world.claims["agent"],
            "procedure_code": world.claims["dx_1"],
            "allowed_amount": 1.2 * world.claims["paid"],
            "paid_amount": world.claims["paid"],
        }
    )
    lines = pd.concat([lines, lines.tail(3).assign(paid_amount=lambda rows: -rows["paid_amount"])])
    members = pd.DataFrame({"id": world.born.index, "date_of_birth": world.born, "gender": world.sex})
    by_year = pd.concat([members.assign(year=2007), members.assign(year=2008)])
    project.write(lines_csv=lines, members_csv=by_year, patient_notes_csv=b"\xff\xfe\x00")
    data, gaming = proposed(project, "lines.csv")
    assert (data["id"], data["person"], data["time"]) == ("line_id", "member_id", "service_date")
    assert data["join"] == [{"path": "members.csv", "on": {"member_id": "id"}}]
    assert gaming == {
        "agent": "billing_provider",
        "codes": "procedure_code",
        "paid": "paid_amount",
        "peers": "provider_specialty",
        "covariates": ["date_of_birth", "gender"],
    }
    assert flagged(project) == [["0", "I50.23"]]


@pytest.mark.parametrize("members", [None, pd.DataFrame({"patient": ["x", "y"], "sex": [1, 2]})])
def test_without_its_members_nothing_is_joined_and_indicators_are_no_codes(project, members):
    world = Simulated(worlds.honest)
    claims = {"hospital": world.claims["agent"], "patient": world.person, **world.series("dx", 3), "dx1_poa": "Y"}
    project.write(stays_csv=pd.DataFrame(claims), **({} if members is None else {"patients_csv": members}))
    data, gaming = proposed(project, "stays.csv")
    assert "join" not in data
    assert gaming == {"agent": "hospital", "codes": ["dx1", "dx2", "dx3"], "covariates": []}
    assert cli("check", project.config).exit_code == 0


VISITS = ["99212", "99213", "99214", "99215"]


@pytest.mark.parametrize(
    ("risk", "covariates"),
    [
        ("chronic_conditions_2024", ["prior_admits", "chronic_conditions_2024"]),
        ("chronic_conditions_2025", "CHOOSE"),
        ("risk_score", "CHOOSE"),
    ],
)
def test_known_levels_are_written_and_a_risk_is_taken_or_left_to_choose(project, risk, covariates):
    rng = np.random.default_rng(0)
    lines = {
        "member_id": rng.integers(0, 100, 400),
        "npi": rng.integers(0, 10, 400),
        "service_date": rng.choice(["2025-01-20", "2025-02-20"], 400),
        "cpt": rng.choice([*VISITS, "99283", "36415"], 400),
        "prior_admits": rng.poisson(1, 400),
        "prior_auth": rng.integers(0, 2, 400),
    }
    members = pd.DataFrame({"member_id": range(100), risk: rng.poisson(2, 100)})
    project.write(lines_csv=pd.DataFrame(lines), members_csv=members)
    data, gaming = proposed(project, "lines.csv")
    assert (gaming["levels"], gaming["covariates"]) == ([VISITS], covariates)
    assert data["join"]


@pytest.mark.parametrize(("small", "suppressed_below"), [("shown", None), ("absent", 11), ("*", 11), ("<11", 11)])
def test_a_table_of_counts_gets_its_count_its_payment_and_its_suppression(project, small, suppressed_below):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"Rndrng_NPI": np.repeat(np.arange(60), 4), "HCPCS_Cd": VISITS * 60})
    table["Tot_Srvcs"] = rng.poisson([11, 80, 60, 10] * 60)
    table["Avg_Mdcr_Pymt_Amt"] = rng.normal([57, 92, 130, 183] * 60).round(2)
    is_small = table["Tot_Srvcs"] < 11
    if small == "absent":
        table = table[~is_small]
    elif small != "shown":
        table = table.astype(object)
        table.loc[is_small, ["Tot_Srvcs", "Avg_Mdcr_Pymt_Amt"]] = small, "*"
    project.write(counts_csv=table)
    data, gaming = proposed(project, "counts.csv")
    assert (data["count"], data.get("suppressed_below")) == ("Tot_Srvcs", suppressed_below)
    assert (gaming["paid"], gaming["levels"]) == ("Avg_Mdcr_Pymt_Amt", [VISITS])
    checked = cli("check", project.config)
    assert checked.exit_code == 0, checked.output
