"""Loading the user's model."""

from pathlib import Path
from typing import Any

import joblib

from auditloop.core.errors import InputError, listing
from auditloop.core.usercode import load_object, source_file
from auditloop.models.config import ModelSource
from auditloop.models.decider import Model

_PICKLES = {".pkl", ".pickle", ".joblib"}
# Beyond what skops trusts by itself: data holders of NumPy, LightGBM and scikit-learn's trees.
_KNOWN_TYPES = {
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "numpy.dtype",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
}


def model_file(source: ModelSource, folder: Path) -> Path:
    if source.python:
        return source_file(source.python, folder, "model.python")
    path = folder / str(source.file)
    if not path.is_file():
        raise InputError(f"model.file names {path}, which does not exist.")
    return path


def load_model(source: ModelSource, folder: Path) -> Model:
    if source.python:
        return Model(load_object(source.python, folder, "model.python"), source.threshold, source.features)
    path = model_file(source, folder)
    try:
        return Model(_read(path, source.trusted), source.threshold, source.features)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"model.file: cannot load {path.name} ({type(error).__name__}: {error}).") from error


def _read(path: Path, trusted: bool) -> Any:
    suffix = path.suffix.lower()
    if suffix in _PICKLES:
        if not trusted:
            raise InputError(
                f"Loading {path.name} can run any code. If you trust it, set model.trusted = true; "
                "or save the model with skops."
            )
        return joblib.load(path)
    if suffix == ".skops":
        import skops.io

        types = skops.io.get_untrusted_types(file=path)
        if not trusted and (unknown := sorted(set(types) - _KNOWN_TYPES)):
            raise InputError(
                f"{path.name} holds the types {listing(unknown)}. If you trust it, set model.trusted = true."
            )
        return skops.io.load(path, trusted=types)
    text = path.read_text(encoding="utf-8", errors="replace")
    # LightGBM aborts the process on a model that is cut short, so look before it does.
    if not text.startswith("tree") or "end of trees" not in text:
        raise InputError(f"model.file: {path.name} is not a whole LightGBM text model, nor .skops, .pkl or .joblib.")
    from auditloop.models.stored import from_text

    return from_text(text)
