"""An ONNX model: one input for each column, or one matrix of them all."""

from typing import Any

import numpy as np
import pandas as pd

from auditloop.core.cell import show
from auditloop.core.errors import InputError, import_extra
from auditloop.models.encoding import Encoder
from auditloop.models.scorers.base import Categories, Scorer, comes_from, second_class, text_only

_TYPES = {"float": np.float32, "double": np.float64, "int64": np.int64, "int32": np.int32, "bool": np.bool_}
_LEVELS = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s")
_CLASSES = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")


class OnnxScorer(Scorer):
    kind = "ONNX"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.session, self.graph = model, getattr(model, "graph", None)
        if self.graph is not None:
            runtime = import_extra("onnxruntime", "onnx", "An ONNX model")
            runtime.disable_telemetry_events()
            self.session = runtime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        self.inputs = self.session.get_inputs()
        width = self.inputs[0].shape[1] if len(self.inputs[0].shape) > 1 else 1
        self.takes_matrix = len(self.inputs) == 1 and width != 1
        if self.takes_matrix:
            self.n_features = width if isinstance(width, int) else None
        else:
            self.features = [each.name for each in self.inputs]
        outputs = self.session.get_outputs()
        self.label = next(
            (each.name for each in outputs if "float" not in each.type and "double" not in each.type), None
        )
        self.scores = next((each.name for each in outputs if each.name != self.label), None)
        attributes = [_attributes(node) for node in self.graph.node] if self.graph is not None else []
        self.classes = next((each[key] for each in attributes for key in _CLASSES if each.get(key)), None)
        self.decides = self.label is not None
        if self.scores and len(self.classes or ()) <= 2:
            self.scale = "chance" if self.label else "number"

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return (
            comes_from(model, "onnxruntime")
            or (comes_from(model, "google") and hasattr(model, "graph"))
            or type(model).__name__ == "ModelProto"
        )

    def spellings(self) -> dict[str | None, list[str]]:
        return text_only(self._categories())

    def bind(self, rows: pd.DataFrame) -> Categories:
        self.require_width(rows)
        known = self._categories()
        return {name: known[own] for name, own in zip(rows, self.features or (), strict=False) if own in known}

    def predict(self, rows: pd.DataFrame) -> Any:
        return np.asarray(self.session.run([self.label], self._feed(rows))[0]).ravel()

    def score(self, rows: pd.DataFrame) -> Any:
        scores = self.session.run([self.scores], self._feed(rows))[0]
        if isinstance(scores, list):  # a dict of chances for each row
            second = self.classes[-1] if self.classes else max(scores[0])
            return np.array([each[second] for each in scores])
        return second_class(scores).astype(float)

    def _feed(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        if self.takes_matrix:
            return {self.inputs[0].name: _tensor(rows, self.inputs[0].type)}
        feed = {}
        for position, wanted in enumerate(self.inputs):
            tensor = _tensor(rows.iloc[:, [position]], wanted.type)
            feed[wanted.name] = tensor if len(wanted.shape) > 1 else tensor.ravel()
        return feed

    def _categories(self) -> Categories:
        """Of each encoder in the graph that can be traced back to one input."""
        if self.graph is None or self.takes_matrix:
            return {}
        found = {}
        for node in self.graph.node:
            attributes = _attributes(node)
            levels = next((attributes[key] for key in _LEVELS if attributes.get(key)), None)
            if levels and node.op_type in ("OneHotEncoder", "LabelEncoder") and "values_strings" not in attributes:
                found[_origin(self.graph, node.input[0])] = [each for each in levels if each != "nan"]
        return {name: levels for name, levels in found.items() if name in (self.features or ())}


def _tensor(rows: pd.DataFrame, kind: str) -> np.ndarray:
    element = kind.removeprefix("tensor(").rstrip(")")
    if element == "string":
        return rows.astype(object).map(show).to_numpy(dtype=object)  # a missing cell is "nan", as converters write it
    matrix = Encoder(list(rows), {}).transform(rows)
    if element not in ("float", "double") and (matrix % 1 != 0).any():
        raise InputError(
            f"The ONNX model takes {rows.columns[0]!r} as whole numbers, and the data has gaps or fractions."
        )
    return matrix.astype(_TYPES[element])


def _attributes(node: Any) -> dict[str, list[Any]]:
    return {each.name: [text.decode() for text in each.strings] or list(each.ints) for each in node.attribute}


def _origin(graph: Any, name: str) -> str:
    """The input that a tensor comes from. Converters join columns, and then take them apart by position."""
    from onnx.numpy_helper import to_array

    made_by = {output: node for node in graph.node for output in node.output}
    constants = {each.name: each for each in graph.initializer}
    position = 0
    while node := made_by.get(name):
        if node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[1] in constants:
            position = int(to_array(constants[node.input[1]]).ravel()[0])
        elif node.op_type not in ("Concat", "Identity", "Reshape", "Cast", "LabelEncoder"):
            return ""
        name = node.input[min(position, len(node.input) - 1) if node.op_type == "Concat" else 0]
    return name
