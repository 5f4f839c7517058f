"""The guesses as a commented audit.toml."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from auditloop.cli.starter.expectations import propose_rules
from auditloop.cli.starter.feedback_proposal import feedback_lines, label_time_lines
from auditloop.cli.starter.guesses import Guesses, ProfiledColumn
from auditloop.cli.starter.hidden_outcomes import FeedbackGuesses, guess_feedback
from auditloop.cli.starter.tiers import guess_tiers
from auditloop.cli.starter.toml_lines import (
    closing_lines,
    comment,
    names_of,
    off,
    opening_lines,
    setting,
    time_lines,
    toml,
)
from auditloop.core import hmda
from auditloop.core.text import TEXT
from auditloop.core.values import is_numeric, meaning, show
from auditloop.data.config import TO_CHOOSE, DataConfig
from auditloop.data.parsing.dates import DateReader

_OUTCOME_COMMENTS = {"label": "the true outcome", "decision": "what production decided"}


def propose(guesses: Guesses, data: DataConfig, name: str, cautions: Sequence[str]) -> str:
    is_about_decisions = guesses.agent is None or guesses.judges_groups
    feedback = guess_feedback(guesses, DateReader(data))
    guesses = replace(guesses, leaks=[column for column in guesses.leaks if column not in feedback.never_features])
    lines = opening_lines(guesses.columns, data, name, f'Replace each "{TO_CHOOSE}", read the rest')
    if is_about_decisions:
        lines += _protected_lines(guesses)
        lines += _outcome_lines(guesses)
    lines += _column_lines(guesses)
    lines += time_lines(guesses.time)
    if is_about_decisions:
        lines += label_time_lines(feedback)
    lines += _cautions(guesses, data, cautions)
    lines += _expectation_lines(guesses, is_about_decisions)
    if is_about_decisions:
        lines += _audit_lines(guesses, feedback)
    if guesses.agent:
        gaming = _gaming_lines(guesses.agent, guesses)
        lines += ["", "# Which agents report more than others would for the same cases."]
        lines += off(gaming) if is_about_decisions else gaming
    lines += closing_lines(guesses.columns)
    return "\n".join(lines) + "\n"


def _protected_lines(guesses: Guesses) -> list[str]:
    names = names_of(guesses.protected) or [TO_CHOOSE]
    lines = [setting("protected", names, "the columns whose groups are compared")]
    if guesses.also_protected:
        lines += comment(f"These say much the same: {toml(names_of(guesses.also_protected))}")
    edges = {}
    for column in guesses.protected:
        if is_numeric(column.cells) and column.distinct > 12:
            is_code = column.cells.isin(column.codes)
            known = column.cells[~is_code]
            spans_forty = known.min() < 40 <= known.max()
            edges[column.name] = [40 if spans_forty else known.median()]
    if edges:
        lines.append(setting("bins", edges, "where each is cut into groups"))
    return lines


def _outcome_lines(guesses: Guesses) -> list[str]:
    outcomes = {}
    if guesses.label:
        outcomes["label"] = guesses.label
    if guesses.decision:
        outcomes["decision"] = guesses.decision
    lines = []
    for role, column in outcomes.items():
        name = column.name
        if role == "label" and guesses.label_is_open:
            lines += comment(
                f"{toml(name)} is empty for one decision, as a true outcome is. If it is that, name it here. If not, "
                "add it to exclude, and delete this label, its favourable value and [feedback]."
            )
            name = TO_CHOOSE
        lines.append(setting(role, name, _OUTCOME_COMMENTS[role]))
        lines += value_lines(column)
    if not outcomes and not guesses.score:
        lines.append(setting("decision", TO_CHOOSE, "the column of what production decided"))
        lines.append(setting("favourable", TO_CHOOSE, "the decision that a person wants"))
    if tiers := guess_tiers(guesses.decision):
        lines.append(setting("tiers", tiers, "best first; each step is audited, and only the last is a refusal"))
        if guesses.label:
            lines.append(setting("favourable", {"label": TO_CHOOSE}, "what a person wants"))
    elif outcomes:
        lines += _favourable_lines(outcomes)
    if guesses.score:
        score = {"column": guesses.score.name, "favourable": TO_CHOOSE}
        line = setting("score", score, 'its good end, "low" or "high"; add a cutoff if there is a pass mark')
        lines += off([line]) if outcomes else [line]
    return lines


def value_lines(column: ProfiledColumn) -> list[str]:
    counts = column.cells.value_counts().sort_index(key=lambda index: index.astype(TEXT))
    is_hmda = column.is_hmda_action
    lines = []
    for value, count in counts.items():
        known_as = f" (in HMDA: {hmda.ACTIONS[show(value)]})" if is_hmda else ""
        lines.append(f"#   {toml(value)}: {count:,} rows{known_as}")
    if missing := int(column.cells.isna().sum()):
        lines.append(f"#   empty: {missing:,} rows, which are undecided")
    return lines


def _favourable_lines(outcomes: dict[str, ProfiledColumn]) -> list[str]:
    choices: dict[str, Any] = dict.fromkeys(outcomes, TO_CHOOSE)
    several = {}
    for role, column in outcomes.items():
        if column.distinct > 2:
            several[role] = [TO_CHOOSE]
    choices |= several

    def shaped(by_role: dict[str, Any]) -> Any:
        return by_role if len(outcomes) > 1 else next(iter(by_role.values()))

    favourable = setting("favourable", shaped(choices), "what a person wants")
    unfavourable = setting("unfavourable", shaped(several or choices), "what they do not; any other value is undecided")
    if several:
        return [favourable, unfavourable]
    return [favourable, *off([unfavourable.replace(f'"{TO_CHOOSE}"', "...")])]  # optional, so no choice to make


def _column_lines(guesses: Guesses) -> list[str]:
    lines = [setting("id", guesses.identifier.name)] if guesses.identifier else []
    if guesses.count:
        lines += comment(
            "Each row may stand for several cases. If it does, name the column of their number, perhaps "
            f"{toml(guesses.count.name)}. If a row is one case, delete the line."
        )
        lines.append(setting("count", TO_CHOOSE))
    if guesses.other_keys:
        lines += comment(f"Different in every row, so never features: {toml(names_of(guesses.other_keys))}")
    if guesses.leaks:
        lines += comment(
            "Each of these all but gives the outcome away, as a column that is filled in afterwards does. A model "
            f"trained on one would leak it: {toml(names_of(guesses.leaks))}"
        )
    if guesses.empty_for_one:
        lines += comment(
            "Each of these is empty for one outcome only, as it would be on a withdrawn file. If that outcome is a "
            f"real one, such as a refusal, add them to exclude: {toml(names_of(guesses.empty_for_one))}"
        )
    if guesses.possible_label:
        hint = "if it is the true outcome; then take it out of exclude, and give its favourable value"
        lines += off([setting("label", guesses.possible_label.name, hint)])
    if excluded := names_of([*guesses.other_keys, *guesses.leaks]):
        lines.append(setting("exclude", excluded))
    return lines


def _cautions(guesses: Guesses, data: DataConfig, cautions: Sequence[str]) -> list[str]:
    lines = []
    missing = {}
    for column in guesses.columns:
        codes = column.codes
        is_age = column in guesses.protected and column.is_numeric_age and column.distinct > 12
        if is_age and (column.cells == 0).any():
            codes.append(0)
        if codes:
            missing[column.name] = [*data.missing, *codes]
    if missing:
        lines += comment("These look like special codes, and not like amounts. If they mean unknown:")
        lines += off([setting("missing", missing)])
    if person := guesses.person:
        lines += comment(f"People repeat: {person.distinct:,} of them have {len(person.cells):,} rows.")
        lines.append(setting("person", person.name))
    for caution in cautions:
        lines += comment(caution)
    return lines


def _expectation_lines(guesses: Guesses, is_about_decisions: bool) -> list[str]:
    """A label may be empty until it is mature, so it gets no rule."""
    used = [guesses.agent]
    if is_about_decisions:
        used = [*guesses.protected, guesses.decision]
        if not guesses.decision and not guesses.label:
            used.append(guesses.score)
    used.append(guesses.person)
    return rule_lines(guesses, [column for column in used if column])


def rule_lines(guesses: Guesses, used: Sequence[ProfiledColumn]) -> list[str]:
    rules = propose_rules(guesses, used)
    if not rules:
        return []
    lines = comment("Great Expectations rules that this file keeps. Without its severity, a rule stops the run.")
    listed = [f"  {toml(rule)}," for rule in rules]
    return lines + off(["expectations = [", *listed, "]"])


def _audit_lines(guesses: Guesses, feedback: FeedbackGuesses) -> list[str]:
    label = guesses.label
    trains = label is not None and guesses.decision is None
    recourse = [
        "[recourse]",
        setting("min_support", 0.1),
        setting("max_length", 2),
        setting("fixed", [], "list what nobody can change, or the actions will be unrealistic"),
    ]
    lines = [""]
    if label and trains:
        lines += _stand_in_lines(label)
    else:
        lines += off(["[model]", setting("python", "model.py:model", 'or file = "model.skops"')])
        recourse = off(recourse)
    lines += ["", "# How often each group gets the favourable decision.", "[fairness]"]
    names = names_of(guesses.protected)
    if len(names) > 2:
        intersection = " & ".join(names[:2])
        lines.append(setting("attributes", [*names, intersection], "all of them together would be too fine"))
    lines += ["", "# Who has a harder way past a refusal. It needs a model.", *recourse]
    lines += feedback_lines(guesses, feedback)
    limit = '"fairness.impact_ratio" = { min = 0.8, severity = "warn" }  # "fail" gives exit code 3'
    return [*lines, "", "[limits]", limit]


def _stand_in_lines(label: ProfiledColumn) -> list[str]:
    hint = 'a stand-in; for your own, python = "model.py:model" or file = "model.txt"'
    lines = ["[model]", setting("train", "lightgbm", hint)]
    rate = (label.cells.dropna().map(meaning) == "1").mean()
    if 0 < rate < 0.2:
        hint = "a predicted probability of label 1 from which the model answers 1"
        lines.append(setting("threshold", round(1.5 * rate, 3), hint))
    return lines


def _gaming_lines(agent: ProfiledColumn, guesses: Guesses) -> list[str]:
    outcome = "what the agent reports: yes/no, or a number"
    binary = [toml(column.name) for column in guesses.columns if column.distinct == 2]
    if binary:
        outcome += f". Two-valued here: {', '.join(binary)}"
    return [
        "[gaming]",
        setting("agent", agent.name),
        setting("outcome", TO_CHOOSE, outcome),
        "# positive = 1  # the value that counts as reported, if that is not 1 or yes",
        setting("covariates", [TO_CHOOSE], "what makes the outcome truly more likely, and the agent cannot influence"),
    ]
