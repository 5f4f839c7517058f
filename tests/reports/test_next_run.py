"""When a run is overdue. The expected days are from a calendar."""

from datetime import UTC, date, datetime, timedelta

import pytest

from auditloop.core.periods import Period
from auditloop.reports.portfolio.next_run import next_run


def expected(made_on, cron=None, unit="month", zone="UTC"):
    """`made_on` has each period's day. Runs are made at 07:00."""
    audited = [(datetime.fromisoformat(f"{day}T07:00Z"), Period.parse(label, unit)) for label, day in made_on.items()]
    return next_run(audited, max(made for made, _ in audited), cron, zone, zone)


ON_THE_TENTH = {"2024-01": "2024-02-10", "2024-02": "2024-03-10", "2024-03": "2024-04-10"}


@pytest.mark.parametrize(
    ("cron", "due"),
    [
        ("0 6 2 * *", "2024-05-02"),
        ("@monthly", "2024-05-01"),
        ("0 6 * * *", "2024-05-01"),
        ("0 6 1 */3 *", "2024-07-01"),
    ],
)
def test_a_cron_is_due_once_the_next_period_has_ended(cron, due):
    run = expected({"2024-03": "2024-04-02"}, cron)
    assert (run.basis, run.period, str(run.due)) == ("cron", "2024-04", due)


def test_a_cron_is_in_its_zone_and_has_a_day_to_finish():
    run = expected({"2024-03": "2024-04-02"}, "0 6 2 * *", zone="Asia/Tokyo")
    assert run.overdue_from == datetime(2024, 5, 2, 21, tzinfo=UTC)


def test_auditing_an_old_period_again_does_not_put_it_off():
    assert expected({"2024-03": "2024-04-02", "2024-01": "2024-08-20"}, "0 6 2 * *").due == date(2024, 5, 2)


def test_only_a_cron_that_looks_again_gets_the_usual_lag():
    assert expected(ON_THE_TENTH, "0 6 * * *").due == date(2024, 5, 10)
    assert expected(ON_THE_TENTH, "0 6 2 * *").due == date(2024, 5, 2)


def test_runs_of_all_rows_are_due_only_by_a_cron():
    made = datetime(2024, 4, 2, 7, tzinfo=UTC)
    assert next_run([], made, "0 6 2 * *", "UTC", "UTC").due == date(2024, 5, 2)
    assert next_run([], made, None, "UTC", "UTC") is None


@pytest.mark.parametrize("cron", [None, "not a cron at all"])
def test_a_routine_is_due_after_its_usual_lag(cron):
    run = expected(ON_THE_TENTH, cron)
    assert (run.basis, run.period, run.due) == ("pace", "2024-04", date(2024, 5, 10))
    assert run.overdue_from == datetime(2024, 5, 10, 7, tzinfo=UTC) + timedelta(days=7.5)


def test_months_that_are_audited_each_quarter_are_due_each_quarter():
    made_on = {f"2024-{month:02}": f"2024-{(month + 2) // 3 * 3 + 1:02}-05" for month in range(1, 10)}
    assert expected(made_on).due == date(2025, 1, 5)


@pytest.mark.parametrize(
    "days",
    [["2024-04-10"] * 3, ["2024-03-10", "2024-03-10", "2024-04-10"], ["2024-06-03", "2024-06-04", "2024-06-05"]],
    ids=["one backfill", "two occasions", "working through old months"],
)
def test_no_routine_is_never_overdue(days):
    assert expected(dict(zip(ON_THE_TENTH, days, strict=True))) is None
