"""One file of the log.

Its hash covers its body only through the body's own, salted hash. So an evidence pack can leave out a body that names
a small group, and the chain still verifies.
"""

import hashlib
import json
import secrets
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from auditloop.store.log.events import Event
from auditloop.store.log.signing import Signature, sign

_HASHED = {"number", "name", "time", "kind", "previous", "body_sha256"}


class Entry(BaseModel):
    """
    Args:
        number: Its place in the log, from 1.
        name: The audit's.
        time: When it was written, in UTC, by the writer's clock.
        kind: That of its event.
        previous: The hash of the entry before it.
        body_sha256: The hash of its body.
        sha256: The hash of all the above.
        signature: Of that hash.
        body: Its event, and a salt. None only in an evidence pack.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    number: int
    name: str
    time: str
    kind: str
    previous: str | None
    body_sha256: str
    sha256: str
    signature: Signature | None
    body: dict[str, Any] | None

    @classmethod
    def of(cls, event: Event, name: str, number: int, previous: str | None) -> Self:
        body = event.model_dump(mode="json")
        body["salt"] = secrets.token_hex(16)
        header: dict[str, Any] = {
            "number": number,
            "name": name,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "kind": event.kind,
            "previous": previous,
            "body_sha256": canonical_hash(body),
        }
        sha256 = canonical_hash(header)
        return cls(**header, sha256=sha256, signature=sign(sha256), body=body)

    @classmethod
    def decode(cls, data: bytes) -> Self | None:
        """None if it does not match its own hashes."""
        try:
            entry = cls.model_validate(json.loads(data))
        except ValueError:
            return None
        header = entry.model_dump(include=_HASHED)
        if canonical_hash(header) != entry.sha256:
            return None
        if entry.body is not None and canonical_hash(entry.body) != entry.body_sha256:
            return None
        return entry

    def encode(self) -> bytes:
        text = json.dumps(self.model_dump(), indent=1)
        return f"{text}\n".encode()

    def without_body(self) -> Self:
        return self.model_copy(update={"body": None})


def file_name(number: int) -> str:
    return f"{number:09}.json"


def canonical_hash(content: Any) -> str:
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
