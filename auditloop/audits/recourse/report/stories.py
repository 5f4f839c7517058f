"""A story is a significant subgroup that is not redundant. Here it is told by the change itself, and head counts."""

import json
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

from auditloop.audits.recourse.findings import about_story
from auditloop.audits.recourse.report.phrases import Items, change_name, subgroup_name
from auditloop.core.wording.figures import count, percent
from auditloop.core.wording.names import Names
from auditloop.reports.kit.view import Row, Source, having

NEARLY_ALL = 0.85  # of the refused in both groups
MAX_DECIMALS = 3  # of a gap in points


@dataclass(frozen=True)
class _HeadCount:
    group: str
    share: float
    n: int

    @property
    def n_accepted(self) -> int:
        return round(self.share * self.n)

    def __str__(self) -> str:
        return f"{count(self.n_accepted)} of {count(self.n)} ({percent(self.share)})"


@dataclass(frozen=True)
class RecourseStory:
    row: Row  # of `recourse_stories`
    sizes: list[Row]  # the subgroup's rows of `recourse_subgroups`,
    actions: list[Row]  # and of `recourse_actions`
    names: Names

    @cached_property
    def key(self) -> str:
        """Of its finding."""
        return about_story(self.row).key("recourse", "gap")

    @cached_property
    def items(self) -> Items:
        return json.loads(self.row["subgroup"])

    @property
    def groups(self) -> tuple[str, str]:
        """The worse off, and the better."""
        return self.row["bias_against"], self.row["favoured"]

    @property
    def subgroup(self) -> str:
        return subgroup_name(self.names, self.items)

    @property
    def is_of_everyone(self) -> bool:
        return all(size["coverage"] >= NEARLY_ALL for size in self.compared_sizes)

    @property
    def compared_sizes(self) -> list[Row]:
        """Of the worse off, and the better."""
        sizes = []
        for group in self.groups:
            sizes += having(self.sizes, group=group)
        return sizes

    @property
    def people(self) -> str:
        if self.is_of_everyone:
            return "nearly everyone who is refused"
        return f"refused people in the subgroup {self.subgroup}"

    def who(self, group: str) -> str:
        return self.names.who(self.row["attribute"], group)

    def change(self, action: str) -> str:
        return change_name(self.names, json.loads(action), self.items)

    def result_of(self, action: str, group: str) -> Row:
        return having(self.actions, action=action, group=group)[0]

    def best_actions(self, group: str, most: int) -> list[str]:
        """The most effective for a group, of those within the story's cost."""
        effective = []
        for result in having(self._within_cost, group=group):
            if result["n_flipped"]:
                effective.append(result)
        effective.sort(key=itemgetter("n_flipped"), reverse=True)
        return [result["action"] for result in effective[:most]]

    @property
    def outcome(self) -> str:
        """What a change does for each group."""
        worse, better = self._effectiveness
        worse_name = self.who(worse.group)
        better_name = self.who(better.group)
        return f"{self._means} would get {worse} accepted among {worse_name}, against {better} among {better_name}"

    @property
    def _effectiveness(self) -> tuple[_HeadCount, _HeadCount]:
        row = self.row
        worse = _HeadCount(
            group=row["bias_against"],
            share=row["effectiveness"],
            n=row["n"],
        )
        better = _HeadCount(
            group=row["favoured"],
            share=row["favoured_effectiveness"],
            n=row["favoured_n"],
        )
        return worse, better

    @property
    def _within_cost(self) -> list[Row]:
        max_cost = self.row["cost"]
        return [result for result in self.actions if result["cost"] <= max_cost]

    @property
    def _means(self) -> str:
        """The one change that does most for the better off, if it accounts for the story. Otherwise all up to one."""
        _, better = self.groups
        for action in self.best_actions(better, 1):
            if self._accounts_for_story(action):
                return f"changing {self.change(action)}"
        dearest = max(self._within_cost, key=itemgetter("cost", "n_flipped"))
        change = self.change(dearest["action"])
        if self.row["viewpoint"] == "macro":
            return f"changing {change}, or the best single change of no more effort,"
        return f"changing {change}, or any change of no more effort,"

    def _accounts_for_story(self, action: str) -> bool:
        for heads in self._effectiveness:
            result = self.result_of(action, heads.group)
            if result["n_flipped"] != heads.n_accepted:
                return False
        return True


def top_stories(source: Source, attribute: str, most: int) -> list[RecourseStory]:
    """Those of them that have enough people to be shown."""
    ranks = range(1, most + 1)
    rows = []
    for row in source.rows("recourse_stories", attribute=[attribute], rank=ranks):
        smaller_n = min(row["n"], row["favoured_n"])
        if source.shown([{"n": smaller_n}]):
            rows.append(row)
    subgroups = [row["subgroup"] for row in rows]
    among = {"attribute": [attribute], "subgroup": subgroups}
    sizes = source.rows("recourse_subgroups", **among)
    actions = source.rows("recourse_actions", **among)
    stories = []
    for row in rows:
        subgroup = row["subgroup"]
        story = RecourseStory(
            row=row,
            sizes=having(sizes, subgroup=subgroup),
            actions=having(actions, subgroup=subgroup),
            names=source.names,
        )
        stories.append(story)
    return stories


def gap_interval(low: float, high: float, limit: float | None) -> str:
    """In whole points, or with the decimals that show on which side of the limit its lower end is."""
    bound = 100 * (limit or 0)
    decimals = 0
    while decimals < MAX_DECIMALS and round(100 * low, decimals) == round(bound, decimals):
        decimals += 1
    return f"{100 * low:z.{decimals}f} to {100 * high:.0f} points"


def confidence_level(source: Source) -> str:
    """Of a story's interval, which is taken at the false discovery rate."""
    alpha = source.config["recourse"]["false_discovery_rate"]
    return f"{100 * (1 - alpha):g}%"
