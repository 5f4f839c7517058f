"""The manual's examples run, its links lead somewhere, and its reference pages are the code's."""

import re
import shlex
import tomllib

import duckdb
import pytest
from generate import pages
from support import ROOT, cli, loans

import auditloop
from auditloop.config import load_config, parse_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
PLUGIN = ROOT / "docs" / "contributing.md"  # its example is test_plugin.py's


def test_the_commands_page_says_which_options_are_required():
    _, backfill = (ROOT / "docs" / "commands.md").read_text().split("## `auditloop backfill")
    options = backfill.split("\n## ")[0]
    assert re.findall(r"^\| `(--\S+).* Required\. \|$", options, re.M) == ["--from", "--to"]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)


def test_the_examples_run_in_the_order_of_reading(server, project, monkeypatch):
    monkeypatch.chdir(project.write(loans_csv=loans(months=6)).folder)
    monkeypatch.syspath_prepend(project.folder)
    queried = None
    for page in sorted(set(PAGES) - {PLUGIN}, key=lambda page: (page != TUTORIAL, page)):
        for language, text in blocks(page):
            if file := re.match(r"# (\w+\.(?:toml|py))(, continued)?\n", text):
                with (project.folder / file[1]).open("a" if file[2] else "w") as saved:
                    saved.write(text)
            elif language == "python":
                exec(text, {})
            elif language == "sql":
                queried = duckdb.sql(text).fetchall()
            elif language == "console":
                for line in text.splitlines():
                    done = cli(*shlex.split(line.removeprefix("$ auditloop ")))
                    assert done.exit_code == 0, f"{line}\n{done.output}"
    table = auditloop.open_store("results").table("fairness_groups")
    assert queried == list(table[["run_period", "group", "impact_ratio"]].itertuples(index=False, name=None))


def test_config_fragments_and_example_projects_are_valid():
    fragments = [
        text
        for page in PAGES
        if page not in (TUTORIAL, PLUGIN)
        for language, text in blocks(page)
        if language == "toml"
    ]
    assert len(fragments) >= 4
    for text in fragments:
        fragment = tomllib.loads(text)
        an_audit = {} if "gaming" in fragment else {"fairness": {}}
        parse_config({"data": {"path": "loans.csv"}} | an_audit | fragment, ROOT / "audit.toml")
    assert len([load_config(path) for path in (ROOT / "examples").glob("*/audit.toml")]) == 8


@pytest.mark.parametrize(("name", "text"), pages().items(), ids=list(pages()))
def test_a_reference_page_is_up_to_date(name, text):
    assert (ROOT / "docs" / name).read_text() == text, "run make docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / path).exists(), path
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / path).read_text().lower(), anchor
