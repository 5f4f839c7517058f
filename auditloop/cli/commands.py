"""The commands. Each imports what it needs when it runs, so that --help is quick and `check` loads no Prefect."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from auditloop import __version__
from auditloop.cli.terminal import Account, account_of, emit, finish, seldom_collecting, session, with_portfolio
from auditloop.core.errors import InputError
from auditloop.core.progress import say

app = typer.Typer(
    help="Audit decision models that people react to.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Config = Annotated[str, typer.Argument(metavar="CONFIG", help="An audit.toml.")]
Configs = Annotated[list[str], typer.Argument(metavar="CONFIG...", help="One or more audit.toml.")]
Folder = Annotated[str, typer.Argument(metavar="DIR", help="A store, or one audit, period or run in it.")]
Out = Annotated[str | None, typer.Option(metavar="DIR", help="The result store; by default the config's `out`.")]
OnePeriod = Annotated[
    str | None, typer.Option(metavar="P", help="One period, such as 2024-03 or 2024-Q1; by default all rows.")
]
NoPrefect = Annotated[bool, typer.Option("--no-prefect", help="Do the same work in this process, with no Prefect.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="The scheduler of a running Dask cluster.")]
Cron = Annotated[str | None, typer.Option(metavar="EXPR", help="When to run; by default the config's schedule.")]
MinCell = Annotated[
    int | None,
    typer.Option(metavar="N", min=0, help="In place of report.min_cell; 0 shows small groups, for a filing."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one machine-readable summary.")]


def _version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    # By default, idle BLAS threads spin for about 2**28 cycles, from the moment that NumPy or SciPy is imported.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write them.")] = Path("auditloop-demo"),
    as_json: Json = False,
) -> None:
    """Write three example projects, run them offline, backfill a year of one, and print where the pages are."""
    with session(as_json):
        from auditloop.cli.demo import run_demo

        outcomes, history = run_demo(out)
    finish(with_portfolio(account_of(outcomes, history)), as_json)


@app.command()
def init(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A data file, glob or folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The config to write.")] = Path("audit.toml"),
    encoding: Annotated[str | None, typer.Option(help="As data.encoding.")] = None,
    decimal: Annotated[str | None, typer.Option(help="As data.decimal.")] = None,
    sheet: Annotated[str | None, typer.Option(help="As data.sheet.")] = None,
    missing: Annotated[list[str] | None, typer.Option(help="As data.missing; may be repeated.")] = None,
    as_json: Json = False,
) -> None:
    """Look at a data file and write a commented audit.toml to start from."""
    with session(as_json):
        from auditloop.cli.starter import write_config
        from auditloop.data.config import TO_CHOOSE

        text = write_config(file, out, {"encoding": encoding, "decimal": decimal, "sheet": sheet, "missing": missing})
    choices = [line for line in text.splitlines() if TO_CHOOSE in line and not line.startswith("#")]
    advice = "Make these choices in it" if choices else "Read it"
    lines = [
        f"Wrote {out}. {advice}, then run: auditloop check {out}",
        *(f"  {choice}" for choice in choices),
    ]
    emit({"exit_code": 0, "config": str(out), "choices": choices}, lines, as_json)


@app.command()
def check(config: Config, period: OnePeriod = None, as_json: Json = False) -> None:
    """Validate config, data and model, show how the table was understood, and estimate the work. Starts no Prefect."""
    with session(as_json), seldom_collecting():
        from auditloop.cli import check as checking

        summary, lines = checking.check(config, period)
    emit(summary, lines, as_json)


@app.command()
def run(
    config: Configs,
    period: OnePeriod = None,
    out: Out = None,
    dask: Dask = None,
    no_prefect: NoPrefect = False,
    as_json: Json = False,
) -> None:
    """Run each config's audit, and store its tables and report."""

    def work(path: str) -> Account:
        from auditloop.cli.advice import backfill_advice
        from auditloop.flows import launch

        outcomes = launch.run_configs([path], period, out, prefect=not no_prefect, dask=dask)
        return account_of(outcomes, advice=backfill_advice(outcomes[0], path, out))

    if len(config) > 1:
        from auditloop.cli.several import audit_each

        audit_each(config, work, out, not no_prefect, as_json)
    with session(as_json), seldom_collecting():
        account = work(config[0])
    finish(account, as_json)


