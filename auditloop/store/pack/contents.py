"""pack.json: what a pack is of, and the hash of each of its files."""

import json
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from auditloop.core.errors import InputError
from auditloop.store.folders import LOG
from auditloop.store.log.entry import canonical_hash, file_name
from auditloop.store.log.signing import Signature, sign
from auditloop.store.span import Span

NAME = "pack.json"
FIRST_PAGE = "index.html"
PACK_FORMAT = 1
ReportForm = Literal["stored", "redrawn", "withheld"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class PackedRun(_Record):
    """
    Args:
        period: The run's.
        id: Likewise.
        report: Whether it is here as it was stored, is drawn again from the tables, or is withheld.
        config: The path of its config's file.
    """

    period: str
    id: str
    report: ReportForm
    config: str


class PackedAudit(_Record):
    """
    Args:
        name: That of its folder.
        min_cell: Its reports show no smaller group.
        runs: All those of the span.
        last_hash: That of its log; None if it has no log.
        problems: What `verify` said of it in the store, when the pack was made.
    """

    name: str
    min_cell: int
    runs: list[PackedRun]
    last_hash: str | None
    problems: list[str]

    def folder_of(self, run: PackedRun) -> str:
        return f"{self.name}/{run.period}/{run.id}"


class Contents(_Record):
    """
    Args:
        pack_format: Of this file.
        made: When, in UTC.
        version: Of auditloop.
        span: Its periods.
        audits: Those that it is of.
        files: By path, the SHA-256 of every other file.
        sha256: The hash of all the above.
        signature: Of that hash.
    """

    pack_format: int = PACK_FORMAT
    made: str
    version: str
    span: Span
    audits: list[PackedAudit]
    files: dict[str, str]
    sha256: str = ""
    signature: Signature | None = None

    def sealed(self) -> Self:
        """With its hash, and signed if the environment has a key."""
        sha256 = self._own_hash()
        return self.model_copy(update={"sha256": sha256, "signature": sign(sha256)})

    @property
    def is_intact(self) -> bool:
        return self.sha256 == self._own_hash()

    def _own_hash(self) -> str:
        return canonical_hash(self.model_dump(mode="json", exclude={"sha256", "signature"}))

    def encode(self) -> bytes:
        text = json.dumps(self.model_dump(mode="json"), indent=1)
        return f"{text}\n".encode()

    @classmethod
    def decode(cls, data: bytes) -> Self | None:
        """None if it is no list of contents."""
        try:
            content = json.loads(data)
            if content["pack_format"] > PACK_FORMAT:
                raise InputError(f"The pack has format {content['pack_format']}, and needs a newer auditloop.")
            return cls.model_validate(content)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError):
            return None


def entry_path(audit: str, number: int) -> str:
    return f"{audit}/{LOG}/{file_name(number)}"
