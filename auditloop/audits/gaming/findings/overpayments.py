"""The findings on what the reviewers found."""

from collections.abc import Sequence

import numpy as np

from auditloop.audits.gaming.config import GamingConfig
from auditloop.audits.gaming.findings.about import about_agent
from auditloop.audits.gaming.inputs.sample_names import sample_name, series_of
from auditloop.audits.gaming.methods.money.overpayment import Overpayment
from auditloop.audits.gaming.methods.money.review_sample import ReviewSample
from auditloop.audits.gaming.report import messages
from auditloop.core.findings import About, Findings
from auditloop.core.periods import chronological
from auditloop.core.reviews import ReviewTotal, by_question, without_overlap
from auditloop.core.wording.templates import Message
from auditloop.stats.proportions import wilson_estimate


def add_overpayments(
    findings: Findings,
    samples: Sequence[Overpayment],
    to_review: Sequence[ReviewSample],
    config: GamingConfig,
    currency: str | None,
) -> None:
    reviewed = by_question(sample for sample in samples if sample.n_reviewed)
    drawn = {sample.name for sample in to_review}
    for question in sorted(reviewed):
        _add_overpayment(findings, reviewed[question], drawn, config, currency)
    _add_confirmed_share(findings, samples, About.column(config.agent))


def _add_overpayment(
    findings: Findings,
    samples: Sequence[Overpayment],
    drawn: set[str],
    config: GamingConfig,
    currency: str | None,
) -> None:
    """The total of an agent's samples on one outcome. `drawn` names the samples in this run's review.csv."""
    names = {review.sample for review in without_overlap(samples)}
    counted = [sample for sample in samples if sample.sample in names]
    total = ReviewTotal.of(counted)
    estimate = total.estimate
    bound = total.lower_bound
    is_confirmed = any(sample.confirmed for sample in counted) and not bound < 0
    message = messages.reviewed(
        codes=config.codes_name,
        n_reviewed=total.n_reviewed,
        n_overpaid=total.n_overpaid,
    )
    if is_confirmed and bound > 0:
        message = message.then(messages.extrapolated(currency=currency))
    elif is_confirmed:
        message = message.then(messages.extrapolated_cases(n_overpaid_low=total.n_overpaid_low))
        estimate = np.nan
        bound = np.nan
    elif total.n_overpaid:
        message = message.then(messages.offset_by_underpayments())
    message = message.then(*_what_is_lacking(counted), *_which_samples(counted, len(samples)))
    if is_confirmed:
        message = message.then(*_more_cases(counted, bound, drawn, config.precision))
    is_complete = all(sample.is_complete for sample in counted)
    is_contradicted = any(sample.confirmed for sample in samples if sample.sample not in names)
    is_settled = is_confirmed or (is_complete and not is_contradicted)
    findings.add(
        "overpayment",
        about_agent(config.agent, counted[0].agent, counted[0].outcome),
        message,
        crossed=is_confirmed if is_settled else None,
        value=estimate,
        low=bound,
        amount=estimate,
        unit="amount",
        n=total.n,
        affected=total.n,
    )


def _more_cases(counted: Sequence[Overpayment], bound: float, drawn: set[str], precision: float) -> list[Message]:
    """Where the bound of the total is weak: how to extend the sample that leaves most in doubt."""
    estimate = np.nansum([sample.least_estimate for sample in counted])
    weak = [sample for sample in counted if sample.n_needed]
    if not (weak and bound < (1 - precision) * estimate):
        return []
    sample = max(weak, key=lambda sample: sample.least_estimate - sample.lower_bound)
    assert sample.n_needed and sample.n_more
    if not sample.can_be_extended:
        return [messages.larger_sample(n_cases=sample.n_needed, precision=precision)]
    span = None
    if len(counted) > 1 and sample.drawn_from and sample.drawn_to:
        span = [sample.drawn_from, sample.drawn_to]
    advice = messages.more_cases(n_more=sample.n_more, precision=precision, span=span)
    if sample_name(series_of(sample.sample) or "", sample.n_needed) in drawn:
        return [advice, messages.more_cases_drawn()]
    return [advice, messages.draw_more_cases(n_cases=sample.n_needed)]


def _what_is_lacking(samples: Sequence[Overpayment]) -> list[Message]:
    if len(samples) == 1 and samples[0].strata_without_verdict:
        return [messages.strata_not_reviewed(strata=samples[0].strata_without_verdict)]
    n_without_verdict = sum(sample.n_without_verdict for sample in samples)
    if n_without_verdict:
        return [messages.cases_not_reviewed(n_cases=n_without_verdict)]
    return []


def _which_samples(counted: Sequence[Overpayment], n_samples: int) -> list[Message]:
    said = []
    spans = [[sample.drawn_from, sample.drawn_to] for sample in counted if sample.drawn_from and sample.drawn_to]
    spans.sort(key=lambda span: chronological(span[0]))
    if spans:
        said.append(messages.sampled_periods(spans=spans))
    if len(counted) < n_samples:
        said.append(messages.overlapping_samples(n_samples=n_samples - len(counted)))
    return said


def _add_confirmed_share(findings: Findings, samples: Sequence[Overpayment], about: About) -> None:
    """A sample and its extension count once."""
    smallest_first = sorted(samples, key=lambda sample: sample.n_reviewed)
    samples = list({series_of(sample.sample) or sample.sample: sample for sample in smallest_first}.values())
    n_flags = 0
    n_confirmed = 0
    n_waiting = 0
    for sample in samples:
        if not sample.n_reviewed:
            n_waiting += 1
        elif sample.flagged:
            n_flags += 1
            n_confirmed += bool(sample.confirmed)
    waiting = messages.samples_waiting(n_waiting=n_waiting, n_samples=len(samples))
    if not n_flags:
        if n_waiting:
            findings.add("confirmed", about, waiting, None)
        return
    message = messages.flags_confirmed(n_confirmed=n_confirmed, n_flags=n_flags)
    if n_waiting:
        message = message.then(waiting)
    share = wilson_estimate(n_confirmed, n_flags)
    findings.add(
        "confirmed",
        about,
        message,
        crossed=False,
        value=share.value,
        low=share.low,
        high=share.high,
        unit="share",
    )