@app.command()
def backfill(
    config: Configs,
    first: Annotated[str, typer.Option("--from", metavar="P", help="The first period, such as 2024-03 or 2024-Q1.")],
    last: Annotated[str, typer.Option("--to", metavar="P", help="The last period.")],
    out: Out = None,
    force: Annotated[bool, typer.Option("--force", help="Also audit the periods that are up to date.")] = False,
    dask: Dask = None,
    parallel: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Periods at a time; by default one a core, up to 4.")
    ] = None,
    no_prefect: NoPrefect = False,
    as_json: Json = False,
) -> None:
    """Audit each period of each config, skipping those that are up to date."""

    def work(path: str) -> Account:
        from auditloop.flows import launch

        outcomes = launch.run_backfill(
            path, first, last, out=out, force=force, dask=dask, at_once=parallel, prefect=not no_prefect
        )
        return account_of(outcomes, outcomes[-1].history)

    if len(config) > 1:
        from auditloop.cli.several import audit_each

        audit_each(config, work, out, not no_prefect, as_json)
    with session(as_json):
        account = work(config[0])
    finish(account, as_json)


@app.command()
def serve(
    configs: Configs,
    cron: Cron = None,
    out: Out = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="For Prefect's UI, if it is started here; 0 takes a free one.")
    ] = 0,
) -> None:
    """Keep a scheduled Prefect deployment running for each config."""
    with session():
        from auditloop.flows import deployments

        deployments.serve(configs, cron, out, port, say)


@app.command()
def deploy(
    config: Config,
    pool: Annotated[str, typer.Option(metavar="NAME", help="A work pool on the server of PREFECT_API_URL.")],
    cron: Cron = None,
    out: Out = None,
    worker_config: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where the workers find the config, if not where it is here.")
    ] = None,
    job_variable: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="For the pool, such as its image; may be repeated.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Create or update a scheduled deployment on your own Prefect work pool."""
    with session(as_json):
        from auditloop.flows import deployments

        variables = dict(map(_key_and_value, job_variable or ()))
        made = deployments.deploy(
            config, pool, cron=cron, out=out, worker_config=worker_config, job_variables=variables
        )
    lines = [
        f"Deployed {made.name} to the pool {made.pool}, on '{made.cron}' ({made.timezone}).",
        f"To run it now: prefect deployment run '{made.name}'",
    ]
    emit({"exit_code": 0, **asdict(made)}, lines, as_json)


def _key_and_value(text: str) -> tuple[str, Any]:
    """The value is JSON if it can be, as in Prefect's own commands."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--job-variable: write {text!r} as KEY=VALUE.")
    try:
        return key, json.loads(value)
    except ValueError:
        return key, value


@app.command()
def report(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML file to write.")],
    as_json: Json = False,
    min_cell: MinCell = None,
) -> None:
    """Draw the HTML again from the stored tables: a run's report, an audit's history, or a store's portfolio."""
    with session(as_json):
        from auditloop.reports.redraw import redraw

        redraw(folder, out, min_cell)
    emit({"exit_code": 0, "report": str(out)}, [str(out)], as_json)


@app.command()
def export(
    folder: Folder,
    out: Annotated[
        Path,
        typer.Option(metavar="FILE.xlsx|FILE.zip|DIR", help="A workbook, an evidence pack, or a folder for CSV files."),
    ],
    as_json: Json = False,
    ids: Annotated[
        bool, typer.Option("--ids", help="Also the tables of single people and cases. Only you can read the files.")
    ] = False,
    min_cell: MinCell = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="P", help="The first period, such as 2024-03 or 2024-Q1.")
    ] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="P", help="The last period.")] = None,
) -> None:
    """Write the tables for a spreadsheet, or an evidence pack for an examiner; by default with no id or small group."""
    with session(as_json):
        from auditloop.store import export as exporting
        from auditloop.store.export_tables import Request
        from auditloop.store.pack.writing import write_pack
        from auditloop.store.span import Span

        request = Request(Span.parse(first, last), ids, min_cell)
        write = write_pack if out.suffix.lower() == ".zip" else exporting.export
        exported = write(folder, out, request)
    for sentence in exported.left_out:
        say(sentence)
    for sentence in exported.warnings:
        say(f"Warning: {sentence}")
    emit({"exit_code": 0, "out": str(out), **asdict(exported)}, [str(out)], as_json)


