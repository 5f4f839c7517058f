"""Bringing a stored run to today's schema, in memory. Nothing else knows that there were other formats.

Each `formatN` takes that format to the next, and `schema` adds whatever is still missing as null. Stored files are
never rewritten.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa

from auditloop.store.manifest import FORMAT_VERSION
from auditloop.store.migrations import format1, format2, format2_manifest, format3, format3_readings, schema


def current_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["format_version"] <= 2:
        manifest = format2_manifest.upgrade(manifest)
    if manifest["format_version"] <= 3:
        manifest = format3.upgrade_manifest(manifest)
    return manifest


def current_table(name: str, manifest: dict[str, Any], read: Callable[[str], pa.Table]) -> pa.Table:
    """`read` gives any of the run's tables as it was stored. One that the run lacks is derived, or empty."""
    version = manifest["format_version"]
    declared = schema.declared_table(name, manifest)
    is_stored = f"{name}.parquet" in manifest["outputs"]
    if version == FORMAT_VERSION and declared:
        return schema.with_all_columns(read(name), declared) if is_stored else declared.build()
    if version == FORMAT_VERSION:
        return read(name)
    if declared and not is_stored:
        read_current = partial(current_table, manifest=manifest, read=read)
        if name == format3_readings.NAME:
            return declared.build(format3_readings.derived_rows(manifest["config"], read_current))
        return format2.missing_table(declared, read_current)
    table = read(name)
    if version <= 1:
        table = format1.upgrade_table(name, table, manifest["config"], read)
    if version <= 2:
        table = format2.upgrade_table(name, table, read)
    if declared:
        table = schema.with_all_columns(table, declared)
    return format3.upgrade_table(name, table)
