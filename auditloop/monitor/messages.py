"""The wording of the monitor's findings."""

from collections.abc import Sequence

from auditloop.core.definition import OF_THE_DECISIONS
from auditloop.core.findings import Finding
from auditloop.core.periods import ALL
from auditloop.core.wording.figures import in_unit, percent, span
from auditloop.core.wording.names import Names, joined
from auditloop.core.wording.templates import Templates
from auditloop.monitor.change_text import bound_in_words, change_in_words

TEMPLATES = Templates("monitor")
RECORD = "record"  # in `held_by`, in place of a setting
# By the direction of a change.
CHANGES = {"worse": "got worse", "better": "improved", None: "changed"}
# By `onset_kind`.
_ONSETS = {
    "change": "It began in {onset}",
    "new_model": "It was probably there from {onset}, when the way of deciding changed",
    "new_settings": "It was probably there already in {onset}, the first period audited with these settings",
    "estimate": "It probably began in {onset}",
    "first_period": "It was probably there already in {onset}, the first period audited",
    "first_figure": "It was probably there already in {onset}, the first period that has a figure for it",
    "first_found": "It was first found in {onset}",
}
# By `ending`.
_ENDINGS = {
    "within_limit": "It was shown to be back within its limit in {period}.",
    "explained": "The warning was lifted in {period}.",
    "cause_ended": "The warning was lifted in {period}, since the harm behind it was shown to have ended.",
    "no_longer_found": "It was no longer found in {period}.",
    "corrected": "It has left the record, since the periods that it rested on no longer show it.",
    "withdrawn": "It has left the record, since rows that it rested on were withdrawn from the source.",
}
_SETTINGS = {
    "model": "the model",
    "limits": "the limit",
    "data.prepare": "the code that prepares the data",
    "feedback.trainer": "the code that trains the model",
    "data.score.cutoff": "the cutoff of the score",
    "score_baseline": "the baseline period",
    "gaming.code_groups": "the groups of codes",
}


@TEMPLATES.add
def pooled_estimate(
    finding: Finding,
    names: Names,
    *,
    measure: str,
    first_period: str,
    last_period: str,
    n_periods: int,
    reference: str | None,
) -> str:
    periods = f"In {first_period}"
    if n_periods > 1:
        periods = f"Over the {n_periods:,} periods from {first_period} to {last_period}"
    whose = _whose(finding)
    if reference and finding.attribute:
        whose += f" against {names.who(finding.attribute, reference)}"
    return f"{periods}, the {measure} {whose} is {_estimate(finding)}."


@TEMPLATES.add
def estimate_in_period(finding: Finding, names: Names, *, period: str, measure: str) -> str:
    """In place of a run's own finding, whose verdict is by another limit."""
    rows = "On all rows" if period == ALL else f"In the report of {period}"
    return f"{rows}, the {measure} {_whose(finding)} is {_estimate(finding)}."


@TEMPLATES.add
def figures_withheld(finding: Finding, names: Names, *, measure: str) -> str:
    return f"The {measure} {_whose(finding)} is withheld, so as not to give away a small group."


@TEMPLATES.add
def found_in_period(finding: Finding, names: Names, *, period: str, text: str) -> str:
    """`text` is that run's finding, whole."""
    if period == ALL:
        return text
    return f"In the report of {period}: {text}"


@TEMPLATES.add
def past_limit(finding: Finding, names: Names, *, side: str | None) -> str:
    return f"The whole interval is {_past(finding, side)}."


@TEMPLATES.add
def groups_compared(
    finding: Finding,
    names: Names,
    *,
    group: str,
    rate: Sequence[float | None],
    reference: str,
    reference_rate: Sequence[float | None],
) -> str:
    """A rate is its two bounds, which are None if they are withheld."""
    assert finding.attribute is not None
    lower = names.who(finding.attribute, group)
    higher = names.who(finding.attribute, reference)
    if None in (*rate, *reference_rate):
        return f"The rate is higher for {higher} than for {lower}."
    return f"The rate is {_rate(reference_rate)} for {higher}, against {_rate(rate)} for {lower}."


@TEMPLATES.add
def harm_ruled_out(finding: Finding, names: Names) -> str:
    return "That rules out a harm large enough to matter."


@TEMPLATES.add
def not_a_pass(finding: Finding, names: Names) -> str:
    return "That does not close the earlier warning."


@TEMPLATES.add
def not_settled(finding: Finding, names: Names, *, side: str | None) -> str:
    return f"The data cannot yet tell whether the true figure is {_past(finding, side)}."


