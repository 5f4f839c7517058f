"""How often an acceptance lapses in a simulated year: months are binomial, and the real monitor pools them."""

from datetime import date

import numpy as np
import pytest
from support import FULL
from test_ledger import KEY, month, runs_of

from auditloop.monitor.standing import assess
from auditloop.store.log.events import Decision, OfAPeriod
from auditloop.store.register.snapshots import snapshot_of
from auditloop.store.register.timelines import CurrentRun, StoreState
from auditloop.store.register.worsening import WIDENING, first_worse, is_beyond

YEARS = 300 if FULL else 10
RATIO = 0.6


def simulated(ratios, rows, rng):
    """Each month's ratio is that of two binomial rates."""
    n = rows // 2
    ratios = np.array(ratios)
    drawn = rng.binomial(n, 0.4 * ratios) / rng.binomial(n, 0.4, len(ratios))
    return runs_of(*[month(ratio, rows) for ratio in drawn])


def state_of(runs):
    current = [CurrentRun(OfAPeriod(period=run.label, id=run.label.zfill(3)), run) for run in runs]
    return StoreState("index", current[-1].place.id, current, assess(runs), [], {})


def lapses(runs, n_before):
    """None if there was no breach to accept."""
    before = state_of(runs[:n_before])
    if not before.ledger.standings[KEY].is_open:
        return None
    snapshot = snapshot_of(before.ledger.episodes[KEY][-1], before)
    decided = {"state": "accepted", "by": "Ann", "due": date.max, "note": None}
    acceptance = Decision(item="", key=KEY, timeline="", run=before.current[-1].place, snapshot=snapshot, **decided)
    return first_worse(acceptance, state_of(runs)) is not None


def share_of_lapses(n_before, rows, later):
    rng = np.random.default_rng(0)
    years = [lapses(simulated([RATIO] * n_before + [later] * 12, rows, rng), n_before) for _ in range(YEARS)]
    accepted = [lapsed for lapsed in years if lapsed is not None]
    print(f"{n_before} months of {rows} rows, then {later}: {sum(accepted)} of {len(accepted)} lapse")
    return np.mean(accepted)


@pytest.mark.parametrize(("n_before", "rows"), [(1, 2000), (12, 2000), (6, 400)])
def test_a_harm_that_stays_as_it_was_seldom_ends_an_acceptance(n_before, rows):
    assert share_of_lapses(n_before, rows, RATIO) <= 0.05


def test_a_harm_that_gets_worse_ends_it():
    assert share_of_lapses(3, 2000, 0.45) >= 0.8


@pytest.mark.parametrize("accepted_error", [0.01, 0.3, 1, 3])
def test_a_figure_that_is_not_pooled_seldom_ends_it_however_exact_the_accepted_one(accepted_error):
    rng = np.random.default_rng(0)

    def figure(error):
        value = rng.normal(0, error)
        return {"value": value, "low": value - 1.96 * error, "high": value + 1.96 * error, "unit": "number"}

    years = []
    for _ in range(2000):
        accepted = figure(accepted_error) | {"limit_side": "max"}
        years.append(any(is_beyond(figure(1), accepted, WIDENING) for _ in range(12)))
    print(f"Accepted with {accepted_error} of a period's standard error: {np.mean(years):.1%} lapse")
    assert np.mean(years) <= 0.05
