"""What a reader comes away with, in Chromium."""

import csv
import json
import re
from pathlib import Path
from urllib.parse import unquote, urlparse

import pandas as pd
import pytest
from browsers import in_chromium, printed_text
from markup import decided
from support import FAIRNESS, GAMING, loans, months

import auditloop
from auditloop.core.wording.names import coloured
from auditloop.reports.kit import charts
from auditloop.reports.templating import environment

pytestmark = [pytest.mark.slow, pytest.mark.real_charts]
COPIED = """table => { getSelection().selectAllChildren(table); return getSelection().toString(); }"""


def tables_of(report):
    return auditloop.open_store(Path(report).parent)


def first_screen(page):
    """The items that are whole on the screen, each as its facts."""
    items = [
        item for item in page.locator(".items > li").all() if sum(map(item.bounding_box().get, ["y", "height"])) <= 800
    ]
    return [facts(item) for item in items]


def facts(item):
    told = zip(item.locator("dt").all_inner_texts(), item.locator("dd").all_inner_texts(), strict=True)
    return {"says": item.locator(".says").inner_text(), **dict(told)}


def linked(page, name):
    return Path(unquote(urlparse(page.get_by_role("link", name=name).first.evaluate("link => link.href")).path))


def test_adult_opens_with_its_gravest_finding_and_how_sure_it_is(demo_pages):
    findings = tables_of(demo_pages["adult"]).table("findings")
    gravest = findings.query("check == 'impact_ratio' and group == 'Female & Black'").iloc[0]
    with in_chromium(demo_pages["adult"]) as page:
        first = first_screen(page)[0]
        assert "Black women" in first["says"] and f"{gravest['value']:.2f}" in first["says"]
        assert "95% confidence interval" in first["How sure"]
        assert f"{gravest['low']:.2f} to {gravest['high']:.2f}" in first["How sure"]
        assert f"{gravest['affected']:,.0f}" in first["How many"]
        items = [facts(item) for item in page.locator(".items > li").all()]
    assert all({"How sure", "How many", "Next step"} <= set(item) for item in items)
    is_assumed = ["Rests on" in item for item in items]
    assert is_assumed == sorted(is_assumed) and is_assumed[-1]


def test_no_page_speaks_as_the_program_does(demo_pages):
    for report in demo_pages.values():
        with in_chromium(report) as page:
            text = " ".join(page.locator("header, section:not(#appendix)").all_inner_texts())
        assert not re.findall(r"capital_gain|assume_unfavourable|the learner|a cost of up to|[Ss]ome action", text)


def test_the_history_shows_the_line_that_fell_and_when(project):
    config = FAIRNESS + '[report]\ntitle = "Car loans"\nnames = { "sex = female" = "Women" }\n'
    project.write(config, loans_csv=months([0.95] * 6 + [0.65] * 4, rows=4000)).backfill("2023-01", "2023-10")
    with in_chromium(next(project.store.glob("loans/2023-10/*/report.html"))) as page:
        assert first_screen(page)[0]["Since when"] == "It began in 2023-07"
        history = linked(page, "History")
    with in_chromium(history) as page:
        card = page.locator(".watched").first
        assert page.inner_text("h1") == "Car loans"
        assert "Women: impact ratio" in card.locator("h4").inner_text()
        assert "2023-07" in card.locator("p").first.inner_text()
        assert {"got worse", "limit", "each period alone", "evidence so far"} <= {
            *card.locator("svg text").all_text_contents()
        }
        alone = card.locator(".mark-symbol.role-mark").last.locator("path").all()
        heights = [round(mark.bounding_box()["y"]) for mark in alone]
    assert heights == [heights[0]] * 6 + [heights[-1]] * 4 and heights[-1] > heights[0] + 30


def test_the_claims_demo_names_its_suspects_and_gives_their_cases_as_a_file(demo_pages):
    with in_chromium(demo_pages["claims"]) as page:
        assert first_screen(page)
        cases = pd.read_csv(linked(page, "review.csv"), dtype=str)
        in_all, *by_agent = page.locator(".items > li, .notable > li").all_inner_texts()
        items = {re.search(r"H\d+", text)[0]: text for text in by_agent}
    assert re.search(r"\d{2},\d{3}", in_all)  # the money at stake
    assert {agent: "Warning" in text for agent, text in items.items()} == {
        "H003": True,
        "H007": True,
        "H021": True,
        "H012": False,
    }
    assert "2023-06" in items["H003"]
    assert set(cases["agent"]) == set(items) and cases["overpaid"].isna().all()
    assert not any(line in demo_pages["claims"].read_text() for line in cases["id"])


def test_wrongly_refused_has_one_meaning_and_a_headline_has_the_stored_figure(demo_pages):
    stored = tables_of(demo_pages["adult"]).table("findings").query("check == 'reinforcing_errors'").iloc[0]
    with in_chromium(demo_pages["adult"]) as page:
        using = page.locator("section:not(#appendix)").filter(has_text="wrongly refused")
        assert using.evaluate_all("all => all.map(section => section.id)") == ["fairness"]
        headline = page.locator(".items > li:has(a[href='#strategic']) .says").inner_text()
    # It is so near the limit that it takes a second decimal to tell them apart.
    assert f"{stored['value']:.2%}" in headline and f"{100 * stored['limit']:g}%" in headline


