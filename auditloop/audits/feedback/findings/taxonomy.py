"""One finding for each attribute and bias condition."""

from collections import defaultdict

from auditloop.audits.feedback.methods.bias_taxonomy import CONDITIONS, BiasTest
from auditloop.audits.feedback.methods.taxonomy_power import taxonomy_power
from auditloop.audits.feedback.report import messages
from auditloop.core.findings import About, Findings
from auditloop.core.wording.templates import Message

# Four conditions are tested, and a schedule tests them again with every period. At a false discovery rate of 5%, most
# years would warn of something. So a warning takes a q-value of a tenth of that.
CLEAR_Q_VALUE = 0.005


def add_biases(findings: Findings, tests: list[BiasTest]) -> None:
    families = defaultdict(list)
    for test in tests:
        families[test.attribute, test.condition].append(test)
    attributes = dict.fromkeys(test.attribute for test in tests)
    for attribute in attributes:
        about = About.column(attribute)
        for condition in CONDITIONS:
            family = families[attribute, condition]
            message, crossed = _verdict(condition, family)
            findings.add(f"{condition}_bias", about, message, crossed)


def note_sample(findings: Findings, n_rows: int, n_sampled: int) -> None:
    message = messages.bias_tests_sampled(n_rows=n_rows)
    about = About("the sample")
    findings.add("sample", about, message, False, value=n_sampled, unit="count")


def _verdict(condition: str, tests: list[BiasTest]) -> tuple[Message, bool | None]:
    """Detecting nothing is `ok` only if the tests rule out an effect that matters."""
    if not tests:
        message = messages.bias_untested(condition=condition, reason="no_period_after_training")
        return message, None
    tested = set()
    detected = set()
    for test in tests:
        if test.is_detected is not None:
            tested.add(test.period)
        if test.is_detected:
            detected.add(test.period)
    if not tested:
        message = messages.bias_untested(condition=condition, reason=tests[-1].reason)
        return message, None
    if detected:
        message = messages.bias_detected(
            condition=condition,
            n_detected=len(detected),
            n_periods=len(tested),
        )
        if any(test.q_value <= CLEAR_Q_VALUE for test in tests):
            return message, True
        return messages.bias_weakly_detected(condition=condition, n_periods=len(tested)), None
    message = messages.bias_not_detected(condition=condition, n_periods=len(tested))
    power = taxonomy_power(tests)
    untested = power.untested
    if untested:
        caveat = messages.bias_aspect_untested(aspect=untested.aspect, reason=untested.reason)
        return message.then(caveat), None
    if power.sample_multiple:
        caveat = messages.bias_underpowered(multiple=power.sample_multiple)
        return message.then(caveat), None
    return message, False
