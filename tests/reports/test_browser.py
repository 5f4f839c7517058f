"""Pages keep to themselves and to the screen, print whole, and give nothing away."""

import unicodedata
from pathlib import Path

import numpy as np
import pytest
from browsers import LAYOUT_FAULTS, WIDTHS, firefox, in_chromium, printed_text
from support import FAIRNESS, loans

import auditloop

pytestmark = [pytest.mark.slow, pytest.mark.real_charts]
HOSTILE = ['<script>alert(1)</script>"', "=cmd|'/c calc'!A1", "</svg><img src=x onerror=alert(2)>", "{{ 7*7 }} [a.b]"]
PLAN = "Blue Cross Blue Shield Medicare Advantage Preferred Plan of "
STATES = dict(zip("ABCDEF", ["Alabama", "Michigan", "Minnesota", "Montana", "Ohio", "Texas"], strict=True))
# What paper must keep: every heading, headline and figure of a table.
PRINTED = "[...document.querySelectorAll('h1, h2, h3, .says, section td small')].map(each => each.textContent)"


def look(path):
    """A page's text and its charts' labels, once it has kept to itself and to the width of every screen."""
    with in_chromium(path) as page:
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate(LAYOUT_FAULTS) == [], width
        assert page.locator("script, img, iframe, foreignObject, [onerror]").count() == 0
        assert page.locator("figure").count() == page.locator("figure:has(.role-mark path, .role-mark line)").count()
        return page.inner_text("body"), page.locator("svg text").all_text_contents()


def not_printed(texts, pdf):
    def letters(text):
        return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text)))

    printed = letters(printed_text(pdf))
    return [text for text in texts if letters(text) not in printed]


def test_the_demos_pages_are_small_offline_and_fit_any_screen(demo_pages):
    for report in demo_pages.values():
        text, charted = look(report)
        findings = auditloop.open_store(report.parent).table("findings")
        assert text.count("What it cannot show") == findings["audit"].nunique()
        assert charted
        assert report.stat().st_size < 3_000_000
        assert report.parents[2].name in look(report.parents[2] / "index.html")[0]
        with in_chromium(report) as page:
            assert not_printed(page.evaluate(PRINTED), page.pdf()) == []


def test_firefox_lays_them_out_and_prints_them_too(demo_pages, tmp_path):
    with firefox(tmp_path) as browser:
        for report in demo_pages.values():
            browser.open(report)
            assert [browser.evaluate(LAYOUT_FAULTS, width) for width in WIDTHS] == [[], [], []]
            assert not_printed(browser.evaluate(PRINTED, 1280), browser.pdf()) == []


def test_long_names_that_begin_alike_can_be_told_apart_on_any_screen(project, tmp_path):
    frame = loans(months=1, per_month=3000)
    frame["waived"] |= frame["branch"] == "B"
    frame["branch"] = PLAN + frame["branch"].map(STATES)
    gaming = '[gaming]\nagent = "branch"\noutcome = "waived"\ncovariates = ["debt"]\n'
    report = project.write(FAIRNESS.replace('["sex"]', '["branch"]') + gaming, loans_csv=frame).run().report
    _, charted = look(report)
    assert all(any(label.endswith(state) for label in charted) for state in STATES.values())
    with firefox(tmp_path) as browser:
        browser.open(report)
        assert [browser.evaluate(LAYOUT_FAULTS, width) for width in WIDTHS] == [[], [], []]


def test_a_group_has_one_colour_and_the_dark_theme_has_no_dark_ink(demo_pages):
    colours = """name => [...document.querySelectorAll('td:has(.dot)')].filter(cell => cell.innerText == name)
        .map(cell => getComputedStyle(cell.firstChild).backgroundColor)"""
    inks = """[...document.querySelectorAll('p, td, svg text')]
        .map(each => getComputedStyle(each)[each.ownerSVGElement ? 'fill' : 'color'])"""
    with in_chromium(demo_pages["adult"], color_scheme="dark") as page:
        women, men = page.evaluate(colours, "Women"), page.evaluate(colours, "Men")
        assert len(women) > 3 and len({*women}) == len({*men}) == 1 and women[0] != men[0]
        for section in ("#fairness", "#recourse", "#strategic"):
            marks = page.locator(f"{section} .role-mark path")
            assert women[0] in marks.evaluate_all("all => all.map(getComputedStyle).flatMap(e => [e.fill, e.stroke])")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 30)"
        assert min(sum(map(int, ink[4:-1].split(", "))) for ink in set(page.evaluate(inks))) > 400


def test_hostile_values_and_column_names_stay_text(project):
    frame = loans(months=3, per_month=800)
    frame["sex"] = frame["sex"].map({"female": HOSTILE[0], "male": HOSTILE[1]})
    frame["branch"] = frame["branch"].replace("A", HOSTILE[2])
    frame["waived"] |= frame["branch"] == HOSTILE[2]
    frame["approved"] &= (frame["sex"] == HOSTILE[1]) | (frame["debt"] < 10)
    config = f"""
    {FAIRNESS.replace('["sex"]', f"['{HOSTILE[2]}']")}
    label = "repaid"
    [model]
    train = "logistic"
    features = ['{HOSTILE[3]}', "debt", '{HOSTILE[2]}']
    [recourse]
    [feedback]
    mode = "observed"
    [gaming]
    agent = "branch"
    outcome = "waived"
    covariates = ['{HOSTILE[3]}']
    """
    project.write(config, loans_csv=frame.rename(columns={"sex": HOSTILE[2], "income": HOSTILE[3]}))
    assert set(project.backfill("2023-02", "2023-03").values()) == {"succeeded"}
    text, charted = look(next(project.store.glob("loans/2023-03/*/report.html")))
    assert all(each in text for each in HOSTILE)
    assert any(label.startswith("<script>") for label in charted)
    assert HOSTILE[0] in look(project.store / "loans" / "index.html")[0]


def test_small_cells_are_hidden_and_no_individual_appears(project):
    frame = loans(per_month=100).assign(id=lambda rows: "person-" + rows["id"])
    frame["sex"] = np.where(frame.index < 17, "other", frame["sex"])
    frame["approved"] = np.where(frame.index < 17, frame.index < 3, frame["approved"]).astype(int)
    gaming = 'id = "id"\n[gaming]\nagent = "branch"\noutcome = "waived"\ncovariates = ["debt"]\nreview = 5\n'
    shown = look(Path(project.write(FAIRNESS + gaming, loans_csv=frame).run().report))
    run = project.write(FAIRNESS + gaming + "[report]\nmin_cell = 20").run()
    hidden = look(Path(run.report))
    assert ("17.6%" in shown[0], "other" in shown[1]) == (True, True)
    assert ("17.6%" in hidden[0], "other" in hidden[1]) == (False, False)
    assert run.table("gaming_review")["id"].str.startswith("person-").all()
    assert "person-" not in Path(run.report).read_text()
