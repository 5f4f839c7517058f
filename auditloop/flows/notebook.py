"""`auditloop.audit`: the same DAG on a DataFrame, in this process, with a result to look at."""

import html
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from auditloop.config import Config, load_config, parse_config
from auditloop.core.errors import InputError, suggest
from auditloop.data.given_tables import GivenTable, as_pandas
from auditloop.flows.preflight import check_job, check_store
from auditloop.flows.runner import InProcess
from auditloop.reports.page import render_run
from auditloop.store.reader import Run
from auditloop.tasks import publish
from auditloop.tasks.assemble import Draft, assemble
from auditloop.tasks.job import Job, Location, one_job, store_of
from auditloop.tasks.model import ending_model_processes
from auditloop.tasks.spellings import stored_spellings


def audit(
    frame: GivenTable | None,
    config: Mapping[str, Any] | Location,
    model: Any = None,
    period: str | int | None = None,
) -> "Result":
    """Audit a DataFrame. It gives the tables that `auditloop run` does, starts no Prefect and writes nothing.

    Args:
        frame: The rows, in place of `data.path` or `data.sql`: a pandas DataFrame, a Polars DataFrame or LazyFrame, or
            an Arrow table or stream. It is not changed. None reads the config's source.
        config: A dict with the keys of audit.toml, or the path of one.
        model: An object with `predict(frame)`, or a `Model`, in place of the one that `[model]` names.
        period: One period, such as `"2024-03"`; by default all rows.

    Returns:
        The findings, tables and report. If an audit fails midway, the others are there, and a warning names it.

    Raises:
        InputError: The config, the data or the model cannot be audited, or the data fails the gate.

    Example:
        >>> data = {"protected": ["sex"], "decision": "approved", "favourable": 1}
        >>> result = audit(loans, {"data": data, "fairness": {}})
        >>> result.findings[["key", "status"]].values.tolist()[0]
        ['fairness.impact_ratio|sex|female', 'warn']
    """
    frame = as_pandas(frame, "frame")
    parsed = _config(config, has_frame=frame is not None, has_model=model is not None)
    job = one_job(parsed, period, None)
    job.frame = frame
    job.model = model
    job.spellings = stored_spellings(job.home)
    with ending_model_processes():
        check_job(job)
        stages = InProcess().stages(job)
        draft = assemble(job, stages)
    for name, stage in stages.items():
        if stage.record.status == "failed":
            cause = stage.error or stage.detail
            warnings.warn(f"The result is incomplete: {name}: {cause}", RuntimeWarning, stacklevel=2)
    return Result(job.config, draft)


def _config(given: Mapping[str, Any] | Location, has_frame: bool, has_model: bool) -> Config:
    if isinstance(given, Mapping):
        return parse_config(given, Path.cwd() / "config", has_frame=has_frame, has_model=has_model)
    if isinstance(given, str | os.PathLike):
        return load_config(given, has_frame=has_frame, has_model=has_model)
    raise TypeError(f"The config is a dict with the keys of audit.toml, or a path, not a {type(given).__name__}.")


class Result:
    """What `audit` returns. In Jupyter it shows as its report.

    Example:
        >>> result = audit(loans, "audit.toml")
        >>> int(result.table("fairness_groups")["n"].sum()) == len(loans)
        True
        >>> result.save("elsewhere").period
        'all'
    """

    def __init__(self, config: Config, draft: Draft) -> None:
        self._config = config
        self._draft = draft

    @property
    def findings(self) -> pd.DataFrame:
        """Every verdict, worst first."""
        return self.table("findings")

    @property
    def tables(self) -> list[str]:
        """The names of its tables."""
        return list(self._draft.tables)

    @property
    def exit_code(self) -> int:
        """The one that `auditloop run` would give: 0, 3 if a limit set to `fail` is crossed, 1 or 2 if incomplete."""
        return self._draft.manifest.exit_code

    def table(self, name: str) -> pd.DataFrame:
        """One of its tables, such as `fairness_groups`. docs/tables.md lists them."""
        if name not in self._draft.tables:
            raise InputError(f"The result has no table {name!r}. {suggest(name, self.tables)}")
        return self._draft.tables[name].to_pandas()

    def to_html(self, path: Location | None = None) -> str:
        """The report, as one offline page. It is also written to `path`, if that is given."""
        outputs = {f"{name}.parquet": "" for name in self.tables}
        manifest = self._draft.manifest.model_copy(update={"outputs": outputs})
        page = render_run(manifest, self._draft.tables.__getitem__)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def save(self, out: Location | None = None) -> Run:
        """Store it as an ordinary run, and draw the history again.

        Args:
            out: The result store; by default the config's `out`.

        Returns:
            The stored run.
        """
        store = store_of(self._config, out)
        check_store(store)
        run = publish.store(self._draft, store)
        publish.draw_history(Job(self._config, None, store))
        return run

    def __repr__(self) -> str:
        manifest = self._draft.manifest
        tally = ", ".join(f"{count} {status}" for status, count in manifest.findings.items()) or "no findings"
        return f"<auditloop.Result {manifest.name} {manifest.period}: {tally}{', incomplete' * manifest.partial}>"

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the page's style and the notebook's leave each other alone. Links within a
        # srcdoc page need that base, or they load the notebook into the frame.
        page = self.to_html().replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = "width: 100%; height: 720px; border: 1px solid #d9dee5; resize: vertical"
        return f'<iframe title="Audit report" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'