@app.command()
def findings(folder: Folder, as_json: Json = False, min_cell: MinCell = None) -> None:
    """List the open items of every audit in a store, the worst first."""
    with session(as_json):
        from auditloop.cli import register

        summary, lines = register.findings(folder, min_cell)
    emit({"exit_code": 0, **summary}, lines, as_json)


@app.command()
def track(
    folder: Annotated[str, typer.Argument(metavar="OUT/NAME", help="An audit's folder in a store.")],
    key: Annotated[str, typer.Argument(metavar="KEY", help="The item's, as `findings` lists it.")],
    state: Annotated[str, typer.Option(metavar="S", help="open, fixing, accepted or closed.")],
    by: Annotated[str, typer.Option(metavar="WHO", help="Who decided, and now owns the item.")],
    due: Annotated[str | None, typer.Option(metavar="DATE", help="As YYYY-MM-DD; `accepted` needs one.")] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, or what is being done.")] = None,
    as_json: Json = False,
) -> None:
    """Record what was decided about a finding, and draw the history again."""
    with session(as_json):
        from auditloop.cli import register

        summary, lines = register.track(folder, key, state, by, due, note)
    emit({"exit_code": 0, **summary}, lines, as_json)


@app.command()
def compare(
    first: Annotated[str, typer.Argument(metavar="RUN", help="A run's folder, or a period's for its current run.")],
    second: Annotated[str, typer.Argument(metavar="RUN", help="The one to compare it with.")],
    as_json: Json = False,
) -> None:
    """Say which findings moved between two runs, and whether their rows, config or model differ."""
    with session(as_json):
        from auditloop.store import compare as comparing

        summary, lines = comparing.compare(first, second)
    emit(summary, lines, as_json)


@app.command()
def holdout(
    config: Config,
    period: OnePeriod = None,
    width: Annotated[
        float | None, typer.Option(metavar="W", help="Of the FPR's confidence interval; 0.01 is one point.")
    ] = None,
    rows: Annotated[int | None, typer.Option(metavar="N", min=1, help="Instead, the most rows to let through.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="AMOUNT", help="Instead, the most that it may cost.")] = None,
    cost: Annotated[
        str | None,
        typer.Option(
            metavar="AMOUNT|COLUMN", help="Of one bad outcome that is let through; by default, feedback.amount."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Plan a holdout that settles the error rates: how many declined cases to let through, which, and at what cost."""
    with session(as_json):
        from auditloop.cli import holdout as planning

        advice = planning.holdout(config, period, planning.request_of(width, rows, budget, cost))
    emit({"exit_code": 0, **advice.summary}, advice.lines, as_json)


@app.command()
def verify(
    folder: Annotated[
        str,
        typer.Argument(metavar="DIR|PACK.zip", help="A store, or one audit, period or run in it; or an evidence pack."),
    ],
    public_key: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="The log must be signed by its key; may be repeated.")
    ] = None,
    signed_from: Annotated[
        int, typer.Option(metavar="N", min=1, help="The log's entry with which signing is known to have begun.")
    ] = 1,
    kept_hash: Annotated[
        list[str] | None,
        typer.Option("--hash", metavar="HASH", help="From a report or a webhook call; the log must still have it."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check every stored file against its manifest, or a pack's against its list, and every run against the log."""
    with session(as_json):
        from auditloop.cli import verify as verifying

        trust = verifying.trust_of(public_key or [], signed_from, kept_hash or [])
        verdict, lines = verifying.verify(folder, trust)
    code = 1 if verdict.problems else 0
    for problem in verdict.problems:
        say(f"Error: {problem}")
    emit({"exit_code": code, **asdict(verdict)}, lines, as_json)
    raise typer.Exit(code)


@app.command()
def schema() -> None:
    """Print the JSON Schema of audit.toml, for editors."""
    with session():
        from auditloop import config

        described = config.schema()
    print(json.dumps(described, indent=1))
