"""A ranking: each group's share of the top k, and its impact ratio on the same lists."""

from dataclasses import replace
from functools import partial

import numpy as np

from auditloop.audits.fairness.config import ShortlistConfig
from auditloop.audits.fairness.findings.shortlist import judge_shortlist, note_reading
from auditloop.audits.fairness.inputs.attributes import reference_choice
from auditloop.audits.fairness.inputs.request import FairnessRequest
from auditloop.audits.fairness.inputs.shortlist import Shortlisted
from auditloop.audits.fairness.methods.impact_ratio import RateComparison, SelectionRate, compare_rates
from auditloop.audits.fairness.methods.mantel_haenszel import ListedRows, adjusted_counts
from auditloop.audits.fairness.rows import Row, group_rows
from auditloop.core.findings import Findings
from auditloop.stats.proportions import share


def audit_shortlist(
    shortlisted: Shortlisted, config: ShortlistConfig, request: FairnessRequest, findings: Findings
) -> list[Row]:
    """The rows of `fairness_shortlist`."""
    is_decided = ~np.isnan(shortlisted.selected)
    listed = ListedRows(
        lists=shortlisted.lists[is_decided],
        selected=shortlisted.selected[is_decided],
        sampling=request.roles.sampling(shortlisted.frame).take(is_decided),
    )
    table = []
    for attribute in request.attributes:
        groups = request.roles.named_groups(shortlisted.frame, attribute)
        names = [*groups.rows.categories, None]
        all_codes = groups.rows.codes.astype(int) % len(names)
        codes = all_codes[is_decided]
        sums = listed.sampling.sums(codes, len(names), listed.selected)
        compare = partial(
            compare_rates,
            attribute=attribute,
            groups=groups,
            weight=sums.weight,
            undecided=np.bincount(all_codes[~is_decided], minlength=len(names)),
            choice=reference_choice(attribute, groups, request.config, request.roles),
            min_share=request.config.min_share,
        )
        crude = compare(tally=sums.tally())
        adjusted = crude
        if crude.reference:
            compared = [names.index(rate.group) for rate in crude.compared]
            anchor = max(map(names.index, crude.eligible), key=sums.n.__getitem__)
            adjusted = compare(tally=adjusted_counts(listed, codes, sums.tally(), anchor, compared))
            adjusted = replace(adjusted, rates=list(map(_with_its_reason, adjusted.rates)))
        judge_shortlist(findings, adjusted, config, request.config.min_share)
        shares = _shares(listed, codes, names)
        table += _shortlist_rows(crude, adjusted, shares, request.config.min_share)
    note_reading(findings, shortlisted, config.top)
    return table


def _with_its_reason(rate: SelectionRate) -> SelectionRate:
    if rate.left_out == "no_decisions" and rate.n:
        return replace(rate, left_out="no_shared_list")
    return rate


def _shares(listed: ListedRows, codes: np.ndarray, names: list[str | None]) -> dict[str | None, Row]:
    """By group. By lot, a row would get its list's selection rate."""
    weight = listed.sampling.weight
    places = weight * listed.selected
    rate_by_list = share(np.bincount(listed.lists, places), np.bincount(listed.lists, weight))
    by_row = {
        "pool_share": weight,
        "top_share": places,
        "expected_share": weight * np.nan_to_num(rate_by_list[listed.lists]),
    }
    shares: dict[str | None, Row] = {name: {} for name in names}
    for column, of_rows in by_row.items():
        by_group = share(np.bincount(codes, of_rows, len(names)), of_rows.sum())
        for name, figure in zip(names, by_group, strict=True):
            shares[name][column] = float(figure)
    return shares


def _shortlist_rows(
    crude: RateComparison, adjusted: RateComparison, shares: dict[str | None, Row], min_share: float
) -> list[Row]:
    rows = group_rows(adjusted, basis="", favourable="", min_share=min_share)
    for row, overall in zip(rows, crude.rates, strict=True):
        del row["basis"], row["favourable"]
        row["n_top"] = row.pop("n_favourable")
        row["adjusted_rate"] = row["rate"]
        row["rate"], row["ci_low"], row["ci_high"] = map(float, overall.rate)
        row |= shares[overall.group]
    return rows
