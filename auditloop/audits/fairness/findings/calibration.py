"""Findings on whether the same score means the same risk in each group."""

import numpy as np

from auditloop.audits.fairness.methods.calibration import MIN_ROWS, CalibrationGap
from auditloop.audits.fairness.methods.contrast import GroupContrast
from auditloop.audits.fairness.report import messages
from auditloop.core.findings import About, Findings


def judge_calibration(
    findings: Findings, contrast: GroupContrast, gap: CalibrationGap, lacks_labels: bool, is_reference_misjudged: bool
) -> None:
    """The size of the gap is judged, whichever way it runs. `lacks_labels` is whether many rows have none."""
    about = About.one_group(contrast.attribute, gap.group)
    if gap.difference is None:
        message = messages.no_calibration(min_rows=MIN_ROWS)
        findings.add("calibration", about, message, crossed=None, unit="points")
        return
    difference, low, high = gap.difference
    is_underrated = difference > 0
    message = messages.calibration_gap(reference=gap.reference, is_underrated=is_underrated)
    if low * high > 0 and is_reference_misjudged:
        misjudged = messages.score_misjudges_reference(reference=gap.reference, is_underrated=not is_underrated)
        message = message.then(misjudged)
    elif low * high > 0:
        message = message.then(messages.score_misjudges(is_underrated=is_underrated))
    if lacks_labels:
        message = message.then(messages.labelled_rows_only())
    # In the direction of the estimate, so that an end under 0 says that the gap could run the other way.
    ends = [low, high] if is_underrated else [-high, -low]
    findings.judge(
        "calibration",
        about,
        message,
        abs(difference),
        *np.clip(ends, -1, 1),
        unit="points",
        n=min(gap.n, gap.reference_n),
        affected=gap.n,
    )
