"""The stored rows behind a finding."""

from collections import defaultdict
from functools import cached_property

from auditloop.audits.fairness.config import MODEL_OUTPUT, is_explained
from auditloop.audits.fairness.findings.adjusted import detail_of
from auditloop.audits.fairness.findings.judged import RATE_CHECKS, GroupKey, as_judged, key_of
from auditloop.audits.fairness.report.decisions import rows_by_question
from auditloop.core.wording.names import parts_of
from auditloop.reports.kit.view import Row, Source, having

ADJUSTED_CHECKS = ("adjusted_odds_ratio", "amount_gap")


def by_group(rows: list[Row]) -> dict[GroupKey, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[key_of(row)].append(row)
    return dict(grouped)


def main_drivers(drivers: list[Row]) -> list[Row]:
    """Of one group's rows of `fairness_drivers`, the three that most add to a gap against it, if significantly.

    A gap that may be sampling variation has none. A run of an earlier release did not test it.
    """
    against = []
    for row in drivers:
        is_shown_gap = row["gap"] < 0 and row.get("gap_significant") is not False
        if is_shown_gap and row["ci_high"] < 0:
            against.append(row)
    return against[:3]


def with_ratio(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["impact_ratio"] is not None]


def shown_rows(source: Source, table: str) -> list[Row]:
    return source.shown(source.rows(table))


def reference_name(source: Source, row: Row) -> str:
    return source.names.who(row["attribute"], row["reference_group"])


class StoredGaps:
    """A run's fairness tables, each read once."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.settings = source.config["fairness"]
        self.amounts = self.settings.get("amounts", {})

    @cached_property
    def rates(self) -> dict[GroupKey, Row]:
        rows = self.source.rows("fairness_groups")
        return {key_of(row): row for row in rows}

    @cached_property
    def references(self) -> dict[str, Row]:
        """By attribute, the reference group's row of `fairness_groups`."""
        references = {}
        for (attribute, group), row in self.rates.items():
            if group and group == row["reference_group"]:
                references[attribute] = row
        return references

    @cached_property
    def differences(self) -> list[Row]:
        """After controls, in the selection rate and in each amount."""
        rows = having(shown_rows(self.source, "fairness_adjusted"), measure="difference")
        return [as_judged(row) for row in rows]

    @cached_property
    def rate_differences(self) -> dict[GroupKey, Row]:
        differences = {}
        for row in self.differences:
            if row["outcome"] not in self.amounts:
                differences[key_of(row)] = row
        return differences

    @cached_property
    def drivers(self) -> dict[GroupKey, list[Row]]:
        return by_group(shown_rows(self.source, "fairness_drivers"))

    @cached_property
    def pairs(self) -> dict[GroupKey, list[Row]]:
        return by_group(shown_rows(self.source, "fairness_pairs"))

    @cached_property
    def reasons(self) -> dict[GroupKey, list[Row]]:
        if not self.settings.get("reasons"):
            return {}
        return by_group(shown_rows(self.source, "fairness_reasons"))

    @cached_property
    def adjusted_statuses(self) -> dict[GroupKey, str]:
        """Of each group's odds ratio after controls. If that is in its favour, the finding is on the reference."""
        statuses = {}
        for finding in having(self.source.findings("fairness"), check="adjusted_odds_ratio"):
            if difference := self.difference_of(finding):
                statuses[key_of(difference)] = self.source.status_of(finding)
        return statuses

    def is_of_model_output(self, finding: Row) -> bool:
        if finding["check"] != "amount_gap":
            return False
        difference = self.difference_of(finding)
        amount = difference["outcome"] if difference else finding["detail"]
        return amount == MODEL_OUTPUT

    @cached_property
    def _steps(self) -> dict[tuple, Row]:
        return rows_by_question(self.source)

    def step_of(self, finding: Row) -> Row | None:
        """The row of `fairness_tiers` or `fairness_shortlist` that a finding compares."""
        return self._steps.get((finding["check"], *key_of(finding), finding["detail"]))

    @cached_property
    def price_pairs(self) -> dict[GroupKey, list[Row]]:
        return by_group(shown_rows(self.source, "fairness_price_pairs"))

    def rate_of(self, finding: Row) -> Row | None:
        """The row of `fairness_groups` that a finding compares. One by proxy has a detail, and no such row."""
        if finding["check"] not in RATE_CHECKS or finding["detail"]:
            return None
        return self.rates.get(key_of(finding))

    def difference_of(self, finding: Row) -> Row | None:
        """The row of `fairness_adjusted` that a finding judges. It may be about that row's reference group."""
        if finding["check"] not in ADJUSTED_CHECKS:
            return None
        for row in having(self.differences, attribute=finding["attribute"]):
            if (finding["group"], finding["detail"]) in self._possible_findings(row):
                return row
        return None

    def _possible_findings(self, difference: Row) -> list[tuple[str, str | None]]:
        """The group and the detail of each."""
        outcome = difference["outcome"]
        amount = outcome if outcome in self.amounts else None
        group = difference["group"]
        reference = difference["reference_group"]
        return [
            (group, detail_of(amount)),
            (reference, detail_of(amount)),
            (reference, detail_of(amount, reversed_against=group)),
        ]

    def is_explained(self, finding: Row) -> bool:
        return is_explained(self.settings.get("reference", {}), finding["attribute"])

    def differing_parts(self, finding: Row) -> list[GroupKey]:
        """The groups of single columns in which a finding's group differs from its reference.

        Black men differ from White men by race alone, so the gap between men and women says nothing of theirs.
        """
        parts = parts_of(*key_of(finding))
        if self.is_explained(finding):
            return [key_of(finding)]
        reference = self.references.get(finding["attribute"])
        if reference is None:
            return []
        shared = parts_of(*key_of(reference))
        return [part for part in parts if part not in shared]
