"""The cases that bill a level of a family, and the same as counts by level."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from auditloop.audits.gaming.inputs import columns
from auditloop.audits.gaming.inputs.encoding import CaseEncoder
from auditloop.audits.gaming.inputs.families import Families
from auditloop.data.engine.draws import DRAW
from auditloop.models.fitting.design import Basis


@dataclass(frozen=True)
class LevelCases:
    """A case is a row and a family. If a row has several codes of one family, its level is the highest."""

    encoder: CaseEncoder
    basis: Basis
    frame: pd.DataFrame  # encoded, with each case's row
    family: np.ndarray
    level: np.ndarray
    code: np.ndarray

    @classmethod
    def of(cls, encoder: CaseEncoder, basis: Basis, encoded: pd.DataFrame, wanted: np.ndarray) -> "LevelCases":
        """Of the rows `wanted`."""
        families = encoder.families
        assert families
        codes = columns.codes(encoded)
        is_level = families.family_of_code[codes] >= 0
        row, column = np.nonzero(is_level & wanted[:, None])
        code = codes[row, column]
        found = pd.DataFrame({"row": row, "family": families.family_of_code[code], "code": code})
        found["level"] = families.level_of_code[code]
        if codes.shape[1] > 1:
            found = found.sort_values(["row", "level"]).drop_duplicates(["row", "family"], keep="last")
        return cls(
            encoder=encoder,
            basis=basis,
            frame=encoded.iloc[found["row"]],
            family=found["family"].to_numpy(),
            level=found["level"].to_numpy(),
            code=found["code"].to_numpy(),
        )

    def __len__(self) -> int:
        return len(self.frame)

    def where(self, is_wanted: np.ndarray) -> "LevelCases":
        if is_wanted.all():
            return self
        return replace(
            self,
            frame=self.frame[is_wanted],
            family=self.family[is_wanted],
            level=self.level[is_wanted],
            code=self.code[is_wanted],
        )

    @property
    def families(self) -> Families:
        assert self.encoder.families
        return self.encoder.families

    @property
    def agent(self) -> np.ndarray:
        return self.frame[columns.AGENT].to_numpy()

    @property
    def group(self) -> np.ndarray:
        return peer_groups(self.encoder)[self.agent]

    @property
    def count(self) -> np.ndarray:
        """How many cases each stands for; NaN where that is suppressed."""
        if columns.COUNT in self.frame:
            return self.frame[columns.COUNT].to_numpy()
        return np.ones(len(self))

    @property
    def weight(self) -> np.ndarray:
        return self.frame[columns.WEIGHT].to_numpy()

    @property
    def paid(self) -> np.ndarray:
        return self.frame[columns.PAID].to_numpy()

    @property
    def period(self) -> np.ndarray:
        return self.frame[columns.PERIOD].to_numpy()

    @property
    def downstream(self) -> np.ndarray:
        """Cases by downstream outcomes."""
        return self.frame[self.encoder.config.downstream].to_numpy()

    @property
    def patients(self) -> tuple[np.ndarray, np.ndarray]:
        """Each case's patient, of whom each agent has its own, and each patient's agent."""
        person, _ = pd.factorize(self.frame[DRAW])
        n_agents = self.encoder.n_agents
        patient, keys = pd.factorize(person * n_agents + self.agent)
        return patient, keys % n_agents

    @cached_property
    def terms(self) -> np.ndarray:
        return self.basis.design(self.frame).terms


def peer_groups(encoder: CaseEncoder) -> np.ndarray:
    """By agent, from 1. The agents of no peer group, which without `gaming.peers` is all, have 0."""
    return encoder.peer_group.codes.astype(int) + 1


@dataclass(frozen=True)
class LevelCounts:
    """A stratum is one case or, in a table with suppressed counts, an agent's like cases of one family and period.

    Arrays are by stratum, and those with two axes by level too.
    """

    agent: np.ndarray
    group: np.ndarray
    family: np.ndarray
    period: np.ndarray
    step: np.ndarray
    weight: np.ndarray
    patient: np.ndarray  # numbered from 0; each agent has its own
    terms: np.ndarray
    known: np.ndarray  # the cases that are in the table
    most_hidden: np.ndarray | None = None  # the most that can be missing from it
    hidden_share: np.ndarray | None = None  # of the rows that the level could have, those that are missing

    @classmethod
    def of(cls, cases: LevelCases) -> "LevelCounts":
        _, n_levels = cases.families.shape
        known = np.zeros((len(cases), n_levels))
        known[np.arange(len(cases)), cases.level] = np.nan_to_num(cases.count)
        patient, _ = cases.patients
        counts = cls(
            agent=cases.agent,
            group=cases.group,
            family=cases.family,
            period=cases.period,
            step=cases.encoder.timeline.step_of(cases.period),
            weight=cases.weight,
            patient=patient,
            terms=cases.terms,
            known=known,
        )
        if cases.encoder.suppressed:
            return _with_suppressed_cells(counts, cases, cases.encoder.suppressed.below - 1)
        return counts

    def __len__(self) -> int:
        return len(self.agent)


def _with_suppressed_cells(by_row: LevelCounts, cases: LevelCases, largest_hidden: int) -> LevelCounts:
    """Each row that a stratum lacks, or whose count is suppressed, holds from 0 to `largest_hidden` cases.

    A table may be split by something that the audit does not read, such as the place of service. An agent's strata
    of a period are then taken to have as many rows for each code as the most that any of them has.
    """
    keys = [columns.AGENT, columns.PERIOD, *cases.encoder.config.covariates]
    rows = cases.frame[keys].reset_index(drop=True)
    by_stratum = rows.groupby([*keys, cases.family], dropna=False, observed=True, sort=False)
    stratum = by_stratum.ngroup().to_numpy()
    _, first = np.unique(stratum, return_index=True)
    repeats = pd.Series(stratum).groupby([stratum, cases.code]).transform("size")
    rows_per_code = repeats.groupby([cases.agent, cases.period]).transform("max").to_numpy()

    shape = len(first), by_row.known.shape[1]
    known = np.zeros(shape)
    np.add.at(known, stratum, by_row.known)
    n_shown = np.zeros(shape)
    np.add.at(n_shown, (stratum, cases.level), ~np.isnan(cases.count))
    n_possible = cases.families.n_codes[cases.family[first]] * rows_per_code[first, None]
    n_hidden = (n_possible - n_shown).clip(min=0)

    has_cases = known.any(axis=1)
    first = first[has_cases]
    return LevelCounts(
        agent=by_row.agent[first],
        group=by_row.group[first],
        family=by_row.family[first],
        period=by_row.period[first],
        step=by_row.step[first],
        weight=np.ones(len(first)),
        patient=np.arange(len(first)),
        terms=by_row.terms[first],
        known=known[has_cases],
        most_hidden=largest_hidden * n_hidden[has_cases],
        hidden_share=(n_hidden / n_possible.clip(min=1))[has_cases],
    )
