"""Playing a year: the files come month by month, and after each month the schedule runs."""

import hashlib
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from typer.testing import CliRunner

import auditloop
from auditloop.cli import app
from auditloop.config import load_config
from auditloop.flows.due import due
from auditloop.flows.runner import InProcess, run_jobs
from auditloop.reports.kit import svg
from auditloop.store.reader import Run
from auditloop.tasks.model import ending_model_processes
from years import reviewer
from years.reading import Month, by_key, read_history, read_report
from years.receiver import receiving
from years.script import DUE, MONTHS, OVERPAID, Year, label, start_of


def play(year: Year, seed: int, folder: Path) -> list[Month]:
    """The project and its store are left in `folder`. Its pages have no charts, which `auditloop report` can draw."""
    project = Project(year, seed, folder)
    months = []
    with _webhook() as calls, patch.object(svg.RENDERER, "to_svg", return_value="<svg></svg>"):
        for now in MONTHS:
            project.deliver(now)
            project.return_reviews(now)
            project.configure(now)
            exit_code = project.audit(now)
            months.append(project.read(now, exit_code, list(calls)))
    return months


@contextmanager
def _webhook() -> Iterator[list[dict]]:
    with receiving() as (address, calls), patch.dict(os.environ, YEARS_WEBHOOK=address, no_proxy="127.0.0.1"):
        yield calls


class Project:
    def __init__(self, year: Year, seed: int, folder: Path) -> None:
        self.year = year
        self.seed = seed
        self.folder = folder
        self.config = folder / "audit.toml"
        self.store = folder / "results"
        self.sizes: dict[int, dict[str, float]] = {}  # by month, with which its file was made
        self.rows: dict[int, pd.DataFrame] = {}  # likewise, with the truth
        self.reviews: list[pd.DataFrame] = []
        (folder / "months").mkdir(parents=True)
        for name, text in year.project_files().items():
            (folder / name).write_text(text, encoding="utf-8")

    def file_of(self, month: int) -> Path:
        return self.folder / "months" / f"{label(month)}.parquet"

    def deliver(self, now: int) -> None:
        """Make the source what the script says that it is by now."""
        in_source = self.year.months_in_source(now)
        for month in set(self.sizes).difference(in_source):
            self.file_of(month).unlink()
            del self.sizes[month]
        for month in in_source:
            sizes = self.year.sizes(month, now)
            if sizes == self.sizes.get(month):
                continue
            rows = self.year.simulate(self.seed, month, sizes)
            rows.drop(columns=[OVERPAID, DUE], errors="ignore").to_parquet(self.file_of(month))
            self.sizes[month] = sizes
            self.rows[month] = rows

    def return_reviews(self, now: int) -> None:
        if self.year.review_months is None or now <= self.year.review_months:
            return
        month = now - self.year.review_months
        run = self._current_runs().get(label(month))
        if run is None:
            return
        sample = Path(run.report).with_name("review.csv")
        if not sample.exists():
            return
        cases = reviewer.filled_in(sample, self._truth(month))
        if len(cases):
            (self.folder / "reviews").mkdir(exist_ok=True)
            reviewer.as_returned(cases).to_csv(self.folder / "reviews" / f"{label(month)}.csv", index=False)
            self.reviews.append(cases)

    def configure(self, now: int) -> None:
        since = max(month for month in self.year.configs if month <= now)
        text = self.year.configs[since]
        if self.reviews:
            text = text.replace("[gaming]\n", '[gaming]\nverdicts = "reviews"\n')
        self.config.write_text(text, encoding="utf-8")

    def audit(self, now: int) -> int:
        """The exit code."""
        if self.year.schedule == "serve":
            return self._serve(now)
        if self.year.schedule == "run":
            return _command("run", self.config, "--period", label(now), "--no-prefect")
        periods = ("--from", label(MONTHS[0]), "--to", label(now))
        return _command("backfill", self.config, *periods, "--parallel", 1, "--no-prefect")

    @ending_model_processes()
    def _serve(self, now: int) -> int:
        """What the flow of `serve` does at its scheduled time, which no command can bring forward."""
        slot = start_of(now + 1).to_pydatetime().replace(hour=6, tzinfo=UTC)
        jobs = due(load_config(self.config), str(self.store), slot)
        outcomes = run_jobs(InProcess(), jobs)
        return max((outcome.exit_code for outcome in outcomes if outcome.status != "empty"), default=0)

    def read(self, now: int, exit_code: int, calls: list[dict]) -> Month:
        runs = self._current_runs()
        own_run = runs.get(label(now))
        return Month(
            number=now,
            exit_code=exit_code,
            report=read_report(Path(own_run.report)) if own_run else None,
            history=read_history(self.store / self.year.name / "index.html"),
            standing=by_key(self._exported_standing()),
            calls=calls,
            sources={period: set(run.record.inputs.values()) for period, run in runs.items()},
            delivered={label(month): _sha256(self.file_of(month)) for month in self.sizes},
            overpaid=self._overpaid(),
            reviews=pd.concat(self.reviews) if self.reviews else None,
        )

    def _exported_standing(self) -> pd.DataFrame:
        store = auditloop.open_store(self.store)
        if len(store.current) == 1:  # the export of a single run has no tables over time
            return store.standing()
        export = self.folder / "export"
        if _command("export", self.store, "--out", export):
            raise RuntimeError(f"The export of {self.store} failed.")
        return pd.read_csv(export / "standing.csv", encoding="utf-8-sig")

    def _current_runs(self) -> dict[str, Run]:
        return {run.period: run for run in auditloop.open_store(self.store).current}

    def _truth(self, month: int) -> pd.DataFrame:
        """Its rows, by their ids."""
        return self.rows[month].set_index(load_config(self.config).data.id)

    def _overpaid(self) -> dict[str, float]:
        rows = pd.concat(self.rows[month] for month in self.sizes)
        if OVERPAID not in rows:
            return {}
        agent = tomllib.loads(self.config.read_text(encoding="utf-8"))["gaming"]["agent"]
        return rows.groupby(agent)[OVERPAID].sum().to_dict()


def _command(*arguments: object) -> int:
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False).exit_code


def _sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
