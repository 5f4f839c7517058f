import tomllib

import pytest
from support import cli, loans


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
    data = init(project.write(log_csv=frame), project.folder / "log.csv", "1")["data"]
    assert (data["protected"], data["bins"]) == (["sex", "age"], {"age": [40]})
    assert (data["decision"], data["id"], data["time"]) == ("approved", "id", "Applied on")


def test_ambiguous_dates_become_a_choice(project):
    frame = loans().assign(date=lambda rows: rows.pop("applied").dt.strftime("03/%m/%Y"))
    assert init(project.write(log_csv=frame), project.folder / "log.csv", "1", '"%d/%m/%Y"')["data"]["time"] == "date"


def test_an_existing_config_is_never_overwritten(project):
    project.write("mine", log_csv=loans())
    assert cli("init", project.folder / "log.csv", "--out", project.config).exit_code == 2
    assert project.config.read_text() == "mine"


@pytest.mark.parametrize(("period", "rounds"), [("month", 32), ("quarter", 8)])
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
