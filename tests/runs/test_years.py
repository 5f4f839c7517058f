"""A simulated year of scheduled audits for each team, and its quiet twin. benchmarks/years has the scripts."""

import pytest
from support import only_in_full
from years import checks
from years.player import play
from years.teams import YEARS

SEED = 0
HARMED = [only_in_full(year) if year.name in ("police", "employer", "payer") else year for year in YEARS]
# A year with harms is held to warning of nothing else, too. So CI plays only the quickest twin.
TWINS = [year.twin() if year.name == "clinics" else only_in_full(year.twin()) for year in YEARS]
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("year", HARMED, ids=lambda year: year.title)
def test_each_month_the_report_the_history_the_export_and_the_webhook_tell_what_is_true(year, tmp_path):
    months = play(year, SEED, tmp_path)
    assert checks.problems(year, months) == []
    assert checks.anything_warns(months)


@pytest.mark.parametrize("year", TWINS, ids=lambda year: year.title)
def test_a_year_with_nothing_planted_stays_quiet(year, tmp_path):
    months = play(year, SEED, tmp_path)
    assert checks.problems(year, months) == []
    assert not checks.anything_warns(months)
