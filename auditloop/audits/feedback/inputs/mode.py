"""With no `mode`, a log whose labels are complete is replayed, and any other is audited as observed."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from auditloop.audits.feedback.config import FeedbackConfig, Mode
from auditloop.audits.feedback.inputs.complete_labels import side_lacking_labels, side_with_filled_labels
from auditloop.audits.feedback.inputs.review_band import outright_decisions, review_band
from auditloop.core.roles import Roles
from auditloop.core.selective_labels import LabelCounts
from auditloop.data.engine.partitions import Rows


def choose_mode(config: FeedbackConfig, roles: Roles, read_rows: Callable[[], Rows]) -> Mode:
    """The rows are read only if the config leaves both modes possible."""
    if config.mode:
        return config.mode
    if config.needs_a_replay or not roles.decision or not roles.label:
        return "replay"
    if not roles.time:
        return "observed"
    rows = read_rows()
    by_period = rows.add_up(partial(_count_labels, roles, review_band(rows, roles)))
    if not by_period:
        return "replay"
    periods = list(by_period.values())
    is_selective = side_lacking_labels(periods) or side_with_filled_labels(LabelCounts.total(periods))
    return "observed" if is_selective else "replay"


def _count_labels(roles: Roles, band: tuple[str, ...], frame: pd.DataFrame) -> dict[str, LabelCounts]:
    label = roles.verdicts(frame, "label")
    decision = np.where(roles.is_mature(frame), outright_decisions(frame, roles, band), np.nan)
    return LabelCounts.by_period(label, decision, roles.periods(frame))
