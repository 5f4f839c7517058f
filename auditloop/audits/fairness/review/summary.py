"""The examiner's summary. It is put together from the other tables and the findings, and judges nothing anew."""

from collections.abc import Iterable

from auditloop.audits.fairness import tables
from auditloop.audits.fairness.config import FairnessConfig, is_explained
from auditloop.audits.fairness.decision_tables import TIERS
from auditloop.audits.fairness.findings.adjusted import detail_of
from auditloop.audits.fairness.findings.judged import as_judged, key_of
from auditloop.audits.fairness.findings.tiers import reaching_detail
from auditloop.audits.fairness.rows import Row, RowsByTable
from auditloop.core.findings import WORST_FIRST, About, Finding
from auditloop.stats.estimate import ALPHA

_AGAINST = ("attribute", "group", "reference_group")
_OF_ANOTHER_STEP = "the gap after controls is of the favourable decision, which is another step"
_REVERSED = "it is the reference group that fares worse, and the verdict is on that group"


def summary_rows(
    by_table: RowsByTable, findings: Iterable[Finding], config: FairnessConfig, decision: str
) -> list[Row]:
    """The decision first, then each amount. `decision` is its name in `outcome`."""
    statuses: dict[str, str] = {finding.key: finding.status for finding in findings}
    odds_ratios = {}
    differences = {}
    amounts = []
    for stored in by_table[tables.ADJUSTED]:
        row = as_judged({"standardised": None} | stored)
        if row["outcome"] in config.amounts:
            amounts.append(_of_amount(row, config, statuses))
        elif row["measure"] == "odds_ratio":
            odds_ratios[key_of(row)] = row
        else:
            differences[key_of(row)] = row

    last_step = separate_denial_step(by_table[TIERS])
    groups = last_step or by_table[tables.GROUPS]
    references = {}
    for group in groups:
        if group["group"] and group["group"] == group.get("reference_group"):
            references[group["attribute"]] = group
    denials = []
    for group in groups:
        reference = references.get(group["attribute"])
        if reference is None or group is reference or group["reason"] == tables.UNKNOWN_GROUP:
            continue
        if not group["n"] or not is_explained(config.reference, group["attribute"]):
            continue
        row = _of_denials(group, reference, gravest(raw_keys(group, last_step), statuses)) | {"outcome": decision}
        difference = differences.get(key_of(group))
        if difference and last_step:
            row["reason"] = row["reason"] or _OF_ANOTHER_STEP
        elif difference and difference["reference_group"] == reference["group"]:
            row |= _denials_after_controls(difference, odds_ratios[key_of(group)], statuses)
        denials.append(row)
    return denials + amounts


def separate_denial_step(tiers: list[Row]) -> list[Row]:
    """The rows of the last step of `fairness_tiers`, unless that is the favourable decision."""
    last = max((row["step"] for row in tiers), default=None)
    return [row for row in tiers if row["step"] == last and not row["is_plain"]]


def raw_keys(row: Row, last_step: list[Row]) -> list[str]:
    """Of the findings that may judge a group's denials before controls."""
    detail = reaching_detail(last_step[0]["tier"], is_best=False) if last_step else None
    return [
        About.one_group(row["attribute"], row["group"], detail).key("fairness", "impact_ratio"),
        About.one_group(row["attribute"], row["group"]).key("fairness", "refusal_ratio"),
    ]


def gravest(keys: Iterable[str], statuses: dict[str, str]) -> str | None:
    found = [statuses[key] for key in keys if key in statuses]
    return min(found, key=WORST_FIRST.index, default=None)


def _of_denials(group: Row, reference: Row, status: str | None) -> Row:
    return {
        "attribute": group["attribute"],
        "group": group["group"],
        "reference_group": reference["group"],
        "measure": "denial_rate",
        "worse": "higher",
        "n": group["n"],
        "reference_n": reference["n"],
        "value": 1 - group["rate"],
        "reference_value": 1 - reference["rate"],
        "raw": reference["rate"] - group["rate"],
        "raw_p_value": group.get("p_value"),
        "raw_significant": group.get("significant"),
        "raw_status": status,
        "reason": group["reason"],
    }


def _denials_after_controls(difference: Row, odds_ratio: Row, statuses: dict[str, str]) -> Row:
    """The stored difference is in the favourable decision, so its sign is turned."""
    row = _verdict(difference, "adjusted_odds_ratio", None, statuses)
    if difference["estimate"] is not None:
        row["adjusted"] = -difference["estimate"]
        row["ci_low"] = -difference["ci_high"]
        row["ci_high"] = -difference["ci_low"]
        row["odds_ratio"] = odds_ratio["estimate"]
    return row


def _of_amount(difference: Row, config: FairnessConfig, statuses: dict[str, str]) -> Row:
    amount = difference["outcome"]
    row = {name: difference[name] for name in (*_AGAINST, "outcome", "n", "reference_n", "raw", "raw_p_value")}
    row["measure"] = "mean"
    row["worse"] = "higher" if config.amounts[amount] == "low" else "lower"
    row["value"] = difference["mean"]
    row["reference_value"] = difference["mean"] - difference["raw"]
    row |= _verdict(difference, "amount_gap", amount, statuses)
    if not config.controls:
        row["raw_significant"] = row.pop("significant")
        row["raw_status"] = row.pop("status")
        return row
    row["raw_significant"] = _is_significant(difference["raw_p_value"])
    row["adjusted"] = difference["estimate"]
    row["ci_low"] = difference["ci_low"]
    row["ci_high"] = difference["ci_high"]
    return row


def _verdict(difference: Row, check: str, amount: str | None, statuses: dict[str, str]) -> Row:
    """A reference that the data picked may turn out to be the worse off, and then the finding is about it."""
    attribute, group, reference = (difference[name] for name in _AGAINST)
    key = About("", attribute, group, amount).key("fairness", check)
    reason = difference["reason"]
    if key not in statuses:
        reason = _REVERSED
        key = About("", attribute, reference, detail_of(amount, group)).key("fairness", check)
    if key not in statuses:
        key = About("", attribute, reference, amount).key("fairness", check)
    return {
        "q_value": difference["q_value"],
        "significant": _is_significant(difference["q_value"]),
        "status": statuses.get(key),
        "key": key,
        "reason": reason,
    }


def _is_significant(p_value: float | None) -> bool | None:
    if p_value is None or not 0 <= p_value <= 1:
        return None
    return bool(p_value <= ALPHA)
