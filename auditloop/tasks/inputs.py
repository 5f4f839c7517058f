"""The ingest stage: everything that a period's audits read, and a fingerprint of it."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from auditloop import __version__
from auditloop.config import Config
from auditloop.core.errors import InputError, NoRowsError
from auditloop.core.usercode import source_file
from auditloop.data.config import DataConfig
from auditloop.data.gate import expectation_columns
from auditloop.data.ingest import Ingested, Needs, digest, ingest
from auditloop.data.selection import Window
from auditloop.models.adapter import Decider, Model, known_spellings, own_features
from auditloop.models.loading import load_model, model_file
from auditloop.reports.store import Run, current, find_runs
from auditloop.tasks.job import Job


@dataclass
class Inputs:
    ingested: Ingested | None  # with [feedback], all history up to the period
    in_period: np.ndarray  # with its look-back
    baseline: pd.DataFrame | None
    attributes: pd.DataFrame | None
    hashes: dict[str, str]
    fingerprint: str
    current_run: Run | None = None  # set if that run already has this fingerprint

    @property
    def history(self) -> pd.DataFrame:
        return self.ingested.frame if self.ingested else pd.DataFrame()

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.history if self.in_period.all() else self.history[self.in_period].reset_index(drop=True)


def load_inputs(job: Job) -> Inputs:
    config, data = job.config, job.config.data
    ingested, in_period, baseline, attributes, hashes = None, np.ones(0, dtype=bool), None, None, {}
    if data:
        source = job.model_source
        model = load_model(source, config.folder) if source else None
        needs = _needs(config, data, model)
        window = Window(job.period + -data.lookback, job.period) if job.period else None
        ingested = ingest(
            data, config.folder, needs, replace(window, first=None) if window and config.feedback else window, job.as_of
        )
        frame = ingested.frame
        in_period = window.holds(frame[data.time]) if window else np.ones(len(frame), dtype=bool)
        if job.period and not Window(job.period, job.period).holds(frame[data.time]).any():
            raise NoRowsError(f"Period {job.period} has no rows.")
        hashes["rows"] = digest(frame)
        if config.baseline is not None and (config.recourse or config.gaming):
            baseline = _baseline(job, data, needs)
            hashes["baseline"] = digest(baseline)
        if config.gaming and config.gaming.attributes:
            formats = data.model_dump(include={"encoding", "decimal"})
            side = Needs({config.gaming.agent: "gaming.attributes: gaming.agent"}, text=[config.gaming.agent])
            attributes = ingest(DataConfig(path=config.gaming.attributes, **formats), config.folder, side).frame
            hashes["attributes"] = digest(attributes)
        if data.prepare:
            hashes["prepare"] = _sha256(source_file(data.prepare, config.folder, "data.prepare").read_bytes())
        if source:
            hashes["model"] = _sha256(model_file(source, config.folder).read_bytes())
            # A Python model may read other files, and its answers show when those change.
            with suppress(InputError):  # the model stage reports it, after the gate has had its say
                rows = frame[in_period]
                decider = Decider(model, rows, config.roles)
                scores = decider.score(rows)
                hashes["predictions"] = _sha256(
                    decider.decide(rows).tobytes() + (b"" if scores is None else scores.astype(np.float32).tobytes())
                )

    settings = config.model_dump(mode="json", exclude={"out": True, "schedule": True, "model": {"live"}})
    settings["live"] = job.model_source.model_dump(mode="json") if job.model_source else None
    fingerprint = _sha256(json.dumps([__version__, job.label, settings, hashes], sort_keys=True).encode())
    inputs = Inputs(ingested, in_period, baseline, attributes, hashes, fingerprint)
    for run in current(find_runs(f"{job.home}/{job.label}")) if job.skip_if_current else ():
        if not run.partial and run.manifest["fingerprint"] == fingerprint:
            return Inputs(None, in_period[:0], None, None, hashes, fingerprint, run)
    return inputs


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _baseline(job: Job, data: DataConfig, needs: Needs) -> pd.DataFrame:
    period = job.config.period(str(job.config.baseline))
    if job.period and period.ordinal > job.period.ordinal:
        raise InputError(f"The baseline {period} is later than period {job.period}, which may see no later row.")
    as_of = Job(job.config, period, job.out, now=job.now).as_of
    try:
        return ingest(data, job.config.folder, needs, Window(period, period), as_of).frame
    except NoRowsError as error:
        raise InputError(f"baseline: {error}") from None


def _needs(config: Config, data: DataConfig, model: Model | None) -> Needs:
    named = {"data.time_from": data.time_from}
    named |= {f"data.{role}": [column] for role, column in data.role_columns().items()}
    named |= {f"data.{key}": list(getattr(data, key)) for key in ("protected", "bins", "categorical", "spellings")}
    named["data.expectations"] = expectation_columns(data)
    text = [data.id or ""]
    spellings: dict[str | None, list[str]] = dict(known_spellings(model.estimator)) if model else {}
    optional = [*data.exclude, *data.text, *(data.missing if isinstance(data.missing, dict) else ())]
    if not data.prepare:
        named["[data]"] = optional
    lists = []  # of features; None where they are whatever the data has
    if config.model:
        listed = model.features if model else config.model.features
        own = own_features(model.estimator) if model else None
        named["model.features"] = list(listed or ())
        optional = [*optional, *(own or ())]
        lists.append(listed or own)
    if config.feedback:
        named |= {"[feedback]": config.feedback.role_columns, "feedback.features": config.feedback.features or []}
        lists.append(config.feedback.features)
    if config.recourse:
        named |= {"recourse.fixed": config.recourse.fixed, "recourse.features": list(config.recourse.features)}
        for name, rule in config.recourse.features.items():
            if rule.order and all(isinstance(each, str) for each in rule.order):
                spellings.setdefault(name, list(map(str, rule.order)))
    if config.gaming:
        named |= {"[gaming]": config.gaming.role_columns, "gaming.covariates": config.gaming.covariates}
        # Names stay text, unless the model takes them as a feature and may want numbers.
        text += [
            name
            for name in (config.gaming.agent, config.gaming.patient)
            if name and not any(name in (each or ()) for each in lists)
        ]
    required = {column: key for key, columns in named.items() for column in columns}
    # An expectation about the table's columns has to see them all.
    only_named = all(lists) and not any("table_column" in str(rule.get("type")) for rule in data.expectations)
    spellings.update(data.spellings.items())
    return Needs(required, optional, only_named, text, spellings)
