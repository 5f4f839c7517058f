"""When an accepted breach has got surely worse: a later confidence interval lies wholly beyond the accepted one.

The later interval is the monitor's confidence sequence, which holds in all periods at once, or a single period's,
widened by a Bonferroni correction for twelve looks. Each errs on the bad side with probability 2.5% in a year, as
does the accepted interval.
"""

from statistics import NormalDist

from auditloop.reports.kit.view import Row
from auditloop.stats.estimate import ALPHA, Z
from auditloop.store.log.events import Decision, OfAPeriod
from auditloop.store.register.closing import unlike_measurement
from auditloop.store.register.timelines import StoreState, order_of

LOOKS = 12
WIDENING = NormalDist().inv_cdf(1 - ALPHA / 2 / LOOKS) / Z


def first_worse(acceptance: Decision, state: StoreState) -> OfAPeriod | None:
    """The first run made since, of the latest period at the time or a later one, that shows it."""
    accepted = acceptance.snapshot
    for run in state.current:
        is_new = run.place.id > acceptance.run.id and order_of(run.place) >= order_of(acceptance.run)
        if not is_new or unlike_measurement(accepted, run):
            continue
        pooled = state.pooled(acceptance.key, run.place.period)
        own = run.findings.get(acceptance.key)
        if pooled and is_beyond(pooled, accepted.standing):
            return run.place
        if own and is_beyond(own, accepted.standing, WIDENING):
            return run.place
    return None


def is_beyond(later: Row, accepted: Row, widening: float = 1) -> bool:
    """A figure with no interval, or in another unit, never is."""
    side = accepted["limit_side"]
    if side is None or later["unit"] != accepted["unit"]:
        return False
    best_end, worst_end = ("high", "low") if side == "min" else ("low", "high")
    best = later[best_end]
    worst_accepted = accepted[worst_end]
    centre = later[worst_end] if later["value"] is None else later["value"]
    if best is None or worst_accepted is None or centre is None:
        return False
    if widening != 1:
        best = centre + widening * (best - centre)
    return best < worst_accepted if side == "min" else best > worst_accepted
