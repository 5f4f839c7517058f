"""The manifest: the record of one run."""

import hashlib
import json
from typing import Any

from auditloop.core.errors import InputError

FORMAT_VERSION = 1
NAME = "manifest.json"
SUCCEEDED, FAILED, SKIPPED = "succeeded", "failed", "skipped"
Manifest = dict[str, Any]


def _dump(manifest: Manifest) -> bytes:
    return (json.dumps(manifest, indent=1, allow_nan=False) + "\n").encode()


def encode(manifest: Manifest) -> bytes:
    """The file's bytes. Its last key is a hash of the rest, so that a change to the manifest itself shows."""
    content = {key: value for key, value in manifest.items() if key != "manifest_sha256"}
    return _dump(content | {"manifest_sha256": hashlib.sha256(_dump(content)).hexdigest()})


def decode(data: bytes, path: str) -> Manifest:
    try:
        manifest = json.loads(data)
        intact = encode(manifest) == data
    except (ValueError, AttributeError):
        intact = False
    if not intact:
        raise InputError(f"{path} has changed since it was written. Restore it, or move its run out of the store.")
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format {manifest['format_version']}, and needs a newer auditloop.")
    return manifest


def succeeded(manifest: Manifest) -> bool:
    return all(stage["status"] == SUCCEEDED for stage in manifest["stages"].values())
