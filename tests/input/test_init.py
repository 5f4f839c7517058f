import runpy
import tomllib

import numpy as np
import pandas as pd
import pytest
from support import FULL, ROOT, cli, loans

from auditloop.datasets import simulate


def init(project, file, *choices):
    """The proposal, once each marked choice has been made in turn."""
    done = cli("init", file, "--out", project.config)
    assert done.exit_code == 0, done.output
    assert "replace CHOOSE in" in project.refusal()
    header, _, text = project.config.read_text().partition("\n")
    for choice in choices:
        text = text.replace('"CHOOSE"', choice, 1)
    project.write(f"{header}\n{text}")
    assert cli("check", project.config).exit_code == 0
    return tomllib.loads(text)


def test_a_decision_log_gets_roles_and_bins(project):
    frame = loans().assign(age=lambda rows: 20 + rows["debt"]).rename(columns={"applied": "Applied on"})
    data = init(project.write(log_csv=frame), project.folder / "log.csv", "1", "1")["data"]
    assert (data["protected"], data["bins"]) == (["sex", "age"], {"age": [40]})
    assert (data["decision"], data["id"], data["time"]) == ("approved", "id", "Applied on")


def test_ambiguous_dates_become_a_choice(project):
    frame = loans().assign(date=lambda rows: rows.pop("applied").dt.strftime("03/%m/%Y"))
    config = init(project.write(log_csv=frame), project.folder / "log.csv", "1", "1", '"%d/%m/%Y"')
    assert config["data"]["time"] == "date"


def test_an_existing_config_is_never_overwritten(project):
    project.write("mine", log_csv=loans())
    assert cli("init", project.folder / "log.csv", "--out", project.config).exit_code == 2
    assert project.config.read_text() == "mine"


@pytest.mark.parametrize(("period", "rounds"), [("month", 32), ("quarter", 8)] if FULL else [("quarter", 8)])
@pytest.mark.slow
def test_vehicle_claims_go_from_init_to_a_replay(project, public_data, period, rounds):
    config = init(project, public_data / "fraud_oracle" / "fraud_oracle.csv.gz", "0")
    assert (config["data"]["label"], config["data"]["time_from"]) == ("FraudFound_P", ["Year", "Month"])
    assert "PolicyNumber" in (config["data"].get("id"), *config["data"].get("exclude", ()))
    run = project.write(project.config.read_text().replace('period = "month"', f'period = "{period}"')).run()
    assert run.exit_code == 0
    table = run.table("feedback_rounds")
    assert table["round"].nunique() == rounds
    assert table["tpr_true"][table["n_fraud"] == 0].isna().all()
    assert table["reason"][table["tpr_true"].isna()].notna().all()
    assert period == "quarter" or (table["n_fraud"][table["attribute"].isna()] == 0).any()


def test_medpar_keeps_its_ids_and_lists_its_tiny_hospitals(project, public_data):
    init(project, public_data / "medpar" / "medpar.csv", '"type1"\npositive = 0', '"hmo", "white", "age80"')
    run = project.run()
    agents = run.table("gaming_agents")
    assert (run.exit_code, len(agents), agents["n"].sum()) == (0, 54, 1495)
    assert "030001" in set(agents["agent"])
    assert (agents["reason"][agents["n"] < 20] == "fewer than 20 rows").all()
    assert agents["rank"].notna().sum() >= 20


def register():
    return runpy.run_path(str(ROOT / "examples/hmda/simulate.py"))["register"]()


def test_a_register_without_derived_groups_gets_its_codes_and_its_leaks(project):
    frame = register()[:4000].rename(columns=lambda name: name.removeprefix("derived_"))
    data = init(project.write(lar_csv=frame), project.folder / "lar.csv", "1, 2", "3")["data"]
    assert {"sex", "race", "ethnicity"} <= set(data["protected"])
    assert (data["decision"], data["unfavourable"], data["time"]) == ("action_taken", [3], "activity_year")
    assert "denial_reason-1" in data["exclude"]
    assert not {"income", "loan_amount", "loan_to_value_ratio", "property_value"} & set(data["exclude"])
    text = project.config.read_text()
    assert f"4: {(frame['action_taken'] == 4).sum():,} rows (in HMDA: withdrawn)" in text


def test_a_special_code_among_ages_is_pointed_out(project):
    frame = loans().assign(age=lambda rows: (20 + rows["debt"]).mask(rows.index % 20 == 0, 8888))
    init(project.write(log_csv=frame), project.folder / "log.csv", "1", "1")
    assert "age = [8888]" in project.config.read_text()


def test_a_column_that_an_audit_would_refuse_gets_a_comment(project):
    frame = register()[:600].assign(fee=[*map(str, range(500)), *(f"over {number}" for number in range(100))])
    init(project.write(lar_csv=frame), project.folder / "lar.csv", "1, 2", "3")
    assert "'fee' looks like numbers" in project.config.read_text()


