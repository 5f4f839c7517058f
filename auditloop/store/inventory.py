"""Which audits a store has, and whether one has changed, from listings alone: no file is opened."""

import hashlib
import re
from posixpath import basename
from typing import Any

from auditloop.core.locations import filesystem
from auditloop.store.folders import LOG, RUN_ID, WEBHOOK, files_in, subfolders

HISTORY = "index.html"  # in an audit's folder
SUMMARY = "portfolio.json"  # beside it
_VERSION_KEYS = ("size", "mtime", "ETag", "etag")  # of a listing; they outlast a copy that keeps the files' times
_AUDIT_NAME = re.compile(r"\w[\w. -]*")


def audit_folders(out: str) -> list[str]:
    """Their names. The store may have other folders too."""
    fs, root = filesystem(out)
    if not fs.isdir(root):
        return []
    folders = [folder.rstrip("/") for folder in subfolders(fs, root)]
    named = [folder for folder in folders if _AUDIT_NAME.fullmatch(basename(folder))]
    return [basename(folder) for folder in named if _is_audit(fs, folder)]


def _is_audit(fs: Any, folder: str) -> bool:
    try:
        if fs.exists(f"{folder}/{SUMMARY}") or fs.exists(f"{folder}/{LOG}/000000001.json"):
            return True
        for period in subfolders(fs, folder):
            if any(RUN_ID.fullmatch(basename(run.rstrip("/"))) for run in subfolders(fs, period)):
                return True
    except PermissionError:  # it may be one, and is better listed as unreadable than left out
        return True
    except (FileNotFoundError, NotADirectoryError):  # a link to a file, or to nothing
        return False
    return False


def version_of(home: str) -> str:
    """It changes whenever a file of the audit's runs or of its log is added, changed or removed.

    So it does when the audit first gets a history.
    """
    fs, path = filesystem(home)
    files = files_in(fs, path)
    digest = hashlib.sha256(str(HISTORY in files).encode())
    for name, info in sorted(files.items()):
        folder, is_nested, _ = name.partition("/")
        if is_nested and folder != WEBHOOK and name != f"{LOG}/lock":
            version = [name, *map(info.get, _VERSION_KEYS)]
            digest.update(ascii(version).encode())
    return digest.hexdigest()
