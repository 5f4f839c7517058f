"""What a reader is told after a month's audit, taken from the pages, the export and the webhook alone."""

import html
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

OPEN = ("warn", "fail")
_RELATED = r'(?s)<p class="related"([^>]*)>(.*?)</p>'


@dataclass(frozen=True)
class Item:
    """An entry of one of a page's lists. A report's has no `onset` but in its text."""

    key: str
    status: str
    onset: str | None
    text: str
    links: tuple[str, ...]
    position: int  # in its list; a related warning has that of the item which it stands in


@dataclass(frozen=True)
class History:
    """Its lists, by key, and in their order."""

    breaches: dict[str, Item]
    explained: dict[str, Item]
    closed: dict[str, Item]
    unsettled: dict[str, Item]
    text: str

    @property
    def items(self) -> dict[str, Item]:
        return self.breaches | self.explained | self.closed | self.unsettled


@dataclass(frozen=True)
class Month:
    """
    Args:
        exit_code: Of the month's command.
        report: The items that need attention in the month's own report; None if its file has not come.
        standing: The export's table of that name, by key.
        calls: All that the webhook has had so far.
        sources: By stored period, the hashes of the files that its current run read.
        delivered: By period, the hash of its file in the source.
        overpaid: By agent, what it has truly been overpaid so far.
        reviews: The cases that have come back so far.
    """

    number: int
    exit_code: int
    report: dict[str, Item] | None
    history: History
    standing: dict[str, dict]
    calls: list[dict]
    sources: dict[str, set[str]]
    delivered: dict[str, str]
    overpaid: dict[str, float]
    reviews: pd.DataFrame | None


def read_history(page: Path) -> History:
    header = _within(page.read_text(encoding="utf-8"), "header", "")
    return History(
        breaches=_items(_within(header, "ol", r'class="[^"]*\bbreaches\b')),
        explained=_items(_within(header, "ul", 'id="explained"')),
        closed=_items(_within(header, "ul", 'id="closed"')),
        unsettled=_items(_within(header, "ul", 'id="unsettled"')),
        text=_text(header),
    )


def read_report(page: Path) -> dict[str, Item]:
    return _items(_within(page.read_text(encoding="utf-8"), "ol", r'class="items\b'))


def by_key(standing: pd.DataFrame) -> dict[str, dict]:
    table = standing.set_index("key")
    return table.astype(object).where(table.notna(), None).to_dict("index")


def _within(markup: str, tag: str, attribute: str) -> str:
    return "".join(re.findall(rf"(?s)<{tag}\b[^>]*{attribute}[^>]*>(.*?)</{tag}>", markup))


def _items(markup: str) -> dict[str, Item]:
    items = {}
    for position, (tag, inner) in enumerate(re.findall(r"(?s)<li\b([^>]*)>(.*?)</li>", markup)):
        related = re.findall(_RELATED, inner)
        for part in [(tag, re.sub(_RELATED, "", inner)), *related]:
            item = _item(*part, position)
            items[item.key] = item
    return items


def _item(tag: str, inner: str, position: int) -> Item:
    attributes = {name: html.unescape(value) for name, value in re.findall(r'([\w-]+)="([^"]*)"', tag)}
    return Item(
        key=attributes["data-key"],
        status=attributes.get("data-status") or attributes["class"],
        onset=attributes.get("data-onset") or None,
        text=_text(inner),
        links=tuple(re.findall(r'href="([^"]*)"', inner)),
        position=position,
    )


def _text(markup: str) -> str:
    words = html.unescape(re.sub(r"<[^>]*>", " ", markup)).split()
    return " ".join(words)
