"""What the first screen, the section and the card read of one stored model."""

import json
from dataclasses import dataclass

from auditloop.audits.alternatives.config import impact_ratio_limit
from auditloop.audits.alternatives.report import price
from auditloop.audits.alternatives.report.messages import by_attributes, describe_against_limit
from auditloop.core.findings import Limit
from auditloop.core.wording.figures import Withheld, count, ratio
from auditloop.reports.kit.view import Grid, Row, Source, ranged


def searched_attributes(search: Row) -> list[str]:
    return json.loads(search["attributes"] or "null") or [search["attribute"]]


def so_many(n: int, rows: str) -> str:
    return f"the {rows}" if isinstance(n, Withheld) else f"the {count(n)} {rows}"


def _ratio_by(model: Row, attribute: str) -> float | None:
    return json.loads(model["other_ratios"] or "{}").get(attribute)


@dataclass(frozen=True)
class StoredAlternative:
    source: Source
    search: Row
    champion: Row
    model: Row
    groups: list[Row]  # those that have a price
    gaps: list[Row]

    @classmethod
    def of(cls, source: Source, model: Row) -> "StoredAlternative":
        name = [model["candidate"]]
        groups = source.rows("alternatives_groups", candidate=name)
        return cls(
            source=source,
            search=source.rows("alternatives_search")[0],
            champion=source.rows("alternatives_frontier")[0],
            model=model,
            groups=[group for group in groups if group["net"] is not None],
            gaps=source.rows("alternatives_gaps", candidate=name),
        )

    @property
    def has_price(self) -> bool:
        return self.model["gained"] is not None

    @property
    def words(self) -> price.TradeWords:
        return price.words_of(self.search["trade"])

    @property
    def ratio_name(self) -> str:
        return by_attributes(searched_attributes(self.search), self.source.names)

    @property
    def raises(self) -> str:
        """Of the recommended model: the ratio that it was chosen to raise, and how far."""
        attribute = self.search["raised_attribute"]
        name = self.ratio_name
        before = self.champion["impact_ratio"]
        after = self.model["impact_ratio"]
        if attribute:
            name = by_attributes([attribute], self.source.names)
            before = _ratio_by(self.champion, attribute)
            after = _ratio_by(self.model, attribute)
        return f"raises the {name} from {ratio(before)} to {ratio(after)}"

    @property
    def test_rows(self) -> str:
        return so_many(self.search["n_test"], "test rows")

    @property
    def against_limit(self) -> str:
        model = self.model
        if model["impact_ratio"] is None:
            return ""
        stored = self.source.config.get("limits", {})
        limits = {check: Limit(**limit) for check, limit in stored.items()}
        return describe_against_limit(
            ratio=model["impact_ratio"],
            low=model["ratio_low"],
            high=model["ratio_high"],
            limit=impact_ratio_limit(limits),
            leaves_out_groups=bool(self.search["leaves_out_groups"]),
            is_lowest=len(searched_attributes(self.search)) > 1,
        )

    @property
    def overall_price(self) -> str:
        return price.overall_price(self.model, self.search["trade"])

    @property
    def price_by_group(self) -> str:
        return price.price_by_group(price.most_changed(self.groups), self.source.names, self.search["trade"])

    @property
    def worsens(self) -> str:
        model = self.model
        gaps = price.most_widened(self.gaps)
        widened = price.widened_gaps(gaps, self.source.names, model["gaps_compared"], model["gaps_wider"])
        if not model["worse_off"]:
            return f"{widened} No group's impact ratio falls significantly."
        worse_off = [self.source.who(group) for group in self.groups if group["worse_off"]]
        whose = ", ".join(worse_off[: price.MAX_GAPS]) or "a group whose figures are withheld"
        if len(worse_off) > price.MAX_GAPS:
            whose += " and others"
        return f"{widened} It lowers the impact ratio of {whose}."

    def groups_grid(self, most: int) -> Grid:
        """With more groups than `most`, those that change least are left out."""
        groups = self.groups
        if len(groups) > most:
            groups = sorted(groups, key=lambda group: -abs(group["net"]))
        columns = {
            "Group": self.source.who,
            "Impact ratio, audited": self._champions_ratio,
            "Impact ratio, this model": lambda group: ratio(group["impact_ratio"]),
            f"{self.words.approvals.capitalize()} gained": ranged("gained", price.per_thousand),
            "Lost": ranged("lost", price.per_thousand),
            "Net": ranged("net", price.signed_per_thousand),
            f"Change in {self.words.bad_outcomes}": ranged("extra_bad", price.signed_per_thousand),
        }
        return self.source.grid(groups, columns, most=most)

    def gaps_grid(self) -> Grid:
        source = self.source
        columns = {
            "Gap in": lambda gap: price.MEASURES[gap["measure"]].capitalize(),
            "Group": source.who,
            "Against": lambda gap: source.names.who(gap["attribute"], gap["reference_group"]),
            "Audited model": lambda gap: price.points(gap["champion_gap"]),
            "This model": lambda gap: price.points(gap["gap"]),
            "Wider by": ranged("widening", price.points),
            "Shown to widen": lambda gap: "yes" if gap["is_wider"] else "no",
        }
        return source.grid(self.gaps, columns, labels=3)

    def _champions_ratio(self, group: Row) -> str:
        rows = self.source.rows(
            "alternatives_groups",
            candidate=[self.champion["candidate"]],
            attribute=[group["attribute"]],
            group=[group["group"]],
        )
        return ratio(rows[0]["impact_ratio"] if rows else None)
