"""Reading the result store: OUT/<name>/<period>/<run id>/."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache, partial
from posixpath import basename, dirname
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from auditloop.core.errors import InputError, listing, suggest
from auditloop.core.locations import filesystem, is_url
from auditloop.core.periods import ALL, chronological
from auditloop.monitor.periods import MonitoredRun
from auditloop.monitor.standing import Assessment, assess, standing_table
from auditloop.store import manifest as manifests
from auditloop.store import migrations
from auditloop.store.damage import Damage, damaged_files
from auditloop.store.folders import MARKER, WEBHOOK, files_in, run_folders, withdrawals_in
from auditloop.store.migrations.webhook_notes import made_its_own_call


@dataclass(frozen=True)
class Run:
    """One complete run folder.

    Attributes:
        location: The folder.
        manifest: Its manifest.json, as a dict. docs/store.md lists the keys.
        damaged: Those of its files that are missing or changed.
        withdrawal: If the source has since lost its period's rows, the id of the note that took it off the record.

    Example:
        >>> run = open_store("results").current[-1]
        >>> run.period, run.exit_code, len(run.table("fairness_groups"))
        ('2023-03', 0, 2)
    """

    location: str
    manifest: dict[str, Any] = field(repr=False)
    damaged: tuple[str, ...] = field(default=(), compare=False)
    withdrawal: str | None = field(default=None, compare=False)

    @cached_property
    def record(self) -> manifests.Manifest:
        """The manifest, typed, as today's format has it."""
        current_format = migrations.current_manifest(self.manifest)
        return manifests.Manifest.model_validate(current_format)

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def period(self) -> str:
        return self.record.period

    @property
    def run_id(self) -> str:
        return self.record.run_id

    @property
    def partial(self) -> bool:
        """Whether any stage failed or did not run."""
        return self.record.partial

    @property
    def exit_code(self) -> int:
        return self.record.exit_code

    @property
    def report(self) -> str:
        """Where its report.html is."""
        return f"{self.location}/report.html"

    @property
    def tables(self) -> list[str]:
        """The names of its tables."""
        return self.record.tables

    @property
    def is_migrated(self) -> bool:
        """Whether it is stored in the format of an earlier release."""
        return self.manifest["format_version"] < manifests.FORMAT_VERSION

    @property
    def has_its_tables(self) -> bool:
        """Whether none of them is damaged."""
        return not any(name.endswith(".parquet") for name in self.damaged)

    def table(self, name: str) -> pd.DataFrame:
        """One of its tables, such as `findings`."""
        return read_table(self, name).to_pandas()


def read_table(run: Run, name: str) -> pa.Table:
    """A table as today's format has it."""
    read = partial(_read_as_stored, run)
    return migrations.current_table(name, run.manifest, read)


def _read_as_stored(run: Run, name: str) -> pa.Table:
    if name not in run.tables:
        raise InputError(f"The run has no table {name!r}. {suggest(name, run.tables)}")
    file_name = f"{name}.parquet"
    failure = f"Cannot read {run.location}/{file_name}"
    if file_name in run.damaged:
        raise InputError(f"{failure}: it is missing or changed. Run auditloop verify.")
    fs, path = filesystem(run.location)
    try:
        with fs.open(f"{path}/{file_name}", "rb") as file:
            # An Arrow thread that still holds a Python buffer when the program ends aborts it.
            parquet = pq.ParquetFile(file, pre_buffer=False)
            return parquet.read(use_threads=False)
    except PermissionError:
        raise InputError(f"{failure}: only its owner may.") from None
    except (FileNotFoundError, pa.ArrowException) as error:
        raise InputError(f"{failure}: {error}. Run auditloop verify.") from None


def audited(run: Run) -> MonitoredRun:
    """What the monitor takes from a run."""
    return _audited(run.location, run.manifest[manifests.HASH_KEY])


def assessment_of(runs: Iterable[Run]) -> Assessment:
    """What the monitor makes of one audit's runs, of which it takes the current ones that can be read."""
    versions = [(run.location, run.manifest[manifests.HASH_KEY]) for run in readable(runs) if run.period != ALL]
    return _assessment(tuple(versions))


@lru_cache(maxsize=2)
def _assessment(versions: tuple[tuple[str, str], ...]) -> Assessment:
    """The webhook, the history and the terminal ask for the same one in turn, and the register for the one before."""
    return assess([_audited(*version) for version in versions])


