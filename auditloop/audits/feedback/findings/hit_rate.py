"""The outcome test's verdicts, for a log in which only the declined have labels, as with searches."""

from auditloop.audits.feedback.methods.log_summary import PooledPeriods
from auditloop.audits.feedback.methods.outcome_test import MIN_SEARCHES, OutcomeTest, can_be_tested, outcome_tests
from auditloop.audits.feedback.report import hit_rate_messages as messages
from auditloop.core.findings import About, Findings, Limits

ERROR_RATE_CHECKS = ("fpr_true", "fpr_figure", "fpr_ratio")


def add_outcome_tests(findings: Findings, pooled: PooledPeriods, attributes: list[str]) -> None:
    for attribute in attributes:
        searched = {}
        for segment, sums in pooled.sums.items():
            if segment.attribute == attribute and segment.group and sums.n.declined:
                searched[segment.group] = sums
        testable = {group: sums for group, sums in searched.items() if can_be_tested(sums)}
        tests = outcome_tests(testable, findings.limits["hit_rate"].bound)
        for test in tests:
            _add_test(findings, attribute, test, pooled.span)
        for group, sums in searched.items():
            if tests and group in testable:
                continue
            message = messages.hit_rate_untested(min_cases=MIN_SEARCHES)
            findings.add("hit_rate", About.one_group(attribute, group), message, None, unit="ratio", n=sums.n.declined)


def note_no_limit_on_hit_rates(findings: Findings, limits: Limits | None) -> None:
    """A limit that was set must not pass in silence."""
    is_tested = any(finding.check == "hit_rate" for finding in findings)
    if "feedback.hit_rate" in (limits or {}) and not is_tested:
        findings.add("hit_rate", About("the hit rates"), messages.no_outcome_test(), None, unit="ratio")


def drop_unasked_error_rates(findings: Findings, limits: Limits | None) -> None:
    """Where the accepted have no labels, an error rate is judged only against a limit of the user's."""
    unasked = [check for check in ERROR_RATE_CHECKS if f"feedback.{check}" not in (limits or {})]
    findings[:] = [finding for finding in findings if finding.check not in unasked]


def _add_test(findings: Findings, attribute: str, test: OutcomeTest, span: tuple[str, str]) -> None:
    value, low, high = test.hit_ratio
    limit = findings.limits["hit_rate"]
    crossed = limit.crossed(low, high)
    if crossed and test.is_searched_more:
        verdict = messages.lower_bar()
    elif crossed or (crossed is None and value < limit.bound and test.search_ratio.high < 1):
        crossed = None
        verdict = messages.lower_hit_rate_alone()
    elif crossed is None:
        verdict = messages.hit_rate_open()
    else:
        verdict = messages.hit_rate_within_limit()
    message = messages.hit_rates(
        span=span,
        reference_group=test.reference.group,
        hit_rate=test.group.hit_rate,
        reference_hit_rate=test.reference.hit_rate,
        decline_rate=test.group.search_rate.value,
        reference_decline_rate=test.reference.search_rate.value,
    )
    findings.add(
        "hit_rate",
        About.one_group(attribute, test.group.group),
        message.then(verdict),
        crossed,
        value=value,
        low=low,
        high=high,
        unit="ratio",
        n=min(test.group.n_searched, test.reference.n_searched),
        affected=test.group.n_searched,
    )
