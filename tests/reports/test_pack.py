"""The evidence pack: what it holds, what it keeps back, and each change to it that `verify` names."""

import base64
import hashlib
import html
import io
import json
import re
import shutil
import stat
import zipfile
from pathlib import Path
from posixpath import dirname, join, normpath
from urllib.parse import unquote

import pandas as pd
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from support import FAIRNESS, GAMING, ROOT, Project, cli, loans, months

from auditloop import open_store
from auditloop.store.log.chain import Log
from auditloop.store.log.events import Event
from auditloop.store.log.runs import withdraw
from auditloop.store.log.signing import KEY_VARIABLE
from auditloop.store.pack.contents import Contents
from auditloop.store.register.entering import track
from auditloop.store.span import Span

LOOSENED = '[limits]\n"fairness.impact_ratio" = { min = 0.1 }\n'
NOTE = '=HYPERLINK("x") <script>alert(1)</script>'
RARE = "Zebedee"


def new_key(public_file):
    key = Ed25519PrivateKey.generate()
    pem = serialization.Encoding.PEM
    public_file.write_bytes(key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))
    return key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


def pack(location, out, *options):
    """By path, its files."""
    done = cli("export", location, "--out", out, *options)
    assert done.exit_code == 0, done.output
    return unzipped(out)


def unzipped(file):
    with zipfile.ZipFile(file) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def zipped(files, out):
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return out


def verdict(location, *options):
    done = cli("verify", location, "--json", *options)
    found = json.loads(done.stdout)
    assert done.exit_code == bool(found["problems"])
    return found


def problems(location, *options):
    return "\n".join(verdict(location, *options)["problems"])


def table(files, path):
    return pd.read_csv(io.BytesIO(files[path]), encoding="utf-8-sig")


def reports(files, folder):
    return sorted(path for path in files if re.fullmatch(rf"{folder}/[^/]+/report\.html", path))


def every_byte(files):
    """With the paths, and the CSV files that pages hold in their links."""
    whole = b"\n".join([*map(str.encode, files), *files.values()]).decode()
    linked = [base64.b64decode(data).decode() for data in re.findall(r"base64,([\w+/=]+)", whole)]
    return "\n".join([whole, *linked])


def dead_links(files, page):
    targets = re.findall(r'href="(?!data:|#)([^"#]*)', files[page].decode())
    assert targets
    paths = {normpath(join(dirname(page), unquote(html.unescape(target)))) for target in targets}
    return paths - set(files)


