"""From the methods' results to findings. Their wording is in report/messages.py."""

import json
import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from auditloop.audits.recourse.methods.burden.group_bounds import GroupBurden
from auditloop.audits.recourse.methods.burden.ratios import (
    MIN_PEOPLE,
    GroupRatio,
    burden_ratios,
    comparable_groups,
    recourse_rate_ratio,
)
from auditloop.audits.recourse.methods.facts.comparison import SubgroupComparison
from auditloop.audits.recourse.methods.facts.power import minimum_detectable_gap
from auditloop.audits.recourse.methods.facts.scoring import SHARE_DEFINITIONS
from auditloop.audits.recourse.report import messages
from auditloop.core.findings import About, Findings
from auditloop.core.values import fold, quoted
from auditloop.core.wording.templates import Message
from auditloop.stats.estimate import Estimate

GAP_THAT_MATTERS = 0.25  # with no limit of the user's, finding nothing is `ok` only if this gap was detectable
Row = dict[str, Any]


def add_not_compared(
    findings: Findings,
    attribute: str,
    unaffected: np.ndarray,
    has_other_features: bool,
    min_affected: int,
) -> None:
    if unaffected.all():
        message = messages.nobody_refused()
    elif not unaffected.any():
        message = messages.nobody_accepted()
    elif not has_other_features:
        message = messages.no_other_features()
    else:
        message = messages.too_few_refused(min_group=min_affected)
    findings.add("gap", About.column(attribute), message, None, unit="points")


def add_gaps(findings: Findings, comparison: SubgroupComparison, stories: pa.Table, top: int) -> None:
    """`stories` are the attribute's rows of `recourse_stories`."""
    space = comparison.space
    about = About.column(space.attribute)
    if not space.actions.n_subgroups:
        findings.add("gap", about, messages.no_valid_action(), None, unit="points")
    elif not comparison.counts.n_with_recourse.any():
        message = messages.no_effective_action(n_actions=space.actions.n_pairs)
        findings.add("gap", about, message, None, unit="points")
    elif not len(stories):
        _add_no_significant_gap(findings, about, comparison)
    else:
        top_stories = stories.filter(pc.field("rank") <= top)
        for story in top_stories.to_pylist():
            _add_subgroup_gap(findings, story)


def _add_no_significant_gap(findings: Findings, about: About, comparison: SubgroupComparison) -> None:
    detectable = minimum_detectable_gap(comparison.counts.n, n_tests=comparison.scores.q.size)
    message = messages.no_significant_gap(
        n_subgroups=comparison.space.actions.n_subgroups,
        detectable_points=round(100 * detectable) if detectable < 1 else None,
    )
    matters = findings.limits["gap"].bound or GAP_THAT_MATTERS
    if detectable <= matters:
        findings.add("gap", about, message, False, unit="points")
        return
    sample_multiple = (detectable / matters) ** 2
    message = message.then(findings.to_settle(sample_multiple))
    findings.add("gap", about, message, None, unit="points")


def _add_subgroup_gap(findings: Findings, story: Row) -> None:
    n = story["n"]
    favoured_n = story["favoured_n"]
    message = messages.subgroup_gap(
        subgroup=json.loads(story["subgroup"]),
        action=json.loads(story["action"]),
        viewpoint=story["viewpoint"],
        n_accepted=round(story["effectiveness"] * n),
        n=n,
        reference_group=story["favoured"],
        reference_n_accepted=round(story["favoured_effectiveness"] * favoured_n),
        reference_n=favoured_n,
    )
    if story["definition"] not in SHARE_DEFINITIONS and story["ci_low"] <= 0:
        message = message.then(messages.significant_in_another_measure(definition=story["definition"]))
    findings.judge(
        "gap",
        about_story(story),
        message,
        value=story["gap"],
        low=story["ci_low"],
        high=story["ci_high"],
        unit="points",
        n=min(n, favoured_n),
        affected=n,
    )


