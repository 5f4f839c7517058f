"""An MLflow model. One of a flavour that has an adapter of its own is handed to that, which can also score."""

from typing import Any

import pandas as pd

from auditloop.core.cell import show
from auditloop.models.scorers.base import Scorer, comes_from

_FLAVOURS = {"sklearn", "lightgbm", "xgboost", "catboost"}


def flavours_own(model: Any) -> Any:
    """The library's own model inside; None for a model that is only a Python function."""
    return model.get_raw_model() if _FLAVOURS & set(model.metadata.flavors) else None


class MLflowScorer(Scorer):
    kind = "MLflow"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        schema = model.metadata.get_input_schema()
        self.types: list[Any] = []
        if schema is not None and schema.has_input_names() and not schema.is_tensor_spec():
            self.features = list(schema.input_names())
            self.types = [each.type for each in schema.inputs]

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return comes_from(model, "mlflow") and hasattr(model, "metadata")

    def predict(self, rows: pd.DataFrame) -> Any:
        """Its signature is enforced, and refuses a whole number where it lists a double."""
        if self.features:
            columns = {}
            for name, kind, (_, cells) in zip(self.features, self.types, rows.items(), strict=True):
                is_text = kind.name == "string"
                columns[name] = cells.astype(object).map(show, na_action="ignore") if is_text else _cast(cells, kind)
            rows = pd.DataFrame(columns)
        return self.model.predict(rows)


def _cast(cells: pd.Series, kind: Any) -> pd.Series:
    cast = cells.astype(kind.to_numpy())
    loses = cast.dtype.kind == "i" and cells.dtype.kind == "f" and (cast != cells).any()
    return cells if loses else cast
