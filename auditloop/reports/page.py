"""A run's report: one offline HTML file, drawn from its manifest and tables alone."""

import json
from collections import Counter
from collections.abc import Callable
from functools import cache

import pyarrow as pa

from auditloop.core.findings import WORST_FIRST
from auditloop.reports.manifest import SUCCEEDED, Manifest
from auditloop.reports.sections import fairness, feedback, gaming, recourse, strategic
from auditloop.reports.view import Grid, Row, Source, count, having, plain, shown_message, templates, text, yes_no

SECTIONS = {
    module.__name__.rpartition(".")[2]: module.build for module in (fairness, feedback, recourse, gaming, strategic)
}
HEADLINES = 6
MAX_FINDINGS = 25  # of a section
MAX_CONFIG = 100_000  # characters


def render_run(manifest: Manifest, read: Callable[[str], pa.Table]) -> str:
    source = Source(manifest, cache(read))
    findings = [row | {"message": shown_message(row, source.min_cell)} for row in source.rows("findings")]
    stages = {name: stage for name, stage in manifest["stages"].items() if name != "report"}
    sections = []
    for name, build in SECTIONS.items():
        if stages.get(name, {}).get("status") == SUCCEEDED:
            own = having(findings, audit=name)
            listed = {"findings": own[:MAX_FINDINGS], "more_findings": max(0, len(own) - MAX_FINDINGS)}
            sections.append({"name": name, "status": own[0]["status"] if own else "ok", **listed, **build(source)})
    checks = sorted(source.rows("validation"), key=lambda row: row["success"])
    columns = {
        "Column": lambda row: text(row["column"] or "(the table)"),
        "Rule": plain("rule"),
        "Held": plain("success", yes_no),
    }
    columns |= {
        "Rows checked": plain("n_checked", count),
        "Rows that broke it": plain("n_broken", count),
        "Found": plain("observed"),
    }
    hashes = [[f"input {name}", sha] for name, sha in manifest["inputs"].items()]
    hashes = hashes[:100] + [[name, sha] for name, sha in manifest["hashes"].items()]
    hashes += [[name, sha] for name, sha in manifest["outputs"].items() if name.endswith(".parquet")]
    return (
        templates()
        .get_template("run.html")
        .render(
            manifest=manifest,
            rows=manifest["rows"],
            sections=sections,
            unfinished={name: stage for name, stage in stages.items() if stage["status"] != SUCCEEDED},
            tally=Counter(row["status"] for row in findings),
            headlines=_headlines(findings),
            model_findings=having(findings, audit="model"),
            checks=source.grid(checks, columns, labels=2, most=200),
            hashes=Grid(["What", "SHA-256"], hashes, max(0, len(manifest["inputs"]) - 100), labels=2),
            config=text(_as_lines(manifest["config"]), MAX_CONFIG),
        )
    )


def _headlines(findings: list[Row]) -> list[Row]:
    """Worst first. Among equals, each audit's first finding comes before any audit's second."""
    attention = [row for row in findings if row["status"] != "ok"]
    turns: list[tuple[int, int, int]] = []
    seen = Counter[tuple[str, str]]()
    for row in attention:
        seen[row["status"], row["audit"]] += 1
        turns.append((WORST_FIRST.index(row["status"]), seen[row["status"], row["audit"]], len(turns)))
    return [attention[place] for *_, place in sorted(turns)[:HEADLINES]]


def _as_lines(config: Row) -> str:
    """Each table of the resolved config as a paragraph."""

    def keys(table: Row) -> str:
        return "; ".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items() if value not in ([], {})
        )

    tables = {name: value for name, value in config.items() if isinstance(value, dict)}
    top = {key: value for key, value in config.items() if key not in tables}
    return "\n\n".join([keys(top), *(f"[{name}] {keys(table)}" for name, table in tables.items() if table)])
