"""What the log records, and each way of tampering with a store that `verify` names."""

import hashlib
import json
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from support import FAIRNESS, ROOT, SCORECARD, Project, cli, loans, months, snapshot

import auditloop
from auditloop.store import manifest as manifests
from auditloop.store.log.chain import Log
from auditloop.store.log.entry import Entry
from auditloop.store.log.events import Begun, RunStored, Withdrawn
from auditloop.store.log.runs import catch_up, withdraw
from auditloop.store.log.signing import KEY_VARIABLE
from auditloop.store.reader import find_runs
from auditloop.store.writer import new_run_id


def new_key(public_file):
    """The private key's text."""
    key = Ed25519PrivateKey.generate()
    pem = serialization.Encoding.PEM
    public_file.write_bytes(key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))
    return key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


@pytest.fixture(scope="module")
def signed(tmp_path_factory):
    """Three months under a key, of which the second fails and the third is withdrawn."""
    project = Project(tmp_path_factory.mktemp("signed"))
    project.write(FAIRNESS, loans_csv=months([1, 0.4, 1]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(KEY_VARIABLE, new_key(project.folder / "public.pem"))
        project.backfill("2023-01", "2023-03")
        withdraw(str(project.store / "loans"), "2023-03")
    return project


@pytest.fixture
def home(signed, tmp_path):
    """A copy of its audit."""
    return Path(shutil.copytree(signed.store / "loans", tmp_path / "results" / "loans"))


def problems(location, *arguments):
    done = cli("verify", location, "--json", *arguments)
    found = json.loads(done.stdout)["problems"]
    assert done.exit_code == bool(found)
    return "\n".join(found)


def run_of(home, period):
    (manifest,) = home.glob(f"{period}/*/manifest.json")
    return manifest.parent


def entry_file(home, number):
    return home / "log" / f"{number:09}.json"


def rewrite_manifest(folder, **changes):
    file = folder / "manifest.json"
    file.write_bytes(manifests.encode(json.loads(file.read_text()) | changes))


def delete_a_period(home):
    shutil.rmtree(home / "2023-02")


def delete_every_run(home):
    for folder in home.glob("2023-*"):
        shutil.rmtree(folder)


def replace_a_run(home):
    """With a report and a manifest that agree."""
    folder = run_of(home, "2023-02")
    (folder / "report.html").write_text("All is well.")
    outputs = json.loads((folder / "manifest.json").read_text())["outputs"]
    rewrite_manifest(folder, outputs=outputs | {"report.html": hashlib.sha256(b"All is well.").hexdigest()})


def swap_two_periods(home):
    (home / "2023-01").rename(home / "aside")
    (home / "2023-02").rename(home / "2023-01")
    (home / "aside").rename(home / "2023-02")


def make_a_run_the_newest(home):
    run_of(home, "2023-01").rename(home / "2023-01" / new_run_id())


def insert_a_run(home):
    run_id = new_run_id()
    folder = shutil.copytree(run_of(home, "2023-01"), home / "2023-02" / run_id)
    rewrite_manifest(folder, run_id=run_id, period="2023-02")


def withdraw_by_hand(home):
    (home / "2023-02" / f"{new_run_id()}.withdrawn").touch()


def delete_a_withdrawal(home):
    next(home.glob("*/*.withdrawn")).unlink()


def delete_an_entry(home):
    entry_file(home, 2).unlink()


def edit_an_entry(home):
    file = entry_file(home, 2)
    file.write_text(file.read_text().replace('"exit_code": 0', '"exit_code": 3'))


def empty_an_entry(home):
    file = entry_file(home, 2)
    file.write_bytes(Entry.decode(file.read_bytes()).without_body().encode())


def replace_an_entry(home):
    """With one whose hashes are right."""
    old = Entry.decode(entry_file(home, 2).read_bytes())
    entry_file(home, 2).write_bytes(Entry.of(Begun(period="2023-01", id="x"), "loans", 2, old.previous).encode())


def reorder_entries(home):
    second, third = entry_file(home, 2).read_bytes(), entry_file(home, 3).read_bytes()
    entry_file(home, 2).write_bytes(third)
    entry_file(home, 3).write_bytes(second)


def close_the_gap_of_an_entry(home):
    files = sorted(home.glob("log/*.json"))
    for earlier, later in pairwise(files[1:]):
        later.replace(earlier)


def cut_the_log(home):
    for file in sorted(home.glob("log/*.json"))[2:]:
        file.unlink()


def delete_the_log(home):
    shutil.rmtree(home / "log")


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (delete_a_period, "of 2023-02 has been deleted"),
        (delete_every_run, "of 2023-01 has been deleted"),
        (replace_a_run, "of 2023-02 has been replaced"),
        (swap_two_periods, "of 2023-02 has been moved or copied to 2023-01/"),
        (make_a_run_the_newest, "of 2023-01 has been moved or copied to 2023-01/"),
        (insert_a_run, "of 2023-02 is not in the log: it was put into the store"),
        (withdraw_by_hand, "of 2023-02 is not in the log: it was put there"),
        (delete_a_withdrawal, "of 2023-03 has been deleted"),
        (delete_an_entry, "The log has lost entry 2"),
        (edit_an_entry, "Entry 2 of the log has been changed"),
        (empty_an_entry, "Entry 2 of the log has been changed"),
        (replace_an_entry, "Entry 2 or 3 of the log has been replaced"),
        (reorder_entries, "reordered: entry 3 is in the place of entry 2"),
        (close_the_gap_of_an_entry, "entry 3 is in the place of entry 2"),
        (cut_the_log, "of 2023-02 is not in the log: that was cut"),
        (delete_the_log, "of 2023-01 is not in the log: that was cut"),
    ],
)
def test_verify_names_the_tampering(home, tamper, named):
    assert problems(home.parent) == ""
    tamper(home)
    assert named in problems(home.parent)
    assert named in problems(home)


