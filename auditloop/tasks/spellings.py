"""One spelling of each group and agent in every period: the one under which it was first stored."""

from collections.abc import Iterable, Mapping
from operator import attrgetter

import pandas as pd
import pyarrow as pa

from auditloop.core.column_patterns import matching
from auditloop.core.values import fold, is_numeric, labels
from auditloop.data.engine.grouping import pooled_counts
from auditloop.data.ingest import Ingested
from auditloop.store.reader import find_runs
from auditloop.tasks.job import Job

Spellings = dict[str, list[str]]


def merged(earliest_first: Iterable[Mapping[str, list[str]]]) -> Spellings:
    known: dict[str, dict[str, str]] = {}
    for spellings in earliest_first:
        for column, names in spellings.items():
            for name in names:
                by_folded_name = known.setdefault(column, {})
                by_folded_name.setdefault(fold(name), name)
    return {column: list(names.values()) for column, names in known.items()}


def stored_spellings(home: str) -> Spellings:
    try:
        runs = find_runs(home)
    except Exception:  # a store that cannot be read is reported by the steps that need it
        return {}
    runs = sorted(runs, key=attrgetter("run_id"))
    return merged(run.record.spellings for run in runs)


def spellings_for(job: Job, ingested: Ingested) -> Spellings:
    """By column, the names of these rows' groups and agents, where they could be spelled in another way.

    They go into the manifest, so a value that too few people have is left out, unless an earlier run has it.
    """
    config = job.config
    assert config.data
    rows = ingested.rows
    settled = merged([config.data.spellings, job.spellings])
    min_cell = config.settings.report.min_cell
    columns = list(config.roles.protected)
    for needs in config.needs.values():
        columns += needs.compared
    spellings = {}
    for column in dict.fromkeys(columns):
        if not is_numeric(rows.head[column]):
            counts = rows.counts(column)
            spellings[column] = _common_names(counts, settled.get(column, []), min_cell)
    for needs in config.needs.values():
        for key, names in needs.column_sets.items():
            counts = pooled_counts(rows, matching(rows.head, names))
            spellings[key] = _common_names(counts, settled.get(key, []), min_cell)
    return spellings


def _common_names(counts: pd.Series, settled: list[str], min_cell: int) -> list[str]:
    """`counts` are the rows of each cell value."""
    n_rows = counts.to_numpy()
    names = labels(pd.Series(counts.index), settled, n_rows)
    sizes = pd.Series(n_rows).groupby(names, observed=False).sum()
    known = set(settled)
    common = []
    for name, size in sizes.items():
        has_letters = any(map(str.isalpha, name))
        if has_letters and (size >= min_cell or name in known):
            common.append(name)
    return common


def without_few_people(spellings: Spellings, census: pa.Table) -> Spellings:
    """Also without the values whose many rows are those of a few people."""
    rare = set()
    for cell in census.to_pylist():
        if cell["period"] is None and cell["people"] is not None:
            rare.add((cell["attribute"], cell["group"]))
    kept = {}
    for column, names in spellings.items():
        kept[column] = [name for name in names if (column, name) not in rare]
    return kept
