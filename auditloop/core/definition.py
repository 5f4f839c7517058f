"""The settings that decide what a check measures. Periods are pooled only while those stay the same."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from auditloop.core.groups import JOIN
from auditloop.core.outcomes import Outcome
from auditloop.core.values import meanings

Definition = dict[str, Any]  # settings, under their keys in audit.toml
# A change of one of these may change how people are treated. Any other setting changes only what is looked at.
# A new baseline for the score is among them, since it is how a drift is accepted.
OF_THE_DECISIONS = ("model", "data.prepare", "data.score.cutoff", "feedback.target_fpr", "score_baseline")


@dataclass(frozen=True)
class RunSettings:
    """What a stored run was made with. Each method gives a part of a definition, without the keys that are not set.

    Args:
        config: As in its manifest.
        hashes: Likewise.
        model: What tells the user's model of that period from another; None with no such model.

    Example:
        >>> settings = RunSettings({"delay": {"days": "wait", "least": None}})
        >>> settings.keys("delay.days", "delay.least")
        {'delay.days': 'wait'}
    """

    config: Mapping[str, Any]
    hashes: Mapping[str, str] | None = None
    model: tuple | None = None

    def get(self, key: str) -> Any:
        """By a dotted key, such as `data.score.column`."""
        setting: Any = self.config
        for part in key.split("."):
            setting = (setting or {}).get(part)
        return setting

    def keys(self, *keys: str) -> Definition:
        """A list of columns is the same in any order."""
        definition = {}
        for key in keys:
            setting = self.get(key)
            if isinstance(setting, list):
                setting = sorted(setting, key=str)
            if setting or setting == 0:
                definition[key] = setting
        return definition

    def coding(self, outcome: Outcome) -> Definition:
        """The column of a label, a decision or a prediction, and which of its values are favourable."""
        definition = self.keys(f"data.{outcome}")
        if outcome == "decision" and self.get("data.tiers"):
            definition["data.tiers"] = self.get("data.tiers")
        for key in ("data.favourable", "data.unfavourable"):
            stated = self.get(key)
            if isinstance(stated, dict):
                fallback = stated.get("label") if outcome == "prediction" else None
                stated = stated.get(outcome, fallback)
            if stated is not None:
                values = stated if isinstance(stated, list) else [stated]
                definition[key] = meanings(values)
        return definition

    def groups(self, attribute: str | None, *keys: str) -> Definition:
        """How an attribute's groups are made. `keys` are further tables by attribute, such as `fairness.reference`."""
        if attribute is None:
            return {}
        columns = [attribute, *attribute.split(JOIN)]
        definition = {}
        for key in ("data.bins", "data.proxies", *keys):
            by_column = self.get(key) or {}
            settings = {column: by_column[column] for column in columns if column in by_column}
            if settings:
                definition[key] = settings
        return definition

    def rows(self) -> Definition:
        """What every audit's rows rest on."""
        definition = self.keys("data.weight", "data.count", "data.suppressed_below")
        if self.hashes and "prepare" in self.hashes:
            definition["data.prepare"] = self.hashes["prepare"]
        return definition

    def decider(self) -> Definition:
        """The user's model, if there is one."""
        return {"model": self.model} if self.model else {}