def test_a_period_or_a_run_is_verified_by_itself(home, tmp_path):
    replace_a_run(home)
    assert problems(home / "2023-01") == ""
    assert "has been replaced" in problems(run_of(home, "2023-02"))
    assert problems(shutil.copytree(run_of(home, "2023-01"), tmp_path / "handed" / "over")) == ""


def test_the_hashes_and_signatures_follow_the_recipe_in_the_docs(signed):
    def sha256(content):
        return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()

    key = serialization.load_pem_public_key((signed.folder / "public.pem").read_bytes())
    previous = None
    files = sorted(signed.store.glob("loans/log/*.json"))
    assert len(files) >= 8
    for file in files:
        entry = json.loads(file.read_text())
        assert entry["body_sha256"] == sha256(entry.pop("body"))
        assert entry["previous"] == previous
        signature = entry.pop("signature")
        previous = entry.pop("sha256")
        assert previous == sha256(entry)
        key.verify(bytes.fromhex(signature["value"]), previous.encode())


def test_a_reports_hash_catches_the_removal_of_the_newest_run(home):
    folder = run_of(home, "2023-02")
    kept = json.loads((folder / "manifest.json").read_text())["log_hash"]
    assert kept in (folder / "report.html").read_text()
    assert problems(home, "--hash", kept.upper()) == ""

    (number,) = [entry.number for entry in Log(str(home)).entries if entry.sha256 == kept]
    for period in ("2023-02", "2023-03"):
        shutil.rmtree(home / period)
    for file in sorted(home.glob("log/*.json"))[number:]:
        file.unlink()
    assert problems(home) == ""  # as after a kill
    assert "of 2023-02, whose report has that hash, has been deleted" in problems(home, "--hash", kept)
    entry_file(home, number).unlink()
    assert f"No entry has the hash {kept}" in problems(home, "--hash", kept)


@pytest.mark.parametrize("has_a_key", [False, True])
def test_the_public_key_catches_a_log_that_was_written_anew(signed, home, tmp_path, monkeypatch, has_a_key):
    public_key = ("--public-key", signed.folder / "public.pem")
    assert problems(home, *public_key) == ""
    delete_a_period(home)
    delete_the_log(home)
    for manifest in home.glob("*/*/manifest.json"):
        rewrite_manifest(manifest.parent, log_hash=None)
    if has_a_key:
        monkeypatch.setenv(KEY_VARIABLE, new_key(tmp_path / "forged.pem"))
    catch_up(Log(str(home)))
    assert problems(home) == ""
    named = "Another key than the one given has signed entries 1 to 3" if has_a_key else "No entry of the log is signed"
    assert named in problems(home, *public_key)


