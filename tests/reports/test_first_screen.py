"""What the first screen makes of findings and headlines, whichever audit gives them."""

import base64
import csv
import math
import re
from pathlib import Path

import pytest
from markup import decided, file_names, inside, items_of, text_of
from support import FAIRNESS

from auditloop import AuditResult, Limit
from auditloop.audits import About, Audit, Check, Findings, registry
from auditloop.core.result import FINDINGS
from auditloop.core.wording.figures import count, in_unit, ratio, span
from auditloop.data.quality.gate import VALIDATION
from auditloop.reports import downloads
from auditloop.reports.kit.headlines import Headline, confidence_text
from auditloop.reports.kit.view import Grid, IntervalCell
from auditloop.reports.page import render_run
from auditloop.store.manifest import Manifest

pytestmark = pytest.mark.usefixtures("chart_specs")
CROSSED = (0.5, 0.4, 0.6)
OPEN = (0.84, 0.72, 0.96)
WITHIN = (0.9, 0.85, 0.95)


class Waiting(Audit):
    name = "waiting"
    title = "Waits"
    checks = {"ratio": Check("Ratio", Limit(min=0.8)), "gap": Check("Gap", Limit(max=0.1))}


def ratios(**estimates):
    findings = Findings("waiting", Waiting.built_in_limits())
    for group, estimate in estimates.items():
        findings.judge("ratio", About.one_group("desk", group), f"Of {group}.", *estimate, unit="ratio")
    return findings


@pytest.fixture
def draw(monkeypatch):
    """The page of some findings. `headline` makes the audit's one headline from their rows."""
    monkeypatch.setattr(registry, "in_order", lambda names: [Waiting] if "waiting" in names else [])

    def draw(findings, headline=None):
        if headline:
            monkeypatch.setattr(Waiting, "headlines", lambda source: [headline(source.findings("waiting"))])
        tables = {FINDINGS.name: AuditResult.of(findings, {}).tables["findings"], VALIDATION.name: VALIDATION.build()}
        manifest = Manifest(
            name="waits",
            period="all",
            run_id="",
            created="",
            as_of="",
            seed=0,
            exit_code=0,
            stages={"waiting": {"status": "succeeded"}},
            findings={},
            config={"name": "waits", "report": {"min_cell": 0}},
            versions={},
            outputs={f"{name}.parquet": "" for name in tables},
        )
        return render_run(manifest, tables.__getitem__)

    return draw


def top_of(page):
    (header,) = inside(page, "header")
    return header


def numbers_in(markup):
    return list(map(int, re.findall(r"\d+", text_of(markup))))


def test_the_undetermined_findings_are_one_line_whose_counts_agree(draw):
    findings = ratios(first=CROSSED, fine=WITHIN, **{f"open{letter}": OPEN for letter in "abcdefghij"})
    on_the_data = Findings("data", {})
    on_the_data.add("ages", About("age"), "Some ages look odd.", None)
    page = draw([*findings, *on_the_data], lambda rows: Headline([rows[0], rows[2], rows[3]], "The first."))
    top = top_of(page)
    (line,) = inside(top, "p", "unsettled")
    (tally,) = inside(top, "p", "tally")
    assert numbers_in(line) == [11, 10, 1]
    assert numbers_in(tally)[:4] == [13, 1, 11, 1]
    assert "Of open" not in top
    for anchor, n_undetermined in zip(re.findall(r'href="#(\w+)"', line), [10, 1], strict=True):
        linked = page.partition(f'id="{anchor}"')[2].partition("</section>")[0]
        assert linked.count('class="badge undetermined"') == n_undetermined


@pytest.mark.parametrize("estimate", [WITHIN, OPEN], ids=["ok", "undetermined"])
def test_a_headline_that_crosses_no_limit_is_shown_briefly_and_is_no_all_clear(draw, estimate):
    def significant(rows):
        return Headline(rows, "A significant gap.", "From here to there", next_step="Act now.", also=["another gap"])

    top = top_of(draw(ratios(north=estimate), significant))
    (notable,) = inside(top, "ul", "notable")
    assert "A significant gap." in notable and "From here to there" in notable
    assert "Act now." not in top and "nother gap" not in top and not inside(top, "ol", "items")
    assert list(map(text_of, inside(top, "h3"))) == ["No limit was crossed, but this is not an all-clear"]
    assert 'class="badge ok"' not in notable


@pytest.mark.parametrize("estimate", [CROSSED, WITHIN])
def test_a_remedy_goes_with_the_gap_that_it_narrows_and_not_with_a_graver_one(draw, monkeypatch, estimate):
    findings = ratios(north=estimate)
    findings.judge("gap", About.one_group("desk", "south"), "Errors.", 0.5, 0.4, 0.6, unit="points")
    findings.judge("gap", About("the model"), "A gain.", 0.5, 0.4, 0.6, unit="points")

    def headlines(source):
        by_group = {finding["group"]: [finding] for finding in source.findings("waiting")}
        return [
            Headline(by_group["south"], "Errors.", next_step="Review the errors.", harm=3),
            Headline(by_group["north"], "Rates.", next_step="Find the cause.", harm=2),
            Headline(by_group[None], "Another model.", next_step="Try.", mends="desk", mends_checks=["waiting.ratio"]),
        ]

    monkeypatch.setattr(Waiting, "headlines", headlines)
    (items,) = inside(top_of(draw(findings)), "ol", "items")
    errors, second = map(text_of, inside(items, "li"))
    assert "Review the errors." in errors and "Another model." not in errors
    assert "Another model." in second
    assert ("Rates." in second) == (estimate == CROSSED)


