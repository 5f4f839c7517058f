"""Reading a pack, as a zip or unzipped. Nothing is extracted."""

import hashlib
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from glob import escape
from typing import Any

from auditloop.core.errors import InputError
from auditloop.core.locations import filesystem
from auditloop.store.pack import contents

MARKER = "configs/1.json"  # in an audit's folder, what a pack has and a store has not
MAX_READ = 2**27  # bytes, of a file that is parsed
# A member that is corrupt, cut short, encrypted, or compressed by a method that Python lacks.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError)


@dataclass(frozen=True)
class Archive:
    """
    Args:
        paths: By path, how many files have it. A zip can hold two.
        open: Gives one of them, to read its bytes.
    """

    paths: Counter[str]
    open: Callable[[str], Any]

    def sha256(self, path: str) -> str | None:
        """None if it is missing or cannot be read."""
        if path not in self.paths:
            return None
        try:
            with self.open(path) as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except _UNREADABLE:
            return None

    def read(self, path: str) -> bytes:
        """Empty if it is missing or cannot be read."""
        if path not in self.paths:
            return b""
        try:
            with self.open(path) as file:
                return file.read(MAX_READ)
        except _UNREADABLE:
            return b""


def is_for_a_pack(location: str) -> bool:
    """Any file is, since a store is a folder. So is an unzipped pack, even one that has lost its list of contents."""
    fs, root = filesystem(location)
    if not fs.isdir(root):
        return fs.isfile(root) or root.lower().endswith(".zip")
    if fs.isfile(f"{root}/{contents.NAME}"):
        return True
    return all(fs.glob(f"{escape(root)}/*/{marker}") for marker in (MARKER, "tables/register.csv"))


@contextmanager
def opened(location: str) -> Iterator[Archive]:
    fs, root = filesystem(location)
    if fs.isdir(root):
        paths = Counter(path.removeprefix(f"{root}/") for path in fs.find(root))
        yield Archive(paths, lambda path: fs.open(f"{root}/{path}", "rb"))
        return
    if not fs.exists(root):
        raise InputError(f"There is no file {location}.")
    with fs.open(root, "rb") as file, _zip_in(file, location) as zipped:
        members = [member.filename for member in zipped.infolist() if not member.is_dir()]
        folder = _enclosing_folder(members)
        paths = Counter(member.removeprefix(folder) for member in members)
        yield Archive(paths, lambda path: zipped.open(folder + path))


def _zip_in(file: Any, location: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except _UNREADABLE:
        raise InputError(
            f"{location} is not an evidence pack: it is no zip file, or is cut short. "
            "Give a pack, or the folder of a store."
        ) from None


def _enclosing_folder(members: list[str]) -> str:
    """A pack that was unzipped and zipped again may lie in a folder of its own."""
    tops = {member.partition("/")[0] for member in members}
    if len(tops) == 1 and all("/" in member for member in members):
        return f"{tops.pop()}/"
    return ""
