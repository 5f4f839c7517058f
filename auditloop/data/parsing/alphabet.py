"""Which characters a text column has at all. One look at its bytes saves most of the patterns that cells are put to."""

import string

import numpy as np
import pandas as pd
import pyarrow as pa

_FIRST_PRINTABLE = ord(" ")
_LAST_PRINTABLE = ord("~")


class Alphabet:
    """It may include characters of cells that have since been made missing, so only its "no" is sure."""

    def __init__(self, text: pd.Series) -> None:
        cells = pa.array(text, pa.large_string())
        chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
        self._bytes = b"".join(map(_bytes_of, chunks))

    def has_any(self, characters: str) -> bool:
        return any(character.encode() in self._bytes for character in characters)

    @property
    def has_special(self) -> bool:
        """Whether it has anything but printable ASCII."""
        codes = np.frombuffer(self._bytes, np.uint8)
        return bool(codes.size) and bool(codes.min() < _FIRST_PRINTABLE or codes.max() > _LAST_PRINTABLE)

    @property
    def has_space(self) -> bool:
        return self.has_any(" ") or self.has_special

    @property
    def has_both_cases(self) -> bool:
        if self.has_special:
            return True
        return self.has_any(string.ascii_lowercase) and self.has_any(string.ascii_uppercase)


def stripped(text: pd.Series) -> pd.Series:
    return text.str.strip() if Alphabet(text).has_space else text


def lowered(text: pd.Series) -> pd.Series:
    alphabet = Alphabet(text)
    if alphabet.has_special or alphabet.has_any(string.ascii_uppercase):
        return text.str.lower()
    return text


def _bytes_of(chunk: pa.Array) -> pa.Buffer | bytes:
    _, offsets, data = chunk.buffers()
    if not len(chunk) or data is None:
        return b""
    starts = np.frombuffer(offsets, np.int64)
    return data[starts[chunk.offset] : starts[chunk.offset + len(chunk)]]
