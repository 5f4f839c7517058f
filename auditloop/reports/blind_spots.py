"""What a run that crosses no limit cannot rule out."""

import math
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

from auditloop.audits import registry
from auditloop.core.findings import is_tipped
from auditloop.core.wording.figures import in_unit
from auditloop.core.wording.names import joined
from auditloop.reports.kit.view import Row, Source, having
from auditloop.reports.messages import check_of, subject_of

MAX_QUESTIONS = 3  # of one check


def blind_spots(source: Source, findings: list[Row], audits: Sequence[str]) -> list[str]:
    """For each check that some group passed, the worst that it leaves possible. Then what was not asked at all."""
    lines = []
    for of_check in _by_check(source.shown(findings), audits):
        tipped = list(filter(is_tipped, of_check))
        if tipped:
            lines.append(_with_unknown_rows(tipped, source))
            continue
        passed = having(of_check, status="ok")
        if not passed:
            continue
        line = _worst_case(of_check, source)
        if line is None:
            lines += _one_message_each(passed)
        else:
            lines.append(line)

    if source.protected:
        attributes = map(source.names.column, source.protected)
        lines.append(f"Groups were compared by {joined(attributes)}, and by nothing else.")
    absent = []
    for name in registry.names():
        if name not in audits:
            absent.append(name)
    if absent:
        lines.append(f"These audits were not run: {joined(absent)}.")
    return lines


def _one_message_each(passed: list[Row]) -> list[str]:
    """One for each question that the check asked, such as an outcome."""
    by_detail: dict[str | None, str] = {}
    for finding in passed:
        by_detail.setdefault(finding["detail"], finding["message"])
    return list(by_detail.values())[:MAX_QUESTIONS]


def _by_check(findings: list[Row], audits: Sequence[str]) -> list[list[Row]]:
    """These audits' findings that have a limit."""
    by_check = defaultdict(list)
    for finding in findings:
        audit = finding["audit"]
        has_limit = finding["limit"] is not None
        if has_limit and audit in audits:
            check = (audit, finding["check"])
            by_check[check].append(finding)
    return list(by_check.values())


def _with_unknown_rows(tipped: list[Row], source: Source) -> str:
    """Their confidence intervals are of the known rows, and so are no bound."""
    check = check_of(tipped[0], source.config)
    subject = subject_of(tipped[0], source)
    if len(tipped) > 1:
        subject += " and others"
    return f"{check.title}: with the rows of unknown group, it could be past its limit for {subject}."


def _worst_case(findings: list[Row], source: Source) -> str | None:
    """The worst end of any confidence interval of one check, an undetermined finding's too."""
    check = check_of(findings[0], source.config)
    if check.limit.side == "min":
        end = "low"
        worst_of = min
    else:
        end = "high"
        worst_of = max
    bounded = []
    for finding in findings:
        if finding[end] is not None:
            bounded.append(finding)
    if not bounded:
        return None
    worst = worst_of(bounded, key=itemgetter(end))
    figure = worst[end]
    subject = subject_of(worst, source)
    if math.isinf(figure):
        verdict = "the data sets no bound on it"
    else:
        show = in_unit(worst["unit"], worst["limit"])
        verdict = f"it could be as {end} as {show(figure)}"
    return f"{check.title}: {verdict}, for {subject}."
