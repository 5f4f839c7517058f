"""One spelling of each group and agent in every period: the one under which it was first stored."""

from collections.abc import Iterable, Mapping

import pandas as pd

from auditloop.core.values import fold, is_numeric, labels
from auditloop.data.ingest import Ingested
from auditloop.reports.store import find_runs
from auditloop.tasks.job import Job

Spellings = dict[str, list[str]]


def merged(earliest_first: Iterable[Mapping[str, list[str]]]) -> Spellings:
    known: dict[str, dict[str, str]] = {}
    for spellings in earliest_first:
        for column, names in spellings.items():
            for name in names:
                known.setdefault(column, {}).setdefault(fold(name), name)
    return {column: list(names.values()) for column, names in known.items()}


def stored_spellings(home: str) -> Spellings:
    try:
        runs = find_runs(home)
    except Exception:  # a store that cannot be read is reported by the steps that need it
        return {}
    return merged(run.record.spellings for run in sorted(runs, key=lambda run: run.run_id))


def spellings_for(job: Job, ingested: Ingested) -> Spellings:
    """By column, the names of these rows' groups and agents, where they could be spelled in another way."""
    config, rows = job.config, ingested.rows
    compared = [name for needs in config.needs.values() for name in needs.compared]
    settled = merged([config.data.spellings if config.data else {}, job.spellings])
    spellings = {}
    for column in dict.fromkeys([*config.roles.protected, *compared]):
        if not is_numeric(rows.head[column]):
            counts = rows.counts(column)
            names = labels(pd.Series(counts.index), settled.get(column, ()), counts.to_numpy()).categories
            spellings[column] = [name for name in names if any(map(str.isalpha, name))]
    return spellings