def all_bytes(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """Two audits under a key. Three months of one cross a limit, and the second is run again under a looser one."""
    project = Project(tmp_path_factory.mktemp("record"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(KEY_VARIABLE, new_key(project.folder / "public.pem"))
        project.write(FAIRNESS, loans_csv=months([0.3, 0.3, 0.3])).backfill("2023-01", "2023-03")
        key = project.run(period="2023-03").table("findings").query("check == 'impact_ratio'")["key"].iloc[0]
        track(str(project.store / "loans"), key, "fixing", by="@ann", due="2099-01-01", note=NOTE)
        project.write(FAIRNESS + LOOSENED).run(period="2023-02")
        cards = FAIRNESS.replace('"loans"', '"car cards"') + 'period = "quarter"\n'
        project.write(cards, loans_csv=months([1, 1, 1])).run(period="2023-Q1")
        pack(project.store, project.folder / "pack.zip", "--from", "2023-02", "--to", "2023-03")
    return project


@pytest.fixture
def files(record):
    return unzipped(record.folder / "pack.zip")


def test_a_pack_holds_the_span_and_the_whole_log(record, files):
    assert not reports(files, "loans/2023-01")
    for path in [*reports(files, "loans/2023-0[23]"), *reports(files, "car cards/2023-Q1")]:
        assert files[path] == (record.store / path).read_bytes()
    assert len(reports(files, "loans/2023-02")) == 2
    for entry in record.store.glob("*/log/*.json"):
        assert files[str(entry.relative_to(record.store))] == entry.read_bytes()
    limits = [json.loads(files[f"loans/configs/{number}.json"])["limits"] for number in (1, 2)]
    assert [limit.get("fairness.impact_ratio", {}).get("min") for limit in limits] == [None, 0.1]
    assert set(table(files, "loans/tables/fairness_groups.csv")["run_period"]) == {"2023-02", "2023-03"}
    assert set(table(files, "loans/tables/monitor.csv")["period"]) == {"2023-02", "2023-03"}
    assert str(record.folder) not in every_byte(files)


def test_an_examiner_can_follow_every_link(files):
    page = files["index.html"].decode()
    for path in ("index.html", "loans/index.html", "car cards/index.html", *reports(files, "loans/2023-02")):
        assert not dead_links(files, path), path
    superseded, current = reports(files, "loans/2023-02")
    rows = page.split("<tr")
    assert ["Superseded" in row for row in rows if superseded in row or current in row] == [True, False]
    assert "as of 2023-03" in page and "does not verify" not in page
    assert "impact_ratio was changed from at least 0.8 (warn) to at least 0.1 (warn)" in page
    assert "<script" not in page and "&lt;script&gt;alert(1)" in page


def test_an_untouched_pack_verifies_zipped_and_unzipped(record, files, tmp_path):
    key = ("--public-key", record.folder / "public.pem")
    kept = re.search(r'class="hash">(\w{64})', files[reports(files, "loans/2023-03")[0]].decode())[1]
    shutil.unpack_archive(record.folder / "pack.zip", tmp_path / "unzipped")
    again = shutil.make_archive(str(tmp_path / "again"), "zip", tmp_path, "unzipped")
    before = all_bytes(tmp_path)
    for location in (record.folder / "pack.zip", tmp_path / "unzipped", again):
        found = verdict(location, *key, "--hash", kept)
        assert (found["problems"], found["reports"], found["withheld_entries"]) == ([], {"stored": 5}, 0)
    assert all_bytes(tmp_path) == before
    assert "No entry has the hash" in problems(again, "--hash", "0" * 64)
    new_key(tmp_path / "other.pem")
    assert "pack.json, is signed by another key" in problems(again, "--public-key", tmp_path / "other.pem")
    (tmp_path / "unzipped" / "pack.json").unlink()
    assert "pack.json, is missing" in problems(tmp_path / "unzipped")


def listed_anew(files, edit=lambda runs: runs):
    """As someone would do it who has no key. `edit` gives the runs to list of the audit `loans`."""
    contents = json.loads(files.pop("pack.json"))
    contents["files"] = {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}
    contents["audits"][1]["runs"] = edit(contents["audits"][1]["runs"])
    files["pack.json"] = Contents.model_validate(contents).sealed().encode()


def change_a_table(files):
    files["loans/tables/findings.csv"] += b"\n"


def remove_the_history(files):
    del files["loans/index.html"]


def add_a_file(files):
    files["../extra.html"] = b"All is well."


def narrow_the_span(files):
    files["pack.json"] = files["pack.json"].replace(b'"first": "2023-02"', b'"first": "2023-03"')


def replace_a_report(files):
    files[reports(files, "loans/2023-02")[0]] = b"All is well."
    listed_anew(files)


def call_a_report_redrawn(files):
    files[reports(files, "loans/2023-02")[0]] = b"All is well."
    listed_anew(files, lambda runs: [runs[0] | {"report": "redrawn"}, *runs[1:]])


def withhold_a_current_report(files):
    del files[reports(files, "loans/2023-02")[1]]
    listed_anew(files, lambda runs: [runs[0], runs[1] | {"report": "withheld"}, *runs[2:]])


def drop_a_run(files):
    del files[reports(files, "loans/2023-02")[0]]
    listed_anew(files, lambda runs: runs[1:])


def drop_a_run_and_its_body(files):
    for path, data in files.items():
        if "/log/" in path and json.loads(data)["body"].get("period") == "2023-02":
            files[path] = json.dumps(json.loads(data) | {"body": None}).encode()
    drop_a_run(files)


def change_a_config(files):
    files["loans/configs/2.json"] = files["loans/configs/1.json"]
    listed_anew(files)


def remove_an_entry(files):
    del files["loans/log/000000001.json"]
    listed_anew(files)


def cut_the_log(files):
    del files[max(path for path in files if path.startswith("loans/log/"))]
    listed_anew(files)


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (change_a_table, "loans/tables/findings.csv has changed"),
        (remove_the_history, "loans/index.html is missing"),
        (add_a_file, "../extra.html has been added"),
        (narrow_the_span, "pack.json, has changed"),
        (replace_a_report, "of 2023-02 is not the one that the log records"),
        (call_a_report_redrawn, "of 2023-02 is redrawn, though"),
        (withhold_a_current_report, "of 2023-02 is withheld, though"),
        (drop_a_run, "of 2023-02 is in the log, and missing from the pack"),
        (drop_a_run_and_its_body, "has lost its body"),
        (change_a_config, "loans/configs/2.json is not the config that the log records"),
        (remove_an_entry, "The log has lost entry 1"),
        (cut_the_log, "The log does not end with"),
    ],
)
def test_verify_names_what_was_done_to_a_pack(files, tmp_path, tamper, named):
    tamper(files)
    assert named in problems(zipped(files, tmp_path / "tampered.zip"))


def test_only_the_public_key_shows_a_list_that_was_written_anew(record, files, tmp_path):
    change_a_table(files)
    listed_anew(files)
    tampered = zipped(files, tmp_path / "tampered.zip")
    assert "is not signed, so it could have been written anew" in cli("verify", tampered).stdout
    key = ("--public-key", record.folder / "public.pem")
    assert problems(tampered, *key) == "The list of contents, pack.json, is not signed."


def test_a_second_file_of_the_same_name_is_named(record, tmp_path):
    copy = shutil.copy(record.folder / "pack.zip", tmp_path)
    with zipfile.ZipFile(copy, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("index.html", "All is well.")
    assert problems(copy) == "index.html is in the pack more than once."


def test_what_is_no_pack_is_refused(record, tmp_path):
    (tmp_path / "cut.zip").write_bytes((record.folder / "pack.zip").read_bytes()[:5000])
    for file in (tmp_path / "cut.zip", record.config, zipped({"a.txt": b"a"}, tmp_path / "other.zip")):
        done = cli("verify", file)
        assert (done.exit_code, "is not an evidence pack" in done.stderr) == (2, True)
    assert "There is no file" in cli("verify", tmp_path / "absent.zip").stderr


@pytest.mark.parametrize(
    ("folder", "options", "refusal"),
    [
        ("loans/2023-01", (), "with --from and --to"),
        ("loans", ("--from", "2024"), "holds no run of the periods from 2024"),
        ("loans", ("--from", "2023-03", "--to", "2023-01"), "No period lies"),
        ("loans", ("--to", "March"), "--to: 'March' is not a period"),
        ("absent", (), "holds no complete run"),
    ],
)
def test_a_pack_of_nothing_is_refused(record, tmp_path, folder, options, refusal):
    done = cli("export", record.store / folder, "--out", tmp_path / "pack.zip", *options)
    assert (done.exit_code, refusal in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("first", "last", "held"),
    [
        (None, None, "2022-12 2023-02 2023-Q1 2023-Q2 2023-W09 2023 7 12 all"),
        ("2023-03", "2023-03", "2023-Q1 2023-W09 2023"),
        ("2023", "2023", "2023-02 2023-Q1 2023-Q2 2023-W09 2023"),
        ("2023-q2", None, "2023-Q2 2023"),
        ("7", "10", "7"),
    ],
)
def test_a_span_holds_the_periods_that_overlap_it(first, last, held):
    periods = ["2022-12", "2023-02", "2023-Q1", "2023-Q2", "2023-W09", "2023", "7", "12", "all"]
    assert list(filter(Span.parse(first, last).holds, periods)) == held.split()


@pytest.mark.parametrize(
    ("lost", "named"),
    [
        ("loans/2023-03", "of 2023-03 has been deleted"),
        ("loans/2023-01", "of 2023-01 has been deleted"),  # before the span
        ("car cards/2023-Q1", "of 2023-Q1 has been deleted"),  # its only run
        ("car cards/2023-Q1/*/findings.parquet", "findings.parquet is missing"),
    ],
)
def test_a_store_that_does_not_verify_gives_a_pack_that_says_so(record, tmp_path, lost, named):
    store = shutil.copytree(record.store, tmp_path / "results")
    (path,) = store.glob(lost)
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    done = cli("export", store, "--out", tmp_path / "pack.zip", "--from", "2023-02")
    files = unzipped(tmp_path / "pack.zip")
    for told in (done.stderr, files["index.html"].decode(), problems(tmp_path / "pack.zip")):
        assert named in told
    assert str(tmp_path) not in every_byte(files) and not dead_links(files, "index.html")


def test_standings_are_the_present_ones_and_a_withdrawn_run_and_a_gap_are_marked(project, tmp_path):
    project.write(FAIRNESS, loans_csv=months([1, 1, 0.2], rows=1000)).run(period="2023-01")
    project.run(period="2023-03")
    withdraw(str(project.store / "loans"), "2023-01")
    files = pack(project.store, tmp_path / "pack.zip", "--to", "2023-02")
    standing = table(files, "loans/tables/standing.csv")
    assert set(standing["as_of"]) == {"2023-03"} and "warn" in set(standing["status"])
    page = files["index.html"].decode()
    assert "as of 2023-03" in page and not reports(files, "loans/2023-03")
    assert re.search(r"report.html\">2023-01<.*Withdrawn.*>2023-02<.*No run", page, re.DOTALL)
    assert not problems(tmp_path / "pack.zip")


@pytest.mark.parametrize("release", ["format-1", "format-3"])
def test_a_store_of_an_earlier_release_is_left_as_it_is(tmp_path, release):
    store = shutil.copytree(ROOT / "tests" / "stores" / release, tmp_path / "results")
    before = all_bytes(store)
    files = pack(store, tmp_path / "pack.zip", "--from", "2023-06")
    assert all_bytes(store) == before
    (report,) = reports(files, "simulated-loans/2023-06")
    assert b"This is not the stored report" in files[report] and not dead_links(files, report)
    assert b"has no log" in files["index.html"] and b"earlier release" in files["index.html"]
    done = cli("verify", tmp_path / "pack.zip")
    assert (done.exit_code, "has no log" in done.stdout, "1 report(s) were redrawn" in done.stdout) == (0, True, True)


@pytest.mark.slow
def test_a_pack_is_made_from_s3(record, bucket, tmp_path):
    bucket.put(str(record.store / "car cards"), "audits/results/car cards", recursive=True)
    files = pack("s3://audits/results", tmp_path / "pack.zip")
    assert len(reports(files, "car cards/2023-Q1")) == 1 and not problems(tmp_path / "pack.zip")


class OfALaterRelease(Event):
    kind = "remark"
    text: str


def test_no_byte_of_a_pack_has_a_small_group_or_an_id(project, tmp_path):
    """The group crosses a limit and is tracked while the audit shows every group, which it later does not."""
    frame = loans(months=2, per_month=600)
    frame["id"] = "case-" + frame["id"]
    frame["waived"] |= frame["branch"] == "A"
    frame.loc[frame.index % 600 < 20, ["sex", "approved"]] = RARE, 0
    config = (
        FAIRNESS.replace("[fairness]", "[fairness]\nmin_share = 0") + 'id = "id"\n' + GAMING + "sensitivity = false\n"
    )
    project.write(config + "[report]\nmin_cell = 0", loans_csv=frame).backfill("2023-01", "2023-02")
    home = project.store / "loans"
    key = next(key for key in open_store(home).register()["key"] if RARE.lower() in key)
    track(str(home), key, "fixing", by="Ann", note="of the few")
    assert "of the few" in Path(project.run(period="2023-02").report).read_text()
    Log(str(home)).append(lambda _: OfALaterRelease(text=RARE))
    project.write(config + "[report]\nmin_cell = 50").run(period="2023-02")

    shared = pack(home, tmp_path / "shared.zip")
    assert not re.search(f"(?i){RARE}|case-0|of the few", every_byte(shared))
    found = verdict(tmp_path / "shared.zip")
    assert (found["problems"], found["reports"]) == ([], {"stored": 1, "redrawn": 3})
    assert found["withheld_entries"] == sum(b'"body": null' in data for data in shared.values()) >= 2
    assert cli("export", home, "--out", tmp_path / "tables").exit_code == 0
    assert not re.search(f"(?i){RARE}|case-0|of the few", b"".join(all_bytes(tmp_path / "tables").values()).decode())

    whole = pack(home, tmp_path / "whole.zip", "--ids", "--min-cell", "0")
    (fuller,) = [path for path in whole if path.endswith("report-redrawn.html")]
    for path in (fuller, "index.html", "loans/index.html", "loans/tables/register.csv", "loans/tables/decisions.csv"):
        assert RARE.lower() in whole[path].decode().lower(), path
    assert b"case-" in whole["loans/tables/gaming_review.csv"] and b"case-" in whole[f"{dirname(fuller)}/review.csv"]
    assert stat.S_IMODE((tmp_path / "whole.zip").stat().st_mode) == 0o600
    assert verdict(tmp_path / "whole.zip")["reports"] == {"stored": 4}


def test_no_run_can_be_subtracted_from_another_to_give_a_small_group(project, tmp_path):
    """The first run has 1,009 rows, and the second shows all but the three whose group was corrected."""
    frame = loans(months=1, per_month=1009)
    project.write(FAIRNESS, loans_csv=frame).run(period="2023-01")
    project.run()
    frame.loc[:2, "sex"] = RARE
    project.write(loans_csv=frame).run(period="2023-01")
    project.write(FAIRNESS + LOOSENED).run(period="2023-01")
    files = pack(project.store, tmp_path / "pack.zip")
    assert not re.search(rf"(?i){RARE}|(?<![\w.])1,?009\b", every_byte(files))
    found = verdict(tmp_path / "pack.zip")
    assert (found["problems"], found["reports"]) == ([], {"stored": 2, "withheld": 2})
    assert set(table(files, "loans/tables/register.csv")["opened"]) == {"2023-01"}
    assert b"has been deleted" not in files["loans/index.html"]
    assert "1,009" in every_byte(pack(project.store, tmp_path / "filing.zip", "--min-cell", "0"))


@pytest.mark.parametrize("period", ["2023-01", None])
def test_no_page_or_table_has_the_figure_of_a_run_whose_report_is_withheld(project, tmp_path, period):
    """Its item stays. The corrected rows have a small group, and no gap."""
    project.write(FAIRNESS, loans_csv=months([0.37], rows=2000)).run(period=period)
    corrected = months([1.0], rows=2000)
    corrected.loc[:2, "sex"] = RARE
    project.write(loans_csv=corrected).run(period=period)
    figure = r"(?<![\d.])0\.37\b"
    files = pack(project.store, tmp_path / "pack.zip")
    assert verdict(tmp_path / "pack.zip")["reports"] == {"stored": 1, "withheld": 1}
    assert [path for path, data in files.items() if re.search(figure, data.decode())] == []
    assert "fairness.impact_ratio|sex|female" in set(table(files, "loans/tables/register.csv")["key"])
    whole = pack(project.store, tmp_path / "filing.zip", "--min-cell", "0")
    assert re.search(figure, whole["loans/index.html"].decode())


def test_several_audits_are_exported_together_with_the_register(record, tmp_path):
    assert cli("export", record.store, "--out", tmp_path / "all.xlsx", "--from", "2023-03").exit_code == 0
    sheets = pd.read_excel(tmp_path / "all.xlsx", sheet_name=None, engine="calamine")
    sizes = sheets["fairness_groups"].groupby(["run_name", "run_period"])["n"].sum()
    assert sizes.to_dict() == {("car cards", "2023-Q1"): 900, ("loans", "2023-03"): 300}
    assert set(sheets["standing"]["run_name"]) == {"car cards", "loans"}
    (item,) = sheets["register"].query("state == 'fixing'").itertuples()
    assert (item.run_name, item.owner, item.note, item.due) == ("loans", "@ann", NOTE, "2099-01-01")
    assert sheets["decisions"]["note"].tolist() == [NOTE]
    (change,) = sheets["changes"].itertuples()
    assert (change.what, json.loads(change.old)["min"], json.loads(change.new)["min"]) == ("limit", 0.8, 0.1)

    assert cli("export", record.store, "--out", tmp_path / "tables").exit_code == 0
    decisions = pd.read_csv(tmp_path / "tables" / "decisions.csv")
    assert (decisions["by"].tolist(), decisions["note"].tolist()) == (["'@ann"], [f"'{NOTE}"])


def test_each_audit_is_disclosed_by_its_own_min_cell(project, tmp_path):
    frame = loans(months=1)
    frame.loc[:2, "sex"] = RARE
    project.write(FAIRNESS, loans_csv=frame).run()
    project.write(FAIRNESS.replace('"loans"', '"filing"') + "[report]\nmin_cell = 0").run()
    assert cli("export", project.store, "--out", tmp_path / "tables").exit_code == 0
    groups = pd.read_csv(tmp_path / "tables" / "fairness_groups.csv")
    assert groups.query("group == @RARE")["run_name"].tolist() == ["filing"]
