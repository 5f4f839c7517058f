"""Finding run folders, and their files."""

import glob
import re
from collections.abc import Iterator
from datetime import date
from pathlib import PurePosixPath
from posixpath import dirname
from typing import Any

from auditloop.core.locations import filesystem
from auditloop.store import manifest as manifests

MARKER = "unfinished"  # the file that a run folder has until its manifest is there
WEBHOOK = "webhook"  # the folder of an audit's journal
LOG = "log"  # the folder of its log
WITHDRAWN = ".withdrawn"  # the ending of the empty file, beside a period's runs, that withdraws the earlier ones
AWAITED = "awaited"  # the empty file of a schedule's first period, if that had no rows
RUN_ID = re.compile(r"\d{8}T\d{12}Z-[0-9a-f]{6}")


def day_of(run_id: str) -> date:
    """On which it was made, in UTC. A withdrawal has such an id too."""
    return date.fromisoformat(run_id[:8])


def run_folders(fs: Any, path: str, depth: int = 3) -> Iterator[str]:
    """Every run folder at or under `path`, finished or not."""
    name = PurePosixPath(path).name
    if RUN_ID.fullmatch(name) or fs.exists(f"{path}/{manifests.NAME}"):
        yield path
    elif depth and fs.isdir(path):
        for folder in subfolders(fs, path):
            yield from run_folders(fs, folder.rstrip("/"), depth - 1)


def audit_homes(fs: Any, path: str) -> list[str]:
    """The folders of the audits under `path`, or of the one that it is in. One may have only its log left."""
    homes = {dirname(dirname(folder)) for folder in run_folders(fs, path)}
    if fs.isdir(path):
        for folder in (path, *subfolders(fs, path)):
            if fs.glob(f"{glob.escape(folder)}/{LOG}/[0-9]*.json"):
                homes.add(folder.rstrip("/"))
    return sorted(homes)


def subfolders(fs: Any, path: str) -> list[str]:
    folders = []
    for entry in fs.ls(path, detail=True):
        if entry["type"] == "directory" or entry.get("islink"):
            folders.append(entry["name"])
    return sorted(folders)


def withdrawals_in(fs: Any, period_folder: str) -> list[str]:
    """Their ids, oldest first. They sort by time among those of runs."""
    names = [PurePosixPath(path).name for path in fs.ls(period_folder, detail=False)]
    return sorted(name.removesuffix(WITHDRAWN) for name in names if name.endswith(WITHDRAWN))


def withdrawals_under(home: str) -> list[tuple[str, str]]:
    """Of one audit: the period and the id of each."""
    fs, path = filesystem(home)
    if not fs.isdir(path):
        return []
    withdrawals = []
    for folder in subfolders(fs, path):
        period = PurePosixPath(folder).name
        withdrawals += [(period, withdrawal) for withdrawal in withdrawals_in(fs, folder)]
    return withdrawals


def awaited_periods(home: str) -> list[str]:
    fs, path = filesystem(home)
    if not fs.isdir(path):
        return []
    folders = [PurePosixPath(folder) for folder in subfolders(fs, path)]
    return [folder.name for folder in folders if fs.exists(f"{folder}/{AWAITED}")]


def files_in(fs: Any, folder: str) -> dict[str, dict]:
    """By its path within the folder, what the file system says of each."""
    try:
        listing = fs.find(folder, detail=True)
    except FileNotFoundError:  # a run that failed is being cleared away
        return {}
    files = {}
    for path, info in listing.items():
        name = path.removeprefix(f"{folder}/")
        files[name] = info
    return files