def test_a_table_laid_out_as_compas_gets_its_label_and_its_repeated_people(project):
    rng, n = np.random.default_rng(0), 2000
    again = rng.integers(2, size=n)
    frame = pd.DataFrame(
        {
            "person_id": rng.integers(900, size=n),
            "dob": "1980-02-03",
            "compas_screening_date": "2013-08-14",
            "sex": rng.choice(["Male", "Female"], n),
            "age": rng.integers(18, 80, n),
            "age_cat": rng.choice(["Less than 25", "25 - 45"], n),
            "race": rng.choice(["a", "b", "c"], n),
            "decile_score": rng.integers(1, 11, n),
            "is_recid": again | (rng.random(n) < 0.05),
            "r_charge_desc": [f"charge {number}" if each else None for number, each in enumerate(again)],
            "two_year_recid": again,
        }
    )
    data = init(project.write(log_csv=frame), project.folder / "log.csv", "0")["data"]
    assert (data["label"], data["protected"]) == ("two_year_recid", ["sex", "race", "age"])
    assert (data["exclude"], data["time"]) == (["is_recid", "r_charge_desc"], "compas_screening_date")
    assert '\nperson = "person_id"' in project.config.read_text()


def take_up_the_rules(project):
    text = project.config.read_text()
    before, start, rest = text.partition("# expectations = [\n")
    rules, end, after = rest.partition("# ]\n")
    lines = [line.removeprefix("# ") for line in (start + rules + end).splitlines(keepends=True)]
    project.write(before + "".join(lines) + after)
    return tomllib.loads(project.config.read_text())["data"]["expectations"]


def own_rules(run):
    return run.table("validation").query("source == 'config'")


def test_the_proposed_rules_quote_no_cell_hold_next_month_and_only_warn(project):
    frame = loans(months=2).assign(age=lambda rows: 21 + rows["debt"])
    frame.loc[7, "sex"] = "intersex"
    first, second = frame[:200], frame[200:]
    config = init(project.write(log_csv=first), project.folder / "log.csv", "1", "1")
    assert "expectations" not in config["data"]
    rules = take_up_the_rules(project)
    assert {rule.pop("severity") for rule in rules} == {"warning"}
    assert {"type": "expect_table_row_count_to_be_between", "min_value": 100} in rules
    assert {"type": "expect_column_values_to_be_between", "column": "age", "min_value": 0, "max_value": 120} in rules
    assert [rule["value_set"] for rule in rules if "value_set" in rule] == [["female", "male"], [0, 1]]
    assert own_rules(project.run(period="2023-01"))["success"].tolist() == [True] * len(rules)

    next_month = second.drop(columns=["income", "branch"]).assign(age=second["age"] + 10)
    assert own_rules(project.write(log_csv=next_month).run(period="2023-02"))["success"].all()

    faulty = second[:80].assign(age=second["age"].replace({30: 300, 31: 310}), sex=second["sex"].replace("male", "M"))
    run = project.write(log_csv=faulty).run(period="2023-02")
    assert (run.exit_code, run.partial) == (0, False)
    warned = run.table("findings").query("check == 'expectation' and status == 'warn'")
    assert set(warned["subject"]) == {"the table", "age", "sex"}


def test_the_rules_proposed_for_a_mortgage_register_hold_on_it(project):
    init(project.write(lar_csv=register()[:3000]), project.folder / "lar.csv", "1, 2", "3")
    rules = take_up_the_rules(project)
    assert {rule.get("column") for rule in rules} >= {"action_taken", "derived_race", "applicant_age_above_62"}
    assert own_rules(project.run())["success"].tolist() == [True] * len(rules)


def test_the_demo_has_a_rule_of_its_own_that_catches_a_wrong_age(project):
    lines = simulate.claim_lines()[:2000]
    lines.loc[5, "age"] = 130
    project.write((ROOT / "examples/claims/audit.toml").read_text(), claims_csv=lines)
    assert "age" in project.refusal()


def test_repayment_is_the_label_and_a_leak_of_two_values_is_offered_as_one(project):
    frame = loans().assign(repaid=lambda rows: rows["repaid"].where(rows["approved"] == 1))
    data = init(project.write(log_csv=frame), project.folder / "log.csv", "1", "1")["data"]
    assert data["label"] == "repaid" and "repaid" not in data.get("exclude", [])

    project.config.unlink()
    project.write(log_csv=frame.rename(columns={"repaid": "went_well"}))
    config = init(project, project.folder / "log.csv", '"went_well"', "1", "1")
    assert config["data"]["label"] == "went_well" and "went_well" not in config["data"].get("exclude", [])
    assert config["feedback"]["mode"] == "observed"
