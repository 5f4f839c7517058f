"""The [model] table."""

from typing import Literal, Self

from pydantic import Field, model_validator

from auditloop.core.section import Section


class ModelSource(Section):
    python: str | None = None
    """`file.py:name` of any object with `predict(frame)`, or of a function of the frame. The file is run."""
    file: str | None = None
    """A skops, LightGBM, XGBoost, CatBoost or ONNX file; with `trusted`, also pickle, joblib or an MLflow folder."""
    trusted: bool = False
    """Allow a file whose loading can run code."""
    threshold: float | None = None
    """A score at or above this is the model's second class (1, if it names no classes)."""
    features: list[str] | None = None
    """The model's columns. By default its own list, else every column that has no role."""
    challenger: bool = False
    """It is meant to differ from the logged decisions and scores, so it is not reconciled with them."""
    overrides: float = Field(0.05, ge=0, lt=0.5)
    """The highest override rate: the share of the logged decisions in which people may have overruled the model."""
    interpreter: str | None = None
    """The Python of the model's own environment, which needs NumPy and pandas but not auditloop."""
    timeout: float = Field(600, gt=0, le=1_000_000)
    """The seconds that one call of the model may take."""


class TrainerSource(Section):
    python: str
    """`file.py:name` of the training function. The file is run."""
    interpreter: str | None = None
    """The Python of its own environment; by default, `model.interpreter`."""
    timeout: float = Field(600, gt=0, le=1_000_000)
    """The seconds that one fit may take; by default, `model.timeout`."""


class LiveModel(ModelSource):
    since: str | int
    """The first period in which this model decided."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.python is None) == (self.file is None):
            raise ValueError("give exactly one of python and file")
        return self


class ModelConfig(ModelSource):
    train: Literal["lightgbm", "logistic"] | None = None
    """Train a model here, and audit it on held-out rows."""
    holdout: float = Field(0.3, gt=0, lt=1)
    """With `train`, the share of labelled rows kept out of training and audited."""
    live: list[LiveModel] = []
    """The models that were live over time. A period is audited with the last one that had begun."""

    @property
    def n_sources(self) -> int:
        sources = self.python, self.file, self.train, self.live
        return sum(map(bool, sources))

    def without_source(self) -> "ModelConfig":
        """What is left to say of a model that is given as an object. What described another model goes with it."""
        if self.train:
            return ModelConfig()
        return self.model_copy(update={"python": None, "file": None, "live": []})

    @model_validator(mode="after")
    def _live_models_have_their_own_keys(self) -> Self:
        if self.live and (self.threshold is not None or self.features or self.trusted):
            raise ValueError("with live, put threshold, features and trusted in each model's own table")
        if self.live and self.challenger:
            raise ValueError("a live model is one that decided, and so no challenger")
        return self