@TEMPLATES.add
def periods_to_settle(finding: Finding, names: Names, *, n_periods: int) -> str:
    if n_periods == 1:
        return "One more period like these would probably settle it."
    return f"About {n_periods} more periods like these would probably settle it."


@TEMPLATES.add
def stands_out(finding: Finding, names: Names) -> str:
    return "That is more than sampling error and the usual differences between peers can explain."


@TEMPLATES.add
def may_stand_out(finding: Finding, names: Names) -> str:
    return "The data cannot yet tell whether that is more than the usual differences between peers."


@TEMPLATES.add
def too_few_peers(finding: Finding, names: Names) -> str:
    return "It has too few peers to say what is usual."


@TEMPLATES.add
def changed(finding: Finding, names: Names, *, since: str, before: float | None, direction: str | None) -> str:
    change = f"It {CHANGES[direction]} in {since}"
    if before is None:
        return f"{change}."
    return f"{change}; until then it was {_show(finding, before)}."


@TEMPLATES.add
def new_segment(finding: Finding, names: Names, *, period: str, settings: list[str]) -> str:
    return f"Earlier periods are not pooled with these, since {settings_in_words(settings)} changed in {period}."


@TEMPLATES.add
def began(finding: Finding, names: Names, *, onset: str, onset_kind: str, opened: str) -> str:
    if opened == ALL:
        return ""
    sentence = _ONSETS[onset_kind].format(onset=onset)
    if opened == onset:
        return f"{sentence}."
    return f"{sentence}, and was first found in {opened}."


@TEMPLATES.add
def still_open(finding: Finding, names: Names) -> str:
    return "It stays open, since no later evidence shows it to be back within its limit."


@TEMPLATES.add
def improved(finding: Finding, names: Names, *, period: str) -> str:
    return f"It improved in {period}, but was not shown to be back within its limit."


@TEMPLATES.add
def held_open(
    finding: Finding, names: Names, *, settings: list[str], changes: Sequence[dict] = (), limit: dict | None = None
) -> str:
    """`changes` are those of the `settings`, if they are known. `limit` is the one that it crossed."""
    changed = [key for key in settings if key != RECORD]
    causes = [f"on {change['day']}, {change_in_words(change)}" for change in changes]
    if changed and not causes:
        causes.append(f"{settings_in_words(changed)} changed since")
    if RECORD in settings:
        causes.append("a run that bears on it is deleted, damaged or not in the log")
    within = "the limit that it crossed"
    if limit and (limit["min"] or limit["max"]):  # one of 0 only asks whether there is any gap
        within += f" ({bound_in_words(limit)})"
    if set(changed) - {"limits", *OF_THE_DECISIONS}:
        within += " under the earlier settings"
    return (
        f"It stays open: {'; '.join(causes)}. That is no evidence that it has ended. "
        f"It closes when a later period is within {within}, or when a person closes it."
    )


@TEMPLATES.add
def closed_by_a_person(finding: Finding, names: Names) -> str:
    return "A person has closed it, though no evidence shows it to be back within its limit."


@TEMPLATES.add
def closed(finding: Finding, names: Names, *, period: str, ending: str, was: float | None) -> str:
    """`was` is the figure that last crossed the limit."""
    sentence = _ENDINGS[ending].format(period="this run" if period == ALL else period)
    if was is None or ending != "within_limit":
        return sentence
    return f"The figure was {_show(finding, was)} when last past its limit. {sentence}"


def settings_in_words(keys: list[str]) -> str:
    """Keys of audit.toml."""
    return joined(_SETTINGS.get(key, f"the setting {key}") for key in keys)


def _estimate(finding: Finding) -> str:
    interval = span(finding.low, finding.high, in_unit(finding.unit, finding.limit))
    if finding.value is None:
        return f"{interval}, with 95% confidence"
    return f"{_show(finding, finding.value)} (95% confidence interval: {interval})"


def _rate(bounds: Sequence[float | None]) -> str:
    least, most = map(percent, bounds)
    return f"about {least}" if least == most else f"about {least} to {most}"


def _whose(finding: Finding) -> str:
    if finding.subject == finding.attribute:
        return f"by {finding.subject}"
    return f"for {finding.subject}"


def _show(finding: Finding, figure: float | None) -> str:
    show = in_unit(finding.unit, finding.limit)
    return show(figure)


def _past(finding: Finding, side: str | None) -> str:
    """Such as "below the limit of 0.8". A limit of 0 only asks whether there is any gap."""
    direction = {"min": "below", "max": "above", None: "past"}[side]
    if finding.limit == 0:
        return f"{direction} zero"
    show = in_unit(finding.unit)
    return f"{direction} the limit of {show(finding.limit)}"