@lru_cache(maxsize=1000)
def _audited(location: str, manifest_sha256: str) -> MonitoredRun:
    """A run never changes, and a backfill asks for each again with every later period."""
    (run,) = find_runs(location)
    return MonitoredRun.of(run.record, partial(read_table, run))


def find_runs(location: str) -> list[Run]:
    """The complete runs whose manifests can be read, by name, period and time."""
    runs, _ = inspect_runs(location)
    return runs


def inspect_runs(location: str, thorough: bool = False) -> tuple[list[Run], list[Damage]]:
    """The same, and all that is damaged. Only if `thorough` are large files read to their end."""
    fs, root = filesystem(location)
    runs = []
    damaged = []
    withdrawals = cache(partial(withdrawals_in, fs))
    for folder in run_folders(fs, root):
        withdrawal = None
        if folder != root:  # a run that is named by its own folder is read as it is
            later = [note for note in withdrawals(dirname(folder)) if note > basename(folder)]
            withdrawal = min(later, default=None)
        run_location = folder
        if is_url(location):
            run_location = location.rstrip("/") + folder.removeprefix(root)
        files = files_in(fs, folder)
        try:
            manifest = _manifest_in(fs, folder, files)
        except manifests.ChangedError:
            if not withdrawal:
                damaged.append(Damage(run_location, (manifests.NAME,)))
            continue
        if manifest is None:
            continue
        bad_files = damaged_files(fs, folder, files, manifest["outputs"], thorough)
        runs.append(Run(run_location, manifest, bad_files, withdrawal))
        if bad_files and not withdrawal:
            damaged.append(Damage(run_location, bad_files))
    runs.sort(key=_order)
    return runs, damaged


def _manifest_in(fs: Any, folder: str, files: dict[str, dict]) -> dict[str, Any] | None:
    """None for an unfinished run. Raises ChangedError if the manifest is changed or lost."""
    path = f"{folder}/{manifests.NAME}"
    if manifests.NAME in files:
        return manifests.decode(fs.cat_file(path), path)
    # It may have been finished since it was listed.
    if not files or MARKER in files or fs.exists(path):
        return None
    raise manifests.ChangedError(f"{path} is missing.")


def _order(run: Run) -> tuple:
    return run.name, chronological(run.period), run.run_id


def unmended(damaged: Iterable[Damage], runs: Sequence[Run]) -> list[Damage]:
    """Those that no later run of the period, whole and complete, makes up for."""
    newest_whole = {}
    for run in runs:
        if not run.damaged and not run.partial:
            newest_whole[dirname(run.location)] = run.run_id
    remaining = []
    for damage in damaged:
        period_folder = dirname(damage.location)
        if newest_whole.get(period_folder, "") < damage.run_id:
            remaining.append(damage)
    return remaining


def readable(runs: Iterable[Run]) -> list[Run]:
    """The current runs whose tables are whole."""
    return [run for run in current(runs) if run.has_its_tables]


def current(runs: Iterable[Run]) -> list[Run]:
    """Of each period, the newest run in which every stage succeeded or, failing that, the newest. None is withdrawn."""
    best: dict[tuple[str, str], Run] = {}
    for run in runs:
        if run.withdrawal:
            continue
        period = (run.name, run.period)
        rival = best.get(period, run)
        best[period] = max(run, rival, key=_merit)
    return list(best.values())


def withdrawn_periods(runs: Sequence[Run]) -> dict[str, str]:
    """Of one audit, those that have had no run since, each with the id of its latest withdrawal."""
    withdrawn = {run.period: run.withdrawal for run in runs}  # by its newest run
    return {period: withdrawal for period, withdrawal in withdrawn.items() if withdrawal}


def told_without_a_journal(home: str, runs: Sequence[Run]) -> list[Run]:
    """Those of an audit's runs that an earlier release has told the webhook of, as they were then."""
    fs, folder = filesystem(f"{home}/{WEBHOOK}")
    files = set(map(basename, fs.find(folder)))
    return [replace(run, withdrawal=None) for run in runs if made_its_own_call(run.manifest, files)]


def _merit(run: Run) -> tuple:
    return run.has_its_tables, not run.partial, run.run_id


