"""The breaches that a webhook's `text` names."""

import re

import pytest

from auditloop.tasks.chat_text import MAX_NAME, breach_lines, inert


def test_a_breach_has_its_subject_onset_and_money():
    breach = {"audit": "monitor", "check": "impact_ratio", "key": "fairness.impact_ratio|sex|f", "subject": "sex = f"}
    breaches = [breach | {"onset": "2026-05", "amount": 8933.96}, breach | {"onset": "all", "amount": None}]
    assert breach_lines(breaches, {"report": {"currency": "USD"}}) == [
        "- Impact ratio: sex = f, since 2026-05, about USD 8,930 at stake.",
        "- Impact ratio: sex = f.",
    ]


@pytest.mark.parametrize(
    "name", ["<!channel>", "@here", "[a](https://example.com)", "www.example.com", "*a*\n`b`", "&lt;", "x" * 999]
)
def test_a_name_is_one_short_line_with_no_markup(name):
    assert not re.search(r"[<>@\[\]*`\n&:.]", inert(name))
    assert len(inert(name)) <= MAX_NAME


def test_an_ordinary_name_is_unchanged():
    name = "subject_race & score = Zoë & under 0.5"
    assert inert(name) == name
