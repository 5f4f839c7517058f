"""Which period a score's drift is measured from, and its rows.

Both come from the source and the config, and never from the store, so the order of the runs makes no difference.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from auditloop.core.errors import InputError, NoRowsError
from auditloop.core.periods import Period, periods_of
from auditloop.core.score_baseline import PERIOD_HASH, ROWS_HASH, ScoreBaseline, period_hash
from auditloop.data.config import DataConfig
from auditloop.data.ingest import digest, first_rows, ingest
from auditloop.data.parsing.dates import DateReader
from auditloop.data.selection import Columns, Window
from auditloop.tasks.extract import LabelTiming, once, read_times
from auditloop.tasks.job import Job
from auditloop.tasks.period_inputs import PeriodInputs

MIN_ROWS = 100  # with a score, so that a pilot or a few mistyped dates are not taken for the first period
PROBED_ROWS = 20_000
MAX_PROBES = 3


@dataclass(frozen=True)
class _PeriodRows:
    frame: pd.DataFrame
    sha256: str
    n_scored: int


def add_score_baseline(job: Job, data: DataConfig, columns: Columns, timing: LabelTiming, inputs: PeriodInputs) -> None:
    is_needed = any(needs.score_baseline for needs in job.config.needs.values())
    if not is_needed or job.period is None:
        return
    person = inputs.roles.person or None
    search = _BaselineSearch(job, job.period, data, _scored_columns(data, columns, person), person, timing)
    try:
        inputs.score_baseline = search.baseline(inputs.hashes)
    except InputError as error:  # a bad cell in another period must not stop this one
        inputs.score_baseline = ScoreBaseline(reason="unreadable", error=error.without_cells)


@dataclass(frozen=True)
class _BaselineSearch:
    job: Job
    period: Period  # the job's
    data: DataConfig
    columns: Columns
    person: str | None
    timing: LabelTiming

    def baseline(self, hashes: dict[str, str]) -> ScoreBaseline:
        """It adds to `hashes` what the run then depends on."""
        since = self._model_since()
        period = self._configured(since) or self._first_period(since)
        if period is None:
            return ScoreBaseline(reason="too_early")
        name = str(period)
        hashes[PERIOD_HASH] = period_hash(period)
        if period == self.period:
            return ScoreBaseline(name, reason="is_baseline")
        if period + self.data.lookback >= self.period:
            return ScoreBaseline(name, reason="looks_back")
        rows = self._rows_of(period)
        if rows is None:
            return ScoreBaseline(name, reason="few_rows")
        hashes[ROWS_HASH] = rows.sha256
        return ScoreBaseline(name, rows.frame)

    def _model_since(self) -> Period | None:
        """The first period of the model that is live in this one."""
        config = self.job.config
        begun = []
        for candidate in config.model.live if config.model else ():
            since = config.period(candidate.since)
            if since.ordinal <= self.period.ordinal:
                begun.append(since)
        return max(begun, default=None)

    def _configured(self, since: Period | None) -> Period | None:
        """The top-level `baseline`, from that period on, and for as long as its model is live."""
        config = self.job.config
        if config.settings.baseline is None:
            return None
        period = config.period(str(config.settings.baseline))
        is_of_earlier_model = since is not None and period.ordinal < since.ordinal
        if is_of_earlier_model or period.ordinal > self.period.ordinal:
            return None
        return period

    def _first_period(self, since: Period | None) -> Period | None:
        """Up to the job's own. The periods of one command share it, once one of them has found it."""
        name = f"first scored period since {since}"
        first = self.job.extract.get(name) or self._find_first_period(since)
        if first is None or first > self.period:
            return None
        self.job.extract[name] = first
        return first

    def _find_first_period(self, since: Period | None) -> Period | None:
        earliest = since
        if earliest is None:
            with suppress(InputError):  # a few rows may not show which number is the day
                earliest = self._probe_earliest()
        rows = self._rows_of(earliest) if earliest else None
        if rows and rows.n_scored >= MIN_ROWS:
            return earliest
        return self._first_by_counting(since)

    def _probe_earliest(self) -> Period | None:
        """The source's earliest period, if its first few rows and a look for earlier ones show it."""
        data = self.data
        if data.prepare or data.time_from or data.is_time_replaced:
            return None
        time = str(data.time)
        columns = Columns({time: "data.time"}, only_named=True, lenient=True, earliest_rows=PROBED_ROWS)
        earliest = self.period
        for _ in range(MAX_PROBES):
            window = Window(None, earliest + -1)
            frame = first_rows(data, self.job.config.folder, columns, window, self.job.frame, PROBED_ROWS)
            if time in frame:
                names = periods_of(DateReader(data).read(frame[time]), data.period).categories
                earliest = min([earliest, *map(self.job.config.period, names[:1])])
            if len(frame) < PROBED_ROWS:
                return earliest
        return None

    def _first_by_counting(self, since: Period | None) -> Period | None:
        """From the time and the score of every row so far."""
        data = self.data
        score = data.score.column if data.score else None
        rows = read_times(self.job, data, Window(since, self.period), [score])
        counts = rows.add_up(partial(_count_scored_by_period, data))
        large_enough = counts.index[counts >= MIN_ROWS]
        return min(map(self.job.config.period, large_enough), default=None)

    def _rows_of(self, period: Period) -> _PeriodRows | None:
        return once(self.job, f"scores of {period}: {self.columns!r}", partial(self._read, period))

    def _read(self, period: Period) -> _PeriodRows | None:
        """Of a large period, a sample. Labels are left out, since they change as they mature."""
        job = self.job
        data = self.data
        as_of = None
        if data.prepare:
            as_of = self.timing.as_of(Job(job.config, period, job.out, now=job.now))
        categorical = [name for name in data.categorical if name in self.columns.named]
        narrow = data.model_copy(update={"categorical": categorical})
        window = Window(period, period)
        try:
            rows = ingest(narrow, job.config.folder, self.columns, window, as_of, job.frame, cluster=job.cluster).rows
        except NoRowsError:
            return None
        names = [name for name in rows.head if name not in (data.label, data.label_time)]
        if self.columns.only_named:
            names = [name for name in names if name in self.columns.named]
        rows = rows.select(names)
        person = self.person if self.person in names else None
        frame = rows.sample(names, person, job.config.settings.seed)
        n_scored = rows.add_up(partial(_count_scored_by_period, data)).sum()
        return _PeriodRows(frame.reset_index(drop=True), digest(rows), n_scored)


def _scored_columns(data: DataConfig, columns: Columns, person: str | None) -> Columns:
    """What it takes to have each row's score, group and weight."""
    wanted = {*data.time_from, data.time, data.count, data.weight, *data.protected}
    features = columns.for_model
    if data.score:
        wanted.add(data.score.column)
        features = ()
    required = {}
    for name, key in columns.required.items():
        if name in wanted or features is None:
            required[name] = key
    optional = list(features or ())
    if person:
        optional.append(person)
    return replace(
        columns,
        required=required,
        optional=optional,
        only_named=features is not None,
        mentioned="",
        sets={},
        for_model=features,
        origins=False,
        in_partitions=True,
    )


def _count_scored_by_period(data: DataConfig, frame: pd.DataFrame) -> pd.Series:
    times = frame[data.time]
    if data.score:
        times = times[frame[data.score.column].notna()]
    periods = periods_of(times, data.period)
    counts = periods.value_counts()
    return pd.Series(counts.to_numpy(), list(periods.categories))