def test_a_table_has_the_digits_that_tell_and_is_pasted_or_saved_a_row_a_line(project):
    frame = decided(above=(8017, 20_000), below=(7974, 20_000), best=(10_000, 20_000), unknown=(5, 12))
    with in_chromium(project.write(FAIRNESS, loans_csv=frame).run().report) as page:
        pasted = page.locator("#fairness table").first.evaluate(COPIED).strip().splitlines()
        assert re.search(r"unknown[^.\n]*\b12\b", page.inner_text("#fairness"))
        with page.expect_download() as download:
            page.locator("#fairness a.csv").first.click()
        saved = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    rows = {row["Group"]: row for row in csv.DictReader(pasted, delimiter="\t")}
    assert set(rows) == {"above", "below", "best", "unknown"}
    told = [(rows[name]["Impact ratio"].split()[0], rows[name]["Below four fifths"]) for name in ("above", "below")]
    assert told == [("0.802", "no"), ("0.797", "yes")]
    (below,) = [row for row in csv.DictReader(saved) if row["Group"] == "below"]
    assert [below[name] for name in ("Number of applicants", "Number selected", "Selection rate")] == [
        "20000",
        "7974",
        "39.9%",
    ]
    assert float(below["Impact ratio, from"]) < 0.7974 < float(below["Impact ratio, to"])


def test_the_fraud_demo_advises_a_policy_at_the_top_with_its_price(demo_pages):
    policies = tables_of(demo_pages["fraud"]).table("feedback_policies")
    today, best = policies.iloc[0], policies.query("recommended").iloc[0]
    price = f"{today['tpr_net']:.1%} to {best['tpr_net']:.1%}"
    with in_chromium(demo_pages["fraud"]) as page:
        assert any(price in item["Next step"] for item in first_screen(page))
        figures = page.locator("#feedback figure").all()
        chart = max(figures, key=lambda figure: figure.locator(".mark-symbol.role-mark").count())
        marks = [series.locator("path").first for series in chart.locator(".mark-symbol.role-mark").all()]
        assert {mark.evaluate("mark => getComputedStyle(mark).fill") for mark in marks} == {"none"}
        assert len({mark.get_attribute("d") for mark in marks}) == len(marks) > 2
        assert len(chart.locator(".role-legend-label text").all_text_contents()) == len(marks)


def test_a_recourse_story_tells_the_change_and_counts_heads(demo_pages):
    story = tables_of(demo_pages["adult"]).table("recourse_stories").query("rank == 1").iloc[0]
    with in_chromium(demo_pages["adult"]) as page:
        told = page.locator("#recourse .story:has(h4)").first.locator("p").first.inner_text()
    assert all(feature.replace("_", " ") in told for feature in json.loads(story["action"]))
    assert f"{round(story['effectiveness'] * story['n']):,} of {story['n']:,}" in told
    assert f"of {story['favoured_n']:,}" in told


def test_the_readers_names_are_used_everywhere(project):
    frame = loans(per_month=1000).rename(columns={"sex": "sx_cd", "branch": "br_no"})
    frame["sx_cd"], frame["waived"] = (
        frame["sx_cd"].map({"female": "F2", "male": "M1"}),
        frame["waived"] | (frame["br_no"] == "A"),
    )
    config = (
        (FAIRNESS + GAMING).replace('"sex"', '"sx_cd"').replace('"branch"', '"br_no"')
        + """
    paid = "debt"
    [report]
    currency = "EUR"
    [report.names]
    sx_cd = "gender"
    br_no = "office"
    "sx_cd = F2" = "Women"
    "sx_cd = M1" = "Men"
    "br_no = A" = "Aberdeen North"
    """
    )
    with in_chromium(project.write(config, loans_csv=frame).run().report) as page:
        text = " ".join(page.locator("header, section:not(#appendix)").all_text_contents())
    assert all(name in text for name in ("gender", "Women", "Aberdeen North", "EUR"))
    assert not re.findall(r".{0,40}(?:sx.cd|br.no|F2|M1).{0,40}", text)


def test_a_legend_of_shapes_alone_can_be_read_in_the_dark(tmp_path):
    points = [{"label": coloured("Women", 0), "value": 0.2, "series": name} for name in ("raw", "adjusted")]
    chart = charts.intervals("Gaps", points, charts.Axis("Gap"))
    template = environment().from_string('{% extends "base.html" %}{% block body %}{{ svg }}{% endblock %}')
    (tmp_path / "chart.html").write_text(template.render(svg=chart.svg))
    with in_chromium(tmp_path / "chart.html", color_scheme="dark") as page:
        legend = page.locator(".role-legend-symbol path, .role-legend-label text")
        fills = legend.evaluate_all("all => all.map(part => getComputedStyle(part).fill)")
    assert len(fills) == 4
    assert all(sum(map(int, re.findall(r"\d+", fill))) > 400 for fill in fills)


def test_the_history_prints_every_month_and_breaks_its_lines_at_a_missing_one(project):
    frame = months([0.5] * 14, rows=1000)
    frame = frame[frame["applied"] != "2023-05-01"]
    project.write(FAIRNESS, loans_csv=frame).backfill("2023-01", "2024-02")
    with in_chromium(project.store / "loans" / "index.html") as page:
        card = page.locator(".watched").first
        outlines = card.locator(".mark-line.role-mark path").evaluate_all("all => all.map(e => e.getAttribute('d'))")
        periods = card.locator("tbody td:first-child").all_inner_texts()
        page.evaluate("document.querySelectorAll('main > :not(.watched)').forEach(e => e.remove())")
        printed = printed_text(page.pdf())
    assert [outline.count("M") for outline in outlines] == [2, 2]
    assert len(periods) == 14
    assert all(re.search(rf"(?m)^{period} ", printed) for period in periods)
