"""What `auditloop check` does: raise what can be known to go wrong, and describe the work."""

from functools import partial

import pandas as pd

from auditloop.audits.feedback.config import FeedbackConfig
from auditloop.audits.feedback.inputs.complete_labels import history_to_replay
from auditloop.audits.feedback.inputs.history import periods_in, require_a_period
from auditloop.audits.feedback.inputs.log import LogReader
from auditloop.core.errors import InputError
from auditloop.core.roles import Roles
from auditloop.data.engine.partitions import Rows


def check_observed(rows: Rows, config: FeedbackConfig, roles: Roles) -> str:
    reader = LogReader.of(rows, config, roles)
    reader.require_valid_propensities(rows)
    periods = rows.add_up(partial(_distinct_periods, config, roles))
    require_a_period(periods)
    return f"bounds for {len(periods)} period(s)"


def check_replay(rows: Rows, config: FeedbackConfig, roles: Roles, is_of_a_period: bool) -> str:
    history = history_to_replay(rows.whole(), config, roles)
    n_periods = len(history.periods)
    n_needed = config.periods_needed
    if n_periods < n_needed:
        if is_of_a_period:
            return f"no replay yet, since that takes {n_needed} periods"
        raise InputError(
            f"A replay needs {n_needed} periods, and the data has {n_periods}. "
            "Use a shorter data.period, or fewer feedback.initial_periods."
        )
    n_rounds = n_periods - n_needed + 1
    n_arms = len(config.policies) * len(config.thresholds)
    n_models = 1 + (n_rounds - 1) * n_arms  # all arms share the model of round 0
    n_fits = n_models * (config.trials + 1)
    n_features = len(history.features if config.trainer else history.encoder.features)
    return f"{n_rounds} rounds on {n_features} features, at most {n_fits:,} model fits"


def _distinct_periods(config: FeedbackConfig, roles: Roles, frame: pd.DataFrame) -> set[str]:
    periods = periods_in(frame, config, roles)
    return set(periods.categories)
