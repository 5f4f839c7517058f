"""Write the reference pages from the code: `make docs`."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer.main
from api_page import api_page

from auditloop.audits import registry
from auditloop.cli import app
from auditloop.config import schema
from auditloop.core.privacy import CENSUS
from auditloop.core.result import FINDINGS
from auditloop.data.quality.gate import VALIDATION
from auditloop.data.quality.reading import READING
from auditloop.models.validation.checks import MODEL_VALIDATION
from auditloop.monitor.standing import STANDING
from auditloop.monitor.table import MONITOR
from auditloop.store.record_tables import CHANGES, DECISIONS
from auditloop.store.register.table import REGISTER

SCHEMA = schema()
TABLES = {
    "every run": (FINDINGS, VALIDATION, READING, CENSUS, MODEL_VALIDATION),
    "over time": (STANDING, MONITOR, REGISTER),
    "in an export": (DECISIONS, CHANGES),
}
TABLES |= {audit.name: audit.tables for audit in registry.installed()}
GENERATED = "<!-- Written by docs/generate.py. Edit the code, then run `make docs`. -->"


def grid(headers: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headers, ["---"] * len(headers), *rows])


def kind(field: dict[str, Any]) -> str:
    if "$ref" in field:
        return "table"
    if options := field.get("anyOf"):
        return " or ".join(dict.fromkeys(kind(each) for each in options if each.get("type") != "null"))
    if "enum" in field or "const" in field:
        return ", ".join(f"`{json.dumps(each)}`" for each in field.get("enum") or [field["const"]])
    if field["type"] == "array":
        return "pair of numbers" if "prefixItems" in field else f"list of {kind(field['items'])}"
    return {"string": "text", "object": "table"}.get(field["type"], field["type"])


def inner(field: Any, key: str) -> Iterator[tuple[str, str]]:
    """The tables that a key can hold, each with its dotted name."""
    if isinstance(field, dict):
        if "$ref" in field:
            yield key, field["$ref"].rpartition("/")[2]
        for each in (*field.get("anyOf", ()), field.get("items")):
            yield from inner(each, key)
        yield from inner(field.get("additionalProperties"), f"{key}.NAME")


def sections(title: str, prefix: str, table: dict[str, Any]) -> Iterator[str]:
    rows, nested = [], {}
    for key, field in table["properties"].items():
        default = field.get("default")
        shown = "" if default in (None, [], {}) or isinstance(default, dict) else f"`{json.dumps(default)}`"
        shown = "required" if key in table.get("required", ()) else shown
        if "description" in field:
            rows.append([f"`{key}`", kind(field), shown, " ".join(field["description"].split())])
        for path, name in inner(field, prefix + key):
            nested.setdefault(name, []).append(path)
    yield f"## {title}\n\n{grid(['key', 'type', 'default', 'meaning'], rows)}"
    for name, paths in nested.items():
        yield from sections(" and ".join(f"`[{path}]`" for path in paths), f"{paths[0]}.", SCHEMA["$defs"][name])


def config_page() -> Iterator[str]:
    yield "# audit.toml"
    yield (
        "An audit's table turns it on. Paths are relative to the file, and an unknown key is an error. For "
        "completion in an editor, save the output of `auditloop schema` (it is also in "
        "[audit.schema.json](audit.schema.json)) and start the file with `#:schema audit.schema.json`."
    )
    yield from sections("Top level", "", SCHEMA)
    yield "The checks, and the limits that they have unless you set one. Those only warn."
    rows = [
        [f"`{audit.name}.{name}`", check.title, f"`{check.limit.side} = {check.limit.bound:g}`"]
        for audit in registry.installed()
        for name, check in audit.checks.items()
    ]
    yield grid(["check", "figure", "built-in limit"], rows)


def commands_page() -> Iterator[str]:
    yield "# Commands"
    codes = ["Done", "The run failed", "Bad config or input", "Done, and a limit set to `fail` was crossed"]
    yield grid(["exit code", "meaning"], [[str(code), text] for code, text in enumerate(codes)])
    yield "With several periods or configs, the code is the first of 1, 2, 3 and 0 that any has."
    yield (
        "Progress and errors go to stderr. In a terminal, each running stage has a line with its time and the rows, "
        "partitions or steps that it has done. Anywhere else, a stage prints one line as it starts. "
        "`backfill --dask` runs its stages on the workers, so it counts only the periods."
    )
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each.metavar for each in command.params if each.param_type_name == "argument"]
        yield f"## `{' '.join(['auditloop', name, *arguments])}`\n\n{inspect.cleandoc(command.help)}"
        rows = []
        for each in command.params:
            value = [] if getattr(each, "is_flag", False) else [each.metavar or "VALUE"]
            spelled = " ".join([*(each.opts if each.param_type_name == "option" else ()), *value])
            spelled = spelled.replace("|", "\\|")  # a bare one would end the cell
            meaning = each.help
            if each.required:
                meaning += " Required."
            elif each.default:
                meaning += f" Default: `{each.default}`."
            rows.append([f"`{spelled}`", meaning])
        if rows:
            yield grid(["argument", "meaning"], rows)


def tables_page() -> Iterator[str]:
    yield "# Tables"
    yield (
        "Each is a Parquet file in the run's folder, but for `monitor`, which is beside the periods. "
        "A value that cannot be computed is null, never 0."
    )
    for name, tables in TABLES.items():
        yield f"## {name.capitalize()}"
        for table in tables:
            rows = [[f"`{column}`", *described] for column, described in table.columns.items()]
            yield f"### `{table.name}`\n\nOne row for each {table.grain}."
            yield grid(["column", "type", "meaning"], rows)


def pages() -> dict[str, str]:
    parts = {
        "config.md": config_page(),
        "commands.md": commands_page(),
        "tables.md": tables_page(),
        "api.md": api_page(),
    }
    written = {name: "\n\n".join([GENERATED, *each]) + "\n" for name, each in parts.items()}
    return written | {"audit.schema.json": json.dumps(SCHEMA, indent=1) + "\n"}


if __name__ == "__main__":
    for file, text in pages().items():
        Path(__file__).with_name(file).write_text(text, encoding="utf-8")
