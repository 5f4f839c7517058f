"""What the rest of auditloop may ask of a model."""

from typing import Any, Final, Literal

import numpy as np
import pandas as pd

from auditloop.core.cell import fold
from auditloop.core.errors import InputError
from auditloop.models.trees.nodes import Tree

Categories = dict[str, list[Any]]
Spellings = dict[str | None, list[str]]
Scale = Literal["chance", "margin", "number", "unknown"]
PROBABILITY: Final = "chance"
# A score just at the middle is the first class, as in the libraries.
ABOVE_ZERO = float(np.nextafter(0, 1))
ABOVE_HALF = float(np.nextafter(0.5, 1))
NO_CATEGORY = "\N{REPLACEMENT CHARACTER}"  # one that no model was trained on
# What people write into an empty category before they train, in lower case.
FILL_WORDS = (
    *("", "nan", "<na>", "na", "n/a", "none", "null", "missing", "missing_value", "__missing__", "_missing_"),
    *("unknown", "unk", "?", "-", "-1", "-99", "-999", "-9999"),
)


class Scorer:
    """A fitted model. It predicts a class, a score for its second class, or both."""

    library = "Python"
    features: list[str] | None = None
    """The columns that it lists for itself, in its own spelling."""
    n_features: int | None = None
    """How many it takes, if it goes by their position."""
    classes: list[Any] | None = None
    """Its class labels, if it names them."""
    scale: Scale | None = None
    """Of its score, if it has one: a probability, a margin round 0, a regressor's number, or a custom objective's."""
    predicts_class = True
    """Whether `predict` gives its decision. If not, its score is compared with a threshold."""
    cutoff: float | None = None
    """The score at which its decision turns, if it has one of its own."""
    favourable: Any = None
    """The prediction that a person wants, if the model itself knows it. Such a model also brings its own threshold."""
    one_threshold = True
    """Whether the decision turns at the same score for everyone."""
    trained_here = False
    """Whether auditloop trained it, on cells as they are in the table."""
    may_have_missing_code = False
    """Whether it may have been trained with a number that stands for missing, and does not record that."""
    booleans: tuple[int, ...] = ()
    """The positions of the features that it declares to be true or false."""
    version_mismatches: tuple[tuple[str, str], ...] = ()
    """Each version of scikit-learn that saved it, with the different one that runs it."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return False

    def spellings(self) -> Spellings:
        """The text categories that it was trained on, by column; under None where it does not say which."""
        return {}

    def bind(self, rows: pd.DataFrame) -> Categories:
        """Get ready for rows like these, with the columns in this order, and give the categories that it knows."""
        return {}

    def categorical(self) -> list[int]:
        """Once it is bound, the positions of the features that it takes as categories without listing their values."""
        return []

    def fill_values(self) -> dict[int, list[Any]]:
        """Once it is bound, by position, what may have stood for a missing category in training.

        None among them is the missing value itself. For a position that is left out, its categories show that.
        """
        return {}

    def trained_with_code(self, position: int, code: float, nearest: float) -> bool | None:
        """Whether training saw a code such as -999 as a number in a feature; None if the model does not show that.

        `nearest` is the feature's ordinary value that lies nearest to the code.
        """
        return None

    def unseen(self, rows: pd.DataFrame) -> dict[int, np.ndarray]:
        """By position, the rows whose category is new to it, for features whose categories it cannot list."""
        return {}

    def guessed_codes(self) -> list[str]:
        """Once it is bound, the categorical columns for which it had to guess which category has which code."""
        return []

    def predict(self, rows: pd.DataFrame) -> Any:
        """Each row's class, or for a model with neither classes nor a score, whatever it returns."""
        predictions = self.model.predict(rows)
        return in_row_order(predictions, rows)

    def score(self, rows: pd.DataFrame) -> Any:
        raise NotImplementedError

    def trees(self) -> list[Tree] | None:
        """For a model whose score rises with a sum of trees, those trees. They split on what `encode` gives."""
        return None

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def shapley(self, rows: pd.DataFrame) -> np.ndarray | None:
        """By row and feature, its library's Shapley values: in log-odds for a probability, else in score units."""
        return None

    def constraints(self, rows: pd.DataFrame, categories: Categories) -> Any:
        """Once it is bound, its `RecordedConstraints`; None if it does not say whether it has monotone constraints."""
        from auditloop.models.scorers.monotone import recorded_constraints

        return recorded_constraints(getattr(self, "model", None), rows, categories)

    def require_width(self, rows: pd.DataFrame) -> None:
        n_columns = rows.shape[1]
        if self.n_features not in (None, n_columns):
            raise InputError(
                f"The {self.library} model takes {self.n_features} features, not {n_columns}. "
                "List its columns in model.features, in the order of training."
            )

    def require_no_dates(self, rows: pd.DataFrame) -> None:
        for name, column in rows.items():
            if column.dtype.kind == "M":
                raise InputError(
                    f"The {self.library} model takes {name!r} as a number, and the data has dates. "
                    "Convert them in data.prepare, as in training."
                )

    def class_of_highest(self, scores: np.ndarray) -> np.ndarray:
        """From a score for each row and class."""
        classes = np.array(self.classes)
        return classes[scores.argmax(axis=1)]