def test_signing_that_began_later_must_be_known_of(project, monkeypatch):
    project.write(FAIRNESS, loans_csv=months([1, 1])).run(period="2023-01")
    monkeypatch.setenv(KEY_VARIABLE, new_key(project.folder / "public.pem"))
    project.run(period="2023-02")
    public_key = ("--public-key", project.folder / "public.pem")
    assert "no signature on entries 1 to 2" in problems(project.store, *public_key)
    assert problems(project.store, *public_key, "--signed-from", 3) == ""
    assert "signed from entry 9 on" in problems(project.store, *public_key, "--signed-from", 9)


@pytest.mark.parametrize(("key", "named"), [(None, "is signed. To add to it"), ("hunter2", "must hold the text")])
def test_a_signed_log_takes_no_run_without_its_key(signed, home, monkeypatch, key, named):
    if key:
        monkeypatch.setenv(KEY_VARIABLE, key)
    before = snapshot(home)
    refusal = signed.refusal("run", "--no-prefect", "--out", home.parent)
    assert named in refusal
    assert "hunter2" not in refusal
    assert snapshot(home) == before


def test_a_damaged_entry_stops_no_later_run(project):
    project.write(FAIRNESS, loans_csv=months([1, 1])).run(period="2023-01")
    home = project.store / "loans"
    entry_file(home, 2).write_text("{")
    assert project.run(period="2023-02").exit_code == 0
    assert problems(home).splitlines() == [f"{home}: Entry 2 of the log has been changed since it was written."]


def test_changes_of_limit_config_and_model_have_their_old_and_new_values(project):
    config = FAIRNESS + '[model]\npython = "card.py:model"\n'
    first = project.write(config, loans_csv=loans(), card_py=SCORECARD).run(period="2023-01")
    project.run(period="2023-02")
    changed = "seed = 7\n" + config + '[limits]\n"fairness.impact_ratio" = { min = 0.5 }\n'
    again = project.write(changed, card_py=SCORECARD + "\nversion = 2\n").run(period="2023-01")

    runs = [run for _, run in Log(str(project.store / "loans")).events(RunStored)]
    assert [run.supersedes for run in runs] == [None, None, first.run_id]
    assert [run.config for run in runs] == [first.manifest["config"], None, again.manifest["config"]]
    assert runs[1].changes == []
    limit, seed, model = runs[2].changes
    assert (limit.what, limit.key, limit.old["min"], limit.new["min"]) == ("limit", "fairness.impact_ratio", 0.8, 0.5)
    assert (seed.what, seed.key, seed.old, seed.new) == ("config", "seed", 0, 7)
    assert model.old["sha256"] == first.manifest["hashes"]["model"]
    assert model.new["sha256"] == again.manifest["hashes"]["model"] != model.old["sha256"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_earlier_releases_runs_enter_the_log_as_found(project, version):
    shutil.copytree(ROOT / "tests" / "stores" / f"format-{version}", project.store)
    home = project.store / "simulated-loans"
    earlier = sorted(run.run_id for run in find_runs(str(home)))
    before = snapshot(home)
    done = cli("verify", home)
    assert done.exit_code == 0
    assert "has no log, so a deleted run would not show" in done.stdout
    assert snapshot(home) == before

    config = FAIRNESS.replace('"loans"', '"simulated-loans"')
    new = project.write(config, loans_csv=loans()).run(period="2023-01")
    log = Log(str(home))
    expected = [(run_id, True) for run_id in earlier] + [(new.run_id, False)]
    assert [(run.id, run.found) for _, run in log.events(RunStored)] == expected
    assert log.events(Withdrawn) == []
    assert before.items() <= snapshot(home).items()
    assert problems(home) == ""
    shutil.rmtree(home / "2023-05")
    assert "of 2023-05 has been deleted" in problems(home)


def test_a_stored_log_still_verifies_and_gives_its_register():
    """A simulated ratio of 0.4 was taken up, and then audited again under a limit of 0.2."""
    store = ROOT / "tests" / "stores" / "signed"
    assert problems(store, "--public-key", store / "public.pem") == ""
    item = auditloop.open_store(store).register().set_index("key").loc["fairness.impact_ratio|sex|female"]
    assert item[["opened", "status", "state", "owner", "note"]].tolist() == [
        "2023-01",
        "warn",
        "fixing",
        "Model risk",
        "Retraining",
    ]
    assert str(item["due"]).startswith("2030-06-30")
