"""Reading the result store: OUT/<name>/<period>/<run id>/."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from auditloop.core.errors import InputError, suggest
from auditloop.core.locations import filesystem, is_url
from auditloop.core.periods import chronological
from auditloop.reports import manifest as manifests

RUN_ID = re.compile(r"\d{8}T\d{12}Z-[0-9a-f]{6}")


@dataclass(frozen=True)
class Run:
    """One complete run folder."""

    location: str
    manifest: manifests.Manifest = field(repr=False)

    @property
    def name(self) -> str:
        return self.manifest["name"]

    @property
    def period(self) -> str:
        return self.manifest["period"]

    @property
    def run_id(self) -> str:
        return self.manifest["run_id"]

    @property
    def partial(self) -> bool:
        return not manifests.succeeded(self.manifest)

    @property
    def exit_code(self) -> int:
        return self.manifest["exit_code"]

    @property
    def report(self) -> str:
        return f"{self.location}/report.html"

    @property
    def tables(self) -> list[str]:
        return [file.removesuffix(".parquet") for file in self.manifest["outputs"] if file.endswith(".parquet")]

    def table(self, name: str) -> pd.DataFrame:
        return read_table(self, name).to_pandas()


def read_table(run: Run, name: str) -> pa.Table:
    if name not in run.tables:
        raise InputError(f"The run has no table {name!r}. {suggest(name, run.tables)}")
    fs, path = filesystem(run.location)
    try:
        with fs.open(f"{path}/{name}.parquet", "rb") as file:
            # An Arrow thread that still holds a Python buffer when the program ends aborts it.
            return pq.ParquetFile(file, pre_buffer=False).read(use_threads=False)
    except (FileNotFoundError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {run.location}/{name}.parquet: {error}. Run auditloop verify.") from None


def run_folders(fs: Any, path: str, depth: int = 3) -> Iterator[str]:
    """Every run folder at or under `path`, finished or not."""
    if RUN_ID.fullmatch(PurePosixPath(path).name) or fs.exists(f"{path}/{manifests.NAME}"):
        yield path
    elif depth and fs.isdir(path):
        for entry in sorted(fs.ls(path, detail=True), key=lambda entry: entry["name"]):
            if entry["type"] == "directory" or entry.get("islink"):
                yield from run_folders(fs, entry["name"].rstrip("/"), depth - 1)


def find_runs(location: str) -> list[Run]:
    """The complete runs, by name, period and time."""
    fs, root = filesystem(location)
    runs = []
    for folder in run_folders(fs, root):
        if fs.exists(file := f"{folder}/{manifests.NAME}"):
            own = location.rstrip("/") + folder.removeprefix(root) if is_url(location) else folder
            runs.append(Run(own, manifests.decode(fs.cat_file(file), file)))
    return sorted(runs, key=lambda run: (run.name, chronological(run.period), run.run_id))


def current(runs: Iterable[Run]) -> list[Run]:
    """Of each period, the newest run in which every stage succeeded or, failing that, the newest."""
    best: dict[tuple[str, str], Run] = {}
    for run in runs:
        other = best.get((run.name, run.period), run)
        best[run.name, run.period] = max(run, other, key=lambda each: (not each.partial, each.run_id))
    return list(best.values())


class Store:
    """The runs under a folder, as they were when it was opened."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        self.current = current(runs)

    def table(self, name: str) -> pd.DataFrame:
        """A table across the current runs, after the columns run_name, run_period, run_id and run_partial."""
        frames = []
        for run in self.current:
            if name in run.tables:
                table = read_table(run, name)
                keys = {
                    "run_name": run.name,
                    "run_period": run.period,
                    "run_id": run.run_id,
                    "run_partial": run.partial,
                }
                for place, (key, value) in enumerate(keys.items()):
                    table = table.add_column(place, key, pa.repeat(value, len(table)))
                frames.append(table)
        if not frames:
            known = sorted({each for run in self.current for each in run.tables})
            raise InputError(f"No current run has a table {name!r}. {suggest(name, known)}")
        return pa.concat_tables(frames, promote_options="default").to_pandas()


def open_store(location: str | os.PathLike[str]) -> Store:
    """Open a store, or one audit, period or run in it."""
    runs = find_runs(os.fspath(location))
    if not runs:
        raise InputError(f"{location} holds no complete run.")
    return Store(runs)