def newest(runs: Iterable[Run]) -> Run:
    """The one that was made last, whatever its period."""
    return max(runs, key=lambda run: run.run_id)


def require_one_audit(runs: Iterable[Run], location: str) -> None:
    names = {run.name for run in runs}
    if len(names) > 1:
        raise InputError(f"{location} holds the audits {listing(sorted(names))}. Name the folder of one.")


class Store:
    """The runs under a folder, as they were when it was opened.

    Attributes:
        runs: Every complete run, by name, period and time, the withdrawn ones too.
        current: Of each period that is not withdrawn, the newest run in which every stage succeeded or, failing
            that, the newest.
        damaged: The folders with a missing or changed file, for whose period no later run makes up.
    """

    def __init__(self, runs: list[Run], damaged: Sequence[Damage] = (), location: str | None = None) -> None:
        self._location = location
        self.runs = runs
        self.current = current(runs)
        self.damaged = unmended(damaged, runs)

    def table(self, name: str) -> pd.DataFrame:
        """A table across the current runs, after the columns run_name, run_period, run_id and run_partial."""
        tables = []
        known = set()
        for run in self.current:
            known.update(run.tables)
            if f"{name}.parquet" in run.damaged:
                message = f"Period {run.period} is left out: {run.location}/{name}.parquet is damaged."
                warnings.warn(message, stacklevel=2)
            elif name in run.tables:
                table = with_leading_columns(
                    read_table(run, name),
                    run_name=run.name,
                    run_period=run.period,
                    run_id=run.run_id,
                    run_partial=run.partial,
                )
                tables.append(table)
        if not tables:
            raise InputError(f"No current run has a table {name!r}. {suggest(name, sorted(known))}")
        stacked = pa.concat_tables(tables, promote_options="default")
        return stacked.to_pandas()

    def monitor(self) -> pd.DataFrame:
        """The evidence so far, for each finding key and period, after the column run_name. See docs/monitor.md."""
        tables = []
        for name, assessment in self._assessments().items():
            tables.append(with_leading_columns(assessment.monitor, run_name=name))
        return pa.concat_tables(tables).to_pandas()

    def standing(self) -> pd.DataFrame:
        """The one status, onset and amount of each finding key, as of the latest period, after the column run_name."""
        from auditloop.store.register.register import standings_in  # the register is built on this module

        tables = []
        for name, runs in self._by_name().items():
            table = standing_table(standings_in(self._location, runs))
            tables.append(with_leading_columns(table, run_name=name))
        return pa.concat_tables(tables).to_pandas()

    def register(self) -> pd.DataFrame:
        """Every item of each audit's register as it is now, the open ones first. See docs/register.md."""
        from auditloop.store.register.register import home_of, read_register
        from auditloop.store.register.table import register_table

        items = []
        for home in dict.fromkeys(filter(None, map(home_of, self.runs))):
            items += read_register(home).items
        return register_table(items).to_pandas()

    def _assessments(self) -> dict[str, Assessment]:
        return {name: assessment_of(runs) for name, runs in self._by_name().items()}

    def _by_name(self) -> dict[str, list[Run]]:
        by_name: dict[str, list[Run]] = {}
        for run in self.current:
            by_name.setdefault(run.name, []).append(run)
        return by_name


def with_leading_columns(table: pa.Table, **constants: object) -> pa.Table:
    for position, name in enumerate(constants):
        column = pa.repeat(constants[name], len(table))
        table = table.add_column(position, name, column)
    return table


def open_store(location: str | os.PathLike[str]) -> Store:
    """Open stored runs, of this release or any earlier one.

    Args:
        location: A folder or fsspec URL: a store, or one audit, period or run in it.

    Returns:
        Its runs, and their tables across periods. A warning names each run that is damaged.

    Example:
        >>> open_store("results").table("findings")["run_period"].unique().tolist()
        ['2023-03']
    """
    runs, damaged = inspect_runs(os.fspath(location))
    store = Store(runs, damaged, os.fspath(location))
    if not runs and store.damaged:
        raise InputError(str(store.damaged[0]))
    if not runs:
        raise InputError(f"{location} holds no complete run.")
    if not store.current:
        raise InputError(f"Every run in {location} is withdrawn. To read one all the same, name its own folder.")
    for damage in store.damaged:
        warnings.warn(str(damage), stacklevel=2)
    return store