def about_story(story: Row) -> About:
    """Of a row of `recourse_stories`."""
    attribute = story["attribute"]
    group = story["bias_against"]
    items = []
    folded = {}
    for name, value in json.loads(story["subgroup"]).items():
        items.append(f"{name} {quoted(value)}")
        folded[name] = fold(value)
    return About(
        subject=f"{attribute} = {group}: {' and '.join(items)}",
        attribute=attribute,
        group=group,
        detail=json.dumps(folded, ensure_ascii=False),
    )


def add_burden(findings: Findings, attribute: str, burdens: list[GroupBurden], min_affected: int) -> None:
    """The checks `reach` and `burden`. Where no groups can be compared, the finding on gaps says why."""
    burdens = comparable_groups(burdens, min_affected)
    if not burdens:
        return
    _add_recourse_rate_ratio(findings, attribute, recourse_rate_ratio(burdens))
    ratios = burden_ratios(burdens)
    if ratios is None:
        message = messages.too_few_with_recourse(min_people=MIN_PEOPLE)
        findings.add("burden", About.column(attribute), message, None, unit="ratio")
        return
    for ratio in ratios.to_lowest:
        _add_burden_ratio(findings, attribute, ratio)

    lowest = ratios.lowest
    estimate = ratios.lowest_to_others
    if estimate is not None and _is_undetermined(findings, "burden", estimate):
        _judge_ratio(
            findings,
            check="burden",
            about=About.one_group(attribute, str(lowest.group)),
            message=messages.lowest_burden_in_doubt(),
            estimate=estimate,
            n=lowest.n_with_recourse,
            affected=lowest.n,
        )


def _add_burden_ratio(findings: Findings, attribute: str, ratio: GroupRatio) -> None:
    group = ratio.group
    reference = ratio.reference
    template = messages.burden_ratio if ratio.has_value else messages.burden_bounds
    message = template(
        cost=_mean_or_bounds(group),
        reference_group=str(reference.group),
        reference_cost=_mean_or_bounds(reference),
    )
    _judge_ratio(
        findings,
        check="burden",
        about=About.one_group(attribute, str(group.group)),
        message=message,
        estimate=ratio.estimate,
        n=min(group.n_with_recourse, reference.n_with_recourse),
        affected=group.n,
    )


def _mean_or_bounds(burden: GroupBurden) -> messages.MeanOrBounds:
    if burden.has_tight_bounds:
        return burden.mean.value
    return [burden.lower.value, burden.upper.value]


def _add_recourse_rate_ratio(findings: Findings, attribute: str, ratio: GroupRatio) -> None:
    worst = ratio.group
    best = ratio.reference
    if np.round(worst.recourse_rate, 3) < np.round(best.recourse_rate, 3):
        message = messages.recourse_rate_ratio(
            group=str(worst.group),
            rate=worst.recourse_rate,
            reference_group=str(best.group),
            reference_rate=best.recourse_rate,
        )
    else:
        message = messages.equal_recourse_rates(rate=best.recourse_rate)
    n_without_recourse = None
    if ratio.has_value:
        n_without_recourse = worst.n - worst.n_with_recourse
    else:
        message = message.then(messages.recourse_may_be_missed())
    _judge_ratio(
        findings,
        check="reach",
        about=About.column(attribute),
        message=message,
        estimate=ratio.estimate,
        n=min(worst.n, best.n),
        affected=n_without_recourse,
    )


def _is_undetermined(findings: Findings, check: str, estimate: Estimate) -> bool:
    return findings.limits[check].crossed(estimate.low, estimate.high) is None


def _judge_ratio(
    findings: Findings,
    check: str,
    about: About,
    message: Message,
    estimate: Estimate,
    n: int,
    affected: int | None,
) -> None:
    """One that has bounds and no value is not settled by more rows."""
    if math.isnan(estimate.value) and _is_undetermined(findings, check, estimate):
        message = message.then(messages.how_to_narrow_bounds())
    findings.judge(check, about, message, *estimate, unit="ratio", n=n, affected=affected)


def add_sample_note(findings: Findings, n_rows: int, n_sampled: int) -> None:
    message = messages.fitted_on_a_sample(n_rows=n_rows)
    findings.add("sample", About("the sample"), message, False, value=n_sampled, unit="count")


def add_weight_note(findings: Findings, weight: str) -> None:
    findings.add("weights", About(weight), messages.weighted_population(), False)
