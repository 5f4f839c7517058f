"""Whether a column holds numbers, booleans or text: from its profile, and from what the config uses it for."""

from typing import Literal

from auditloop.core.bands import EXEMPT, FEW_BANDS, is_band, is_blank
from auditloop.core.errors import InputError, listing
from auditloop.core.values import fold
from auditloop.data.parsing.column_profile import ColumnProfile
from auditloop.data.quality.people import is_called_id
from auditloop.data.selection import Selection

ColumnKind = Literal["numbers", "booleans", "text", "as given"]
MAX_CATEGORIES = 20  # different numbers; with more, a column is hardly a list of categories


def infer_kind(name: str, profile: ColumnProfile, selection: Selection, before_prepare: bool) -> ColumnKind:
    """Raises where a figure would rest on a guess. Before `prepare`, which may yet clean the column, it never does."""
    use = _ColumnUse(name, selection)
    kind = _unambiguous_kind(profile, use, before_prepare)
    if kind == "numbers" and EXEMPT in map(fold, profile.words) and not use.may_be_model_feature:
        selection.note(f"The column {name!r} holds numbers. Where it says Exempt, it is taken as empty.")
    if kind:
        return kind
    if not before_prepare and not use.is_category:
        _require_safe_as_text(profile, use, selection)
    return "text"


class _ColumnUse:
    """What the config, the audits and the model do with one column."""

    def __init__(self, name: str, selection: Selection) -> None:
        self.name = name
        self.config = selection.config
        columns = selection.columns
        self.columns = columns
        self.is_identifier = columns.holds_names(name)
        self.needs_numbers = name in columns.numbers
        self.is_stated_text = name in self.config.text or name in columns.spellings
        # A model and a rule of the gate take text as it is written.
        self.is_audited = name in columns.required and not columns.is_only_passed_on(name)

    @property
    def is_category(self) -> bool:
        if self.needs_numbers:
            return False
        config = self.config
        roles = (config.decision, config.label, config.id, config.person)
        listed = (*config.protected, *config.categorical, *config.exclude, *config.time_from)
        return self.name in roles or self.name in listed

    @property
    def may_be_model_feature(self) -> bool:
        features = self.columns.for_model
        return features is None or self.name in features

    @property
    def is_default_feature(self) -> bool:
        """Whether it is among "all other columns", which a model that auditloop trains would take."""
        columns = self.columns
        if columns.only_named or columns.lenient:
            return False
        return columns.for_model == ()

    @property
    def is_only_for_the_gate(self) -> bool:
        columns = self.columns
        if self.name in (columns.for_model or ()):
            return False
        return columns.only_named and columns.is_only_passed_on(self.name)

    @property
    def tolerates_words(self) -> bool:
        return self.columns.lenient or self.is_category or self.is_only_for_the_gate


def _unambiguous_kind(profile: ColumnProfile, use: _ColumnUse, before_prepare: bool) -> ColumnKind | None:
    """None for text that may have been meant as numbers."""
    if use.is_identifier and (profile.has_text or not before_prepare):
        return "text"
    if not profile.has_text:
        if profile.n_booleans and profile.n_numbers:
            return "numbers"
        return "as given"
    if use.is_stated_text:
        return "text"
    if profile.is_declared_text and (before_prepare or not _is_quantity(profile, use)):
        return None
    n_filled = profile.n_filled
    if profile.n_booleans == n_filled > 0:
        return "booleans"
    if use.needs_numbers and 2 * profile.n_numbers >= n_filled:
        return "numbers"
    if _has_bands(profile):
        return "text"
    if profile.has_zero_padded or profile.has_long_numbers:
        return None
    if profile.n_numbers + profile.n_booleans == n_filled:
        return "numbers"
    if before_prepare or use.tolerates_words:
        return None
    has_few_words = len(profile.words) <= 0.1 * profile.n_distinct
    if has_few_words and profile.n_distinct > MAX_CATEGORIES:
        return "numbers"  # a period that has one of the words is refused, and the others are not
    return None


def _has_bands(profile: ColumnProfile) -> bool:
    """Whether all of its words are bands such as `20%-<30%`, among which its numbers are read by what uses them."""
    words = [word for word in profile.words if not is_blank(word)]
    return len(words) > 1 and profile.n_distinct <= FEW_BANDS and all(map(is_band, words))


def _is_quantity(profile: ColumnProfile, use: _ColumnUse) -> bool:
    """Whether a column that its source calls text plainly holds amounts. A model gets text as text."""
    if use.needs_numbers:
        return True
    if use.may_be_model_feature:
        return False
    return profile.n_numbers > 0 and _looks_like_amounts(profile)


def _looks_like_amounts(profile: ColumnProfile) -> bool:
    if profile.has_fractions:
        return True
    has_several_widths = len(profile.widths) > 1
    return has_several_widths and profile.n_distinct > MAX_CATEGORIES


def _require_safe_as_text(profile: ColumnProfile, use: _ColumnUse, selection: Selection) -> None:
    """Raise if the column could as well hold amounts, and a figure would rest on the choice.

    A few different numbers are safe as categories whichever they are, since each gets an indicator of its own.
    """
    name = use.name
    if use.columns.lenient and set(map(fold, profile.words)) == {EXEMPT}:
        return  # an audit reads it as numbers
    if _mixes_numbers_and_words(profile):
        problem = "also holds other text"
        remedy = "If that means missing, list it in data.missing; to make it numbers, use data.prepare"
    elif _could_be_amounts(profile, use):
        problem = "has leading zeros" if profile.has_zero_padded else "is stored as text"
        remedy = "If it is a quantity, convert it in data.prepare"
    else:
        if _is_mostly_numbers(profile):
            selection.note(f"The column {name!r} holds codes in digits, which stay text.")
        return
    ambiguity = f"The column {name!r} looks like numbers, but {problem}."
    message = f"{ambiguity} {remedy}; if it is a code, name it in data.text."
    if use.is_audited or use.is_default_feature:
        examples = listing(sorted(profile.words), 3)
        cells = f"It has {examples}." if examples else ""
        raise InputError(message, cells=cells)
    selection.note(f"{ambiguity} It stays text.")
    selection.cautions.append(message)


def _is_mostly_numbers(profile: ColumnProfile) -> bool:
    return 2 * profile.n_numbers > profile.n_filled


def _mixes_numbers_and_words(profile: ColumnProfile) -> bool:
    if profile.n_with_units > MAX_CATEGORIES:
        return True
    if not profile.words or profile.n_distinct <= MAX_CATEGORIES:
        return False
    return 3 * profile.n_numbers > profile.n_filled


def _could_be_amounts(profile: ColumnProfile, use: _ColumnUse) -> bool:
    if profile.n_distinct <= MAX_CATEGORIES:
        return False
    if profile.has_long_numbers or not _is_mostly_numbers(profile):
        return False
    if _looks_like_amounts(profile):
        return True
    if not profile.has_zero_padded:
        return use.is_audited
    if profile.has_unpadded:  # amounts of a fixed width all start with a zero, and of postcodes only some do
        return False
    is_feature = use.is_default_feature and not is_called_id(use.name)
    return use.is_audited or is_feature
