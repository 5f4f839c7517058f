"""What a finding says is a kind and its parameters. One template for each kind makes the sentence."""

import inspect
import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import update_wrapper
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec

import numpy as np

from auditloop.core.wording.names import Names

if TYPE_CHECKING:
    from auditloop.core.findings import Finding

Params = ParamSpec("Params")
SEQUELS = "then"  # the key, among the stored parameters, of the messages that follow


class Template(Generic[Params]):
    """The wording of one kind of finding. Calling it with the parameters, by name, gives a `Message`."""

    def __init__(self, kind: str, write: Callable[Concatenate["Finding", Names, Params], str]) -> None:
        self.kind = kind
        self.write = write
        self.signature = inspect.signature(write)
        update_wrapper(self, write)

    def __call__(self, *args: Params.args, **params: Params.kwargs) -> "Message":
        if args:
            raise TypeError(f"The parameters of {self.kind} are given by name.")
        return Message(self, _as_json(params))

    def __reduce__(self) -> str:
        """It is pickled by name, as a function is."""
        return self.write.__name__


class Templates:
    """The templates of one audit. A template is a function of the finding, the reader's names and its parameters.

    Parameters are stored as JSON: a tuple comes back as a list, and NaN or infinity as None.

    Args:
        prefix: The audit's name. A kind is this, a dot and the function's name.

    Example:
        >>> templates = Templates("delay")
        >>> @templates.add
        ... def long_wait(finding, names, *, n_cases):
        ...     return f"{n_cases} cases waited {finding.value:.0f} days."
        >>> long_wait(n_cases=40).kind
        'delay.long_wait'
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.by_kind: dict[str, Template] = {}

    def add(self, write: Callable[Concatenate["Finding", Names, Params], str]) -> Template[Params]:
        """The decorator of a template."""
        template = Template(f"{self.prefix}.{write.__name__}", write)
        self.by_kind[template.kind] = template
        return template


@dataclass(frozen=True)
class Message:
    """A template with its parameters, and the messages that follow it: a verdict, and caveats."""

    template: Template
    params: Mapping[str, Any]
    sequels: tuple["Message", ...] = ()

    @classmethod
    def load(cls, kind: str, stored: Mapping[str, Any], templates: Mapping[str, Template]) -> "Message":
        """The inverse of `stored_params`. Raises KeyError or TypeError if no template takes them."""
        params = dict(stored)
        sequels = []
        for sequel in params.pop(SEQUELS, ()):
            sequels.append(cls.load(sequel["kind"], sequel["params"], templates))
        template = templates[kind]
        template.signature.bind(None, None, **params)
        return cls(template, params, tuple(sequels))

    @property
    def kind(self) -> str:
        return self.template.kind

    def then(self, *sequels: "Message") -> "Message":
        """This message, followed by those."""
        return replace(self, sequels=(*self.sequels, *sequels))

    def stored_params(self) -> dict[str, Any]:
        params = dict(self.params)
        for sequel in self.sequels:
            stored = {"kind": sequel.kind, "params": sequel.stored_params()}
            params.setdefault(SEQUELS, []).append(stored)
        return params

    def statement(self, finding: "Finding", names: Names) -> str:
        """Its own sentences, without those that follow."""
        return self.template.write(finding, names, **self.params)

    def render(self, finding: "Finding", names: Names) -> str:
        sentences = [self.statement(finding, names)]
        for sequel in self.sequels:
            sentences.append(sequel.render(finding, names))
        return " ".join(filter(None, sentences))


def params_of(finding: Mapping[str, Any]) -> dict[str, Any]:
    """Of a row of the findings table."""
    return json.loads(finding["params"])


def leaves(params: Any) -> Iterator[Any]:
    """Every number and text in some parameters, however deep."""
    if isinstance(params, dict):
        yield from params
        params = list(params.values())
    if isinstance(params, list):
        for item in params:
            yield from leaves(item)
    else:
        yield params


def _as_json(value: Any) -> Any:
    """As it will come back from the store, so that a redrawn page says the same."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
