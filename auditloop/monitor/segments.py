"""Unlike things are not pooled: a change in what a check measures starts a new segment."""

from collections.abc import Sequence
from dataclasses import replace

from auditloop.core.definition import OF_THE_DECISIONS, Definition
from auditloop.core.findings import CROSSED
from auditloop.monitor.periods import MonitoredRun, Segment


def with_segments(runs: Sequence[MonitoredRun]) -> list[MonitoredRun]:
    """The runs, which are in order, with each watch's `segment` and `crossed_keys`."""
    latest: dict[tuple, tuple[Definition, Segment]] = {}
    segmented = []
    for run in runs:
        crossed_keys = frozenset(finding["key"] for finding in run.findings if finding["status"] in CROSSED)
        watches = []
        for watched in run.watched:
            question = (watched.audit, watched.watch.check, watched.watch.attribute)
            definition = run.definition(*question)
            before, segment = latest.get(question, (definition, Segment()))
            if "model" in before:  # to stop naming a model is not to change it
                definition.setdefault("model", before["model"])
            causes = changed_settings(before, definition)
            if causes:
                segment = Segment(run.label, causes)
            latest[question] = (definition, segment)
            watches.append(replace(watched, segment=segment, crossed_keys=crossed_keys))
        segmented.append(replace(run, watched=watches))
    return segmented


def changed_settings(before: Definition, after: Definition) -> tuple[str, ...]:
    """Their keys. A model that only one of the two names is no change."""
    changed = []
    for key in sorted(before | after):
        if key == "model" and (key not in before or key not in after):
            continue
        if before.get(key) != after.get(key):
            changed.append(key)
    if "fairness.basis" in changed:  # the other settings are those of the two bases
        return ("fairness.basis",)
    return tuple(changed)


def changed_measurement(before: Definition, after: Definition) -> tuple[str, ...]:
    """Those of the changed settings after which a check no longer measures the same thing."""
    return tuple(key for key in changed_settings(before, after) if key not in OF_THE_DECISIONS)
