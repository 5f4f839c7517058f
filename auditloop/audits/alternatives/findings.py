"""The audit's one finding, `gain`: how far another model could raise the impact ratio."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from auditloop.audits.alternatives import tables
from auditloop.audits.alternatives.config import MATERIAL_GAIN
from auditloop.audits.alternatives.inputs import MIN_ROWS, SearchObstacle
from auditloop.audits.alternatives.methods.paired_comparison import PairedComparison
from auditloop.audits.alternatives.methods.power import has_room_to_gain, possible_gains
from auditloop.audits.alternatives.methods.search_data import SearchData
from auditloop.audits.alternatives.methods.selection import ModelSelection
from auditloop.audits.alternatives.report import messages, price
from auditloop.core.findings import About, Findings
from auditloop.core.result import Table
from auditloop.core.wording.templates import Message

Row = dict[str, Any]
_NAMES_OF_A_GAP = ["attribute", "group", "reference_group", "measure", "is_wider"]


def about_search(attributes: list[str]) -> About:
    """A search over several is one question, whichever of them is the worst in a period."""
    if len(attributes) == 1:
        return About.column(attributes[0])
    return About("all protected groups")


def told_price(filled: Mapping[Table, Sequence[Row]], name: str | None, trade: str) -> list[Message]:
    """The sentences on the price of the recommended model, from the same rows as the pages."""
    if name is None:
        return []
    (model,) = _of_candidate(filled[tables.FRONTIER], name)
    groups = price.most_changed(_of_candidate(filled[tables.GROUPS], name))
    gaps = price.most_widened(_of_candidate(filled[tables.GAPS], name))
    return [
        messages.overall_price(model=_told(model, [], ["gained", "lost", "extra_bad"]), trade=trade),
        messages.widened_gaps(
            gaps=[_told(gap, _NAMES_OF_A_GAP, ["widening"]) for gap in gaps],
            n_compared=model["gaps_compared"],
            n_wider=model["gaps_wider"],
        ),
        messages.price_by_group(
            groups=[_told(group, ["attribute", "group"], ["net"]) for group in groups],
            trade=trade,
        ),
    ]


def _of_candidate(rows: Sequence[Row], name: str) -> list[Row]:
    return [row for row in rows if row["candidate"] == name]


def _told(row: Mapping[str, Any], names: list[str], estimates: list[str]) -> Row:
    """Only these of its columns, so that no count is among a finding's parameters."""
    columns = list(names)
    for estimate in estimates:
        columns += [estimate, f"{estimate}_low", f"{estimate}_high"]
    return {column: row[column] for column in columns}


def add_no_search(findings: Findings, about: About, obstacle: SearchObstacle) -> None:
    by_obstacle = {
        "too_few_labels": messages.too_few_labels(min_rows=MIN_ROWS),
        "too_few_groups": messages.too_few_groups(min_rows=MIN_ROWS),
        "one_decision": messages.one_decision(),
        "in_sample_champion": messages.in_sample_champion(),
    }
    _add(findings, about, by_obstacle[obstacle], None)


def add_search(
    findings: Findings,
    about: About,
    data: SearchData,
    selection: ModelSelection,
    max_auc_loss: float,
    ratio_limit: float,
    price: list[Message],
) -> None:
    """`ratio_limit` is the least impact ratio that is acceptable. `price` follows a recommendation."""
    if data.labels_are_selective:
        _add_selective_labels(findings, about, data, selection.champion)
    elif selection.recommended:
        message = _model_found(data, selection, selection.recommended, ratio_limit).then(*price)
        gain = selection.comparisons[selection.recommended].gains[selection.scope].change
        findings.judge_significant(
            "gain", about, message, value=gain.value, low=gain.low, high=gain.high, unit="number"
        )
    else:
        _add_none_found(findings, about, data, selection, max_auc_loss)


def _model_found(data: SearchData, selection: ModelSelection, name: str, ratio_limit: float) -> Message:
    candidate = selection.comparisons[name]
    ratio = candidate.impact_ratio
    gain = candidate.gains[selection.scope]
    message = messages.model_found(
        candidate=name,
        champion_ratio=gain.champion_ratio,
        ratio=gain.ratio,
        auc_loss=max(0, -candidate.auc_change.value),
        attributes=[selection.scope] if selection.scope else data.attributes,
    )
    against_limit = messages.ratio_against_limit(
        ratio=ratio.value,
        low=ratio.low,
        high=ratio.high,
        limit=ratio_limit,
        leaves_out_groups=data.leaves_out_groups,
        attributes=data.attributes,
    )
    return message.then(against_limit)


def _add_selective_labels(findings: Findings, about: About, data: SearchData, champion: PairedComparison) -> None:
    material_gain = _material_gain(findings)
    if has_room_to_gain(champion, material_gain):
        _add(findings, about, messages.selective_labels(), None)
        return
    message = messages.no_room_to_gain(
        champion_ratio=champion.impact_ratio.value,
        material_gain=material_gain,
        attributes=data.attributes,
    )
    _add_ruled_out(findings, about, data, message)


def _add_none_found(
    findings: Findings, about: About, data: SearchData, selection: ModelSelection, max_auc_loss: float
) -> None:
    """It is `ok` only if the test rows rule out a material gain."""
    methods = [candidate.spec.method for candidate in selection.candidates.values()]
    message = messages.none_found(
        champion_ratio=selection.champion.impact_ratio.value,
        n_by_method=Counter(methods),
        attributes=data.attributes,
    )
    if selection.failed:
        message = message.then(messages.failed_the_test(criterion=selection.failed, max_auc_loss=max_auc_loss))

    material_gain = _material_gain(findings)
    possible = possible_gains(selection, material_gain, max_auc_loss, data.champion_may_have_seen)
    if possible is None:
        _add_ruled_out(findings, about, data, message)
        return
    if possible.only_if_champion_saw_rows:
        caveat = messages.gain_possible_if_in_sample(
            n_candidates=possible.n_candidates,
            material_gain=material_gain,
        )
    else:
        caveat = messages.gain_possible(
            n_candidates=possible.n_candidates,
            material_gain=material_gain,
            max_auc_loss=max_auc_loss,
        )
        caveat = caveat.then(findings.to_settle(possible.sample_multiple))
    _add(findings, about, message.then(caveat), None)


def _add_ruled_out(findings: Findings, about: About, data: SearchData, message: Message) -> None:
    """Nothing is ruled out for an attribute that could not be searched."""
    if data.unsearched:
        caveat = messages.not_searched(attributes=data.unsearched)
        _add(findings, about, message.then(caveat), None)
    else:
        _add(findings, about, message, False)


def _material_gain(findings: Findings) -> float:
    return findings.limits["gain"].bound or MATERIAL_GAIN


def _add(findings: Findings, about: About, message: Message, crossed: bool | None) -> None:
    findings.add("gain", about, message, crossed, unit="number")
