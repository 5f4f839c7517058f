"""Up to format 3 a run made its own webhook call, and left a note `<period>_<run id>` while that was owed."""

from collections.abc import Collection
from typing import Any


def made_its_own_call(manifest: dict[str, Any], webhook_files: Collection[str]) -> bool:
    if manifest["format_version"] > 3:
        return False
    note = f"{manifest['period']}_{manifest['run_id']}"
    return note not in webhook_files or f"{note}.sent" in webhook_files
