"""Where the config leaves something open, and the reading taken could be wrong."""

from collections.abc import Collection
from functools import partial

import numpy as np
import pandas as pd

from auditloop.core import people, values
from auditloop.core.errors import listing
from auditloop.core.findings import Doubts
from auditloop.core.partitions import SAMPLE_ROWS, Rows, hashes
from auditloop.core.roles import Outcome, Roles
from auditloop.core.text import TEXT


def doubts_about(table: pd.DataFrame | Rows, roles: Roles, agents: Collection[str] = ()) -> Doubts:
    """`agents` are columns that repeat, and are known not to name people."""
    rows, doubts = Rows.of(table), Doubts()
    _doubt_outcome_values(rows, roles, doubts)
    _doubt_young_labels(rows, roles, doubts)
    doubt_repeated_people(rows, roles, doubts, agents)
    return doubts


def doubt_repeated_people(
    table: pd.DataFrame | Rows, roles: Roles, doubts: Doubts, agents: Collection[str] = ()
) -> None:
    if roles.person is not None:
        return
    rows = Rows.of(table)
    protected, one_in = [name for name in roles.protected if name in rows.head], 1 + len(rows) // SAMPLE_ROWS
    for name in rows.head:
        if not isinstance(name, str) or name in (*protected, *agents) or not people.could_name_people(name):
            continue
        frame = rows.gather(partial(_of_some_ids, name, protected, one_in))
        if people.repeats_people(frame, name, protected):
            message = (
                f"The column {name!r} has {'about ' * (one_in > 1)}{frame[name].nunique() * one_in:,} different values "
                f"in {len(rows):,} rows. If it names people, every interval is too narrow, and a finding may be "
                f'chance. Set data.person = "{name}", or data.person = false if it does not.'
            )
            doubts.about_column("repeated_people", name, message)
            return


def _of_some_ids(name: str, protected: list[str], one_in: int, frame: pd.DataFrame) -> pd.DataFrame:
    """All rows of some of the ids, in which they repeat as they do in the whole."""
    frame = frame[[name, *protected]]
    return frame if one_in == 1 else frame[hashes(frame[name]) % np.uint64(one_in) == 0]


def _doubt_young_labels(rows: Rows, roles: Roles, doubts: Doubts) -> None:
    columns = [str(name) for name in (roles.label, roles.label_time, roles.time)]
    if not set(columns) <= set(rows.head):
        return
    sample = rows.sample(columns, None, 0)
    ripening = roles.ripening(sample)
    if ripening is None or not ripening.matters:
        return
    wait = f', at least "{ripening.wait}d" by these rows' if ripening.wait else ""
    n_young = round(ripening.unsettled.mean() * len(rows))
    message = (
        f"The favourable labels in {roles.label!r} have no later date in {roles.label_time!r}, so they may only "
        f"mean that no bad news has come yet. {'About ' * (len(sample) < len(rows))}{n_young:,} are too young to be "
        f"sure of, which distorts any error rate that counts them. Set data.label_maturity to how long bad news "
        f"takes{wait}."
    )
    doubts.about_column("young_labels", str(roles.label), message, n_young)


def _doubt_outcome_values(rows: Rows, roles: Roles, doubts: Doubts) -> None:
    outcomes: tuple[Outcome, ...] = ("decision", "label")
    for outcome in outcomes:
        column = getattr(roles, outcome)
        if column not in rows.head or not roles.states_favourable(outcome):
            continue
        counts = rows.counts(column).sort_index(key=lambda index: index.astype(TEXT))
        counts = counts.sort_values(ascending=False, kind="stable")
        verdicts = roles.judge_values(counts.index, outcome)
        bad, undecided = counts[verdicts == 0], counts[np.isnan(verdicts)]
        if not roles.states_unfavourable(outcome) and len(set(map(values.meaning, bad.index))) > 1:
            message = (
                f"In {column!r}, the values {listing(map(values.show, bad.index))} were all taken as unfavourable. "
                "If some mean withdrawn, pending or approved, set data.unfavourable to the real refusals and "
                "data.favourable to every good outcome; the rest are then undecided."
            )
            doubts.about_column("outcome_values", column, message, int(bad.sum()))
        elif bad.empty and len(undecided):
            message = (
                f"No value of {column!r} counts as unfavourable, and {listing(map(values.show, undecided.index))} "
                f"were taken as undecided. If one is unfavourable, set data.unfavourable = {{ {outcome} = [...] }}."
            )
            doubts.about_column("outcome_values", column, message, int(undecided.sum()))


def require_favourable(rows: Rows, roles: Roles, outcome: Outcome) -> None:
    """Raise as `Roles.is_favourable` does, going by all the rows."""
    column = getattr(roles, outcome)
    distinct = pd.DataFrame({column: rows.counts(column).index}) if column in rows.head else rows.head
    roles.is_favourable(distinct, outcome)  # type: ignore[arg-type]