def test_only_a_run_with_nothing_to_tell_reads_as_all_clear(draw):
    assert list(map(text_of, inside(top_of(draw(ratios(north=WITHIN))), "h3"))) == ["No limit was crossed"]


@pytest.mark.parametrize(("related", "is_qualified"), [(OPEN, True), (CROSSED, False)])
def test_a_related_line_says_when_it_is_not_all_settled(draw, related, is_qualified):
    page = draw(ratios(north=CROSSED, south=related), lambda rows: Headline(rows, "North.", also=["south too"]))
    (line,) = [fact for fact in inside(top_of(page), "dd") if "South too" in fact]
    assert ("1 of this item's findings is undetermined" in text_of(line)) == is_qualified


def test_the_worst_case_is_of_all_groups_and_in_its_unit(draw):
    findings = ratios(north=WITHIN, south=OPEN)
    findings.judge("gap", About.one_group("desk", "north"), "A gap.", 0.02, 0, 0.052, unit="standard deviations")
    (unseen,) = inside(top_of(draw(findings)), "ul", "unseen")
    assert list(map(text_of, inside(unseen, "li")))[:2] == [
        "Ratio: it could be as low as 0.72, for south.",
        "Gap: it could be as high as 0.05 standard deviations, for north.",
    ]


@pytest.mark.parametrize(
    ("low", "high", "options", "sentence"),
    [
        (7, 21, {}, "95% confidence interval: 7 to 21"),
        (142_163, None, {"confidence": 0.9}, "90% confidence bound: at least 142,163"),
        (7, math.inf, {}, "95% confidence bound: at least 7"),
        (None, 21, {}, "95% confidence bound: at most 21"),
        (None, None, {}, ""),
    ],
)
def test_how_sure_names_the_interval_or_the_bound(low, high, options, sentence):
    assert confidence_text({"low": low, "high": high, "status": "warn"}, count, **options) == sentence


@pytest.mark.parametrize(
    ("unit", "shown"),
    [("share", "5.2%"), ("points", "5.2 points"), ("ratio", "0.05"), ("amount", "0.052"), (None, "0.052")],
)
def test_a_figure_is_shown_in_its_unit(unit, shown):
    assert in_unit(unit)(0.052) == shown


def test_a_csv_file_has_both_ends_of_an_interval_and_no_figure_of_a_hidden_row():
    rows = [["a", IntervalCell("0.50", span(0.4, 0.6, ratio)), "1,200"], ["b", IntervalCell("9", span(7, None, count))]]
    link = downloads.as_link(Grid(["Group", "Ratio", "Rows"], [*rows, ["c", "hidden"]]))
    lines = base64.b64decode(link.partition(",")[2]).decode("utf-8-sig").splitlines()
    assert list(csv.reader(lines)) == [
        ["Group", "Ratio", "Ratio, from", "Ratio, to", "Rows"],
        ["a", "0.50", "0.40", "0.60", "1200"],
        ["b", "9", "7", "", ""],
        ["c", "hidden", "", "", ""],
    ]


def test_every_download_has_its_own_file_name():
    links = [f'<a download="{stem}.csv">' for stem in ("rates", "Rates", "rates-2", "table", "table")]
    page = downloads.with_unique_file_names('<section id="waiting">' + "".join(links))
    assert file_names(page) == ["rates.csv", "Rates-2.csv", "rates-2-2.csv", "waiting.csv", "waiting-2.csv"]


def test_a_month_lists_the_worse_ratio_first(project):
    frame = decided(a=(990, 2000), b=(760, 2000), c=(1000, 2000), d=(500, 2000))
    report = project.write(FAIRNESS, loans_csv=frame).run(period="2023-01").report
    (crossed,) = items_of(report)
    (notable,) = inside(Path(report).read_text(), "ul", "notable")
    ratios_told = [re.findall(r"\b0\.(?:50|76)\b", text_of(item)) for item in (crossed, notable)]
    assert ratios_told == [["0.50"], ["0.76"]]


def test_a_clean_run_says_so_and_what_it_cannot_rule_out(project):
    run = project.write(FAIRNESS, loans_csv=decided(female=(2450, 5000), male=(2500, 5000))).run()
    least = run.table("findings").query("check == 'impact_ratio'")["low"].item()
    top = text_of(top_of(Path(run.report).read_text()))
    assert "No limit was crossed" in top and "What needs attention" not in top and "all-clear" not in top
    (worst_case,) = re.findall(r"it could be as low as ([\d.]+), for female", top)
    assert float(worst_case) == pytest.approx(least, abs=0.005)
    assert "by sex, and by nothing else" in top
