"""Labels whose cases stand for all cases, for the tests that condition on a label.

Where the decision selects who has a label, it is a collider. A stricter standard for one group makes its accepted
cases differ from the others' in features and in outcomes, though the groups do not.
"""

import numpy as np

from auditloop.audits.feedback.inputs.log import DecisionLog
from auditloop.core.selective_labels import MAX_UNLABELLED
from auditloop.stats.seeds import generator


def representative_labels(log: DecisionLog, is_mature: np.ndarray, seed: int) -> np.ndarray | None:
    """By row, with NaN for those that are left out. None if the labels are selective, and no holdout mends that.

    A holdout is thinned, together with the accepted, until every case has the same probability of being kept.
    """
    bad = np.where(is_mature, log.bad, np.nan)
    declined = log.declined & is_mature
    accepted = log.accepted & is_mature
    if not declined.any() or not accepted.any():
        return bad
    is_unlabelled = np.isnan(bad)
    if abs(is_unlabelled[declined].mean() - is_unlabelled[accepted].mean()) <= MAX_UNLABELLED:
        return bad

    propensity = log.propensity[declined]
    released = log.released & is_mature
    if not released.any() or not (propensity > 0).all():
        return None
    if is_unlabelled[accepted | released].mean() > MAX_UNLABELLED:
        return None
    inclusion = np.where(released, log.propensity, 1)
    draws = generator(seed, "representative labels").random(len(bad))
    is_kept = (accepted | released) & (draws < propensity.min() / inclusion)
    return np.where(is_kept, bad, np.nan)