def comes_from(model: Any, package: str) -> bool:
    """Whether the model's class, or one that it derives from, belongs to a package."""
    for base in type(model).__mro__:
        top_level = base.__module__.partition(".")[0]
        if top_level == package:
            return True
    return False


def text_only(categories: Categories) -> Spellings:
    spellings: Spellings = {}
    for name, levels in categories.items():
        are_text = all(isinstance(level, str) for level in levels)
        if levels and are_text:
            spellings[name] = levels
    return spellings


def fill_words_among(levels: Any) -> list[Any]:
    """The categories that could stand for a missing one."""
    return [level for level in levels if fold(level) in FILL_WORDS]


def by_position(by_name: dict[str, Any], names: Any) -> dict[int, Any]:
    """The same entries, under the positions of their columns."""
    entries = {}
    for position, name in enumerate(names):
        if name in by_name:
            entries[position] = by_name[name]
    return entries


def without_intercept(contributions: Any) -> np.ndarray:
    """Boosters give the expected score as a last column of their Shapley values."""
    return np.asarray(contributions)[:, :-1]


def second_class(scores: Any) -> np.ndarray:
    """A model of two classes may give a column for each."""
    scores = np.asarray(scores)
    if scores.ndim == 2 and scores.shape[1] <= 2:
        return scores[:, -1]
    return scores


def one_output(scores: Any) -> np.ndarray:
    """The scores of a regressor or ranker."""
    scores = np.asarray(scores)
    if scores.ndim == 2 and scores.shape[1] > 1:
        raise InputError(
            f"The model gives {scores.shape[1]} numbers a row, and does not say which one decides. "
            "Name an object in model.python whose predict gives that one."
        )
    return scores.ravel()


def in_row_order(predictions: Any, rows: pd.DataFrame) -> Any:
    """Predictions that carry the rows' index go to their rows by it. Any others go by position."""
    if not isinstance(predictions, pd.Series | pd.DataFrame):
        return predictions
    index = predictions.index
    keys = rows.index
    if index.name in rows.columns:
        # After `set_index("id")` the index holds that column's cells, which may happen to look like row numbers.
        keys = pd.Index(rows[index.name])
    if len(index) != len(keys):
        return predictions
    are_unique = index.is_unique and keys.is_unique
    if are_unique and index.isin(keys).all():
        return predictions.loc[keys]
    return predictions


def as_builtins(values: Any) -> list[Any]:
    """As Python's own types."""
    builtins = []
    for value in values:
        if isinstance(value, np.generic):
            value = value.item()
        builtins.append(value)
    return builtins
