import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support import FAIRNESS, loans, require

import auditloop

HOSTILE = ['<script>alert(1)</script>"', "=cmd|'/c calc'!A1", "</svg><img src=x onerror=alert(2)>", "{{ 7*7 }} [a.b]"]
CUT_OFF = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText)"


def look(path, pdf=None):
    """A page's text, once it has kept to itself and to the width of a phone and of a laptop."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium is not installed")
    with sync_playwright() as playwright:
        page, events = playwright.chromium.launch(executable_path=chromium).new_page(), []
        for kind in ("request", "console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(getattr(event, "url", event)))
        page.goto(path.as_uri())
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.eval_on_selector_all(".scroll", CUT_OFF) == []
        assert page.locator("script, img, iframe, foreignObject, [onerror]").count() == 0
        assert page.locator("figure").count() == page.locator("figure:has(.role-mark path, .role-mark line)").count()
        assert events == [path.as_uri()]
        if pdf:
            page.pdf(path=pdf)
        return page.inner_text("body"), page.locator("svg text").all_text_contents()


@pytest.mark.xdist_group("demo")
def test_the_demos_pages_are_small_offline_and_fit_any_screen(demo, tmp_path):
    reports = [Path(line.strip()) for line in demo.stdout.splitlines() if line.endswith("report.html")]
    assert len(reports) == 3
    for report in reports:
        text, charted = look(report, tmp_path / "report.pdf")
        assert text.index("What needs attention") < 600
        findings = auditloop.open_store(report.parent).table("findings")
        assert findings["message"][0] in text[:2000]
        assert text.count("What it cannot show") == findings["audit"].nunique()
        assert charted
        assert report.stat().st_size < 3_000_000
        assert report.parents[2].name in look(report.parents[2] / "index.html")[0]
    assert "as the team sees it" in look(reports[1])[1]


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
    gaming = 'id = "id"\n[gaming]\nagent = "branch"\noutcome = "waived"\ncovariates = ["debt"]\n'
    shown = look(Path(project.write(FAIRNESS + gaming, loans_csv=frame).run().report))
    run = project.write(FAIRNESS + gaming + "[report]\nmin_cell = 20").run()
    hidden = look(Path(run.report))
    assert ("17.6%" in shown[0], "other" in shown[1]) == (True, True)
    assert ("17.6%" in hidden[0], "other" in hidden[1]) == (False, False)
    assert run.table("gaming_review")["id"].str.startswith("person-").all()
    assert "person-" not in Path(run.report).read_text()
