"""Asking a black box about each distinct counterfactual row once.

A row is packed, without loss, into a key of 64-bit words. A change is a mask and new bits, so a counterfactual
costs two operations a word and one look-up in a hash table. Only new keys are unpacked into frames for the model.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from auditloop.audits.recourse.inputs.features import Feature
from auditloop.audits.recourse.inputs.partitions import DecidedPartition
from auditloop.audits.recourse.methods.facts.bitmaps import WORD_BITS, lowest_bit_index, without_lowest_bit
from auditloop.audits.recourse.methods.facts.search_space import SearchSpace, SubgroupIndex
from auditloop.core.errors import InputError
from auditloop.core.kernels import kernel, step
from auditloop.core.progress import counting
from auditloop.core.text import TEXT
from auditloop.models.decider import Decider
from auditloop.models.fitting.threads import parallel_map

CACHE_BYTES = 2**30  # when the cache is full it starts afresh, and a row may then be scored again
ENTRY_OVERHEAD = 17  # bytes: a decision, and up to four slots
LOOKUPS = 2**22  # between two calls of the model
BATCH_CELLS = 2**20
RECHECKED_ROWS = 200  # of each call, which the model must decide alike a second time
CATEGORICAL_TRIAL_ROWS = 50_000


@dataclass(frozen=True)
class _BitField:
    """Where a feature's code is in a key."""

    word: int
    shift: int
    mask: int
    values: pd.Series  # by code
    level_codes: np.ndarray  # the code of each level's target

    def unpack(self, keys: np.ndarray) -> pd.Series:
        shifted = keys[:, self.word] >> np.uint64(self.shift)
        codes = shifted & np.uint64(self.mask)
        cells = self.values.array.take(codes.view(np.int64))
        return pd.Series(cells, dtype=self.values.dtype, copy=False)


BitFields = dict[str, _BitField]  # by feature


def _pack(frame: pd.DataFrame, features: list[Feature]) -> tuple[BitFields, np.ndarray]:
    """The fields, and each row's key."""
    n_rows = len(frame)
    fields = {}
    words: list[np.ndarray] = []
    shift = WORD_BITS
    for feature in features:
        column = pd.concat([frame[feature.name], feature.targets], ignore_index=True)
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        last_code = len(distinct) - 1
        n_bits = max(1, last_code.bit_length())
        if shift + n_bits > WORD_BITS:
            words.append(np.zeros(n_rows, dtype=np.uint64))
            shift = 0
        row_codes = codes[:n_rows].astype(np.uint64)
        words[-1] |= row_codes << np.uint64(shift)
        fields[feature.name] = _BitField(
            word=len(words) - 1,
            shift=shift,
            mask=2**n_bits - 1,
            values=pd.Series(distinct, dtype=column.dtype),
            level_codes=codes[n_rows:],
        )
        shift += n_bits
    return fields, np.column_stack(words)


class CounterfactualCache:
    """Tries changes on rows, and remembers the model's decisions across attributes."""

    def __init__(self, partition: DecidedPartition, model: Decider, workers: int, n_counterfactuals: int) -> None:
        self.model = model
        self.workers = workers
        self.fields, self.row_keys = _pack(partition.frame, partition.features)
        self.key_words = self.row_keys.shape[1]
        self.categorical_fields = self._as_categoricals(partition.unaffected)

        entry_bytes = 8 * self.key_words + ENTRY_OVERHEAD
        max_entries = CACHE_BYTES // entry_bytes
        capacity = min(n_counterfactuals + WORD_BITS, max_entries)
        capacity = max(capacity, WORD_BITS)
        n_slots = 1 << (2 * capacity - 1).bit_length()
        self.capacity = capacity
        self.size = 0
        self.keys = np.empty((capacity, self.key_words), dtype=np.uint64)
        self.decisions = np.empty(capacity, dtype=bool)
        self.slots = np.zeros(n_slots, dtype=np.int32)  # an entry plus one, and 0 where empty

    @property
    def takes_categoricals(self) -> bool:
        return self.categorical_fields is not None

    def flips(self, index: SubgroupIndex) -> np.ndarray:
        """By change, the rows that the model then decides favourably."""
        keep, put = self._change_masks(index.space)
        row_keys = self.row_keys[index.layout.rows]
        bitmaps = index.rows_to_try()
        n_lookups = min(LOOKUPS, self.capacity)
        entries = np.empty(n_lookups, dtype=np.int32)
        key = np.empty(self.key_words, dtype=np.uint64)
        start = 0
        n_changes, n_words = bitmaps.shape
        with counting("actions tried", n_changes) as advance:
            while start < bitmaps.size:
                if self.size + WORD_BITS > self.capacity:
                    self.size = 0
                    self.slots.fill(0)
                n_known = self.size
                end, self.size = _look_up(
                    to_try=bitmaps,
                    start=start,
                    row_keys=row_keys,
                    keep=keep,
                    put=put,
                    slots=self.slots,
                    keys=self.keys,
                    size=n_known,
                    key=key,
                    entries=entries,
                )
                self._decide_entries(n_known, self.size)
                _keep_flips(bitmaps.reshape(-1), start, end, entries, self.decisions)
                advance(int(end) // n_words - start // n_words)
                start = int(end)
        return bitmaps

    def _as_categoricals(self, unaffected: np.ndarray) -> BitFields | None:
        """Text as categoricals, which models handle many times faster, if this one then decides real rows alike."""
        text_fields = {}
        for name, field in self.fields.items():
            if field.values.dtype == TEXT:
                categorical = field.values.astype("category")
                text_fields[name] = replace(field, values=categorical)
        if not text_fields:
            return None
        fields = self.fields | text_fields
        stride = max(1, len(unaffected) // CATEGORICAL_TRIAL_ROWS)
        with suppress(InputError):
            decisions = self._decide(fields, self.row_keys[::stride])
            if np.array_equal(decisions, unaffected[::stride]):
                return fields
        return None

    def _change_masks(self, space: SearchSpace) -> tuple[np.ndarray, np.ndarray]:
        """By change, the bits of a key that it keeps, and those that it sets."""
        shape = (space.items.n_items + 1, self.key_words)  # the last row is for the padding
        cleared = np.zeros(shape, dtype=np.uint64)
        put = np.zeros(shape, dtype=np.uint64)
        for item, (feature, level) in enumerate(space.item_levels()):
            field = self.fields[feature.name]
            code = int(field.level_codes[level])
            cleared[item, field.word] = field.mask << field.shift
            put[item, field.word] = code << field.shift
        changes = space.actions.changes
        keep = ~cleared[changes].sum(axis=1)
        return keep, put[changes].sum(axis=1)

    def _decide_entries(self, start: int, end: int) -> None:
        if start == end:
            return
        batch_rows = max(1024, BATCH_CELLS // len(self.fields))
        keys = self.keys[start:end]
        round_rows = batch_rows * self.workers
        n_rounds = math.ceil(len(keys) / round_rows)
        batches = np.array_split(keys, n_rounds * self.workers)
        fields = self.categorical_fields or self.fields
        decide = partial(self._decide, fields)
        decisions = parallel_map(decide, batches, self.workers)
        self.decisions[start:end] = np.concatenate(decisions)
        self._require_deterministic(start, end)

    def _require_deterministic(self, start: int, end: int) -> None:
        evenly_spaced = np.linspace(start, end - 1, RECHECKED_ROWS)
        entries = np.unique(evenly_spaced.astype(int))
        again = self._decide(self.fields, self.keys[entries])
        if not np.array_equal(again, self.decisions[entries]):
            raise InputError(
                "The model gave two answers for the same row. Recourse needs a decision that depends on the row "
                "alone, not on chance or on the rest of the batch. If it is not thread-safe, set recourse.workers = 1."
            )

    def _decide(self, fields: BitFields, keys: np.ndarray) -> np.ndarray:
        columns = {}
        for name, field in fields.items():
            columns[name] = field.unpack(keys)
        frame = pd.DataFrame(columns, copy=False)
        return self.model.decide(frame)


@step
def _mix(hashed: np.uint64, word: np.uint64) -> np.uint64:
    hashed ^= word
    hashed *= np.uint64(0x9E3779B97F4A7C15)
    hashed ^= hashed >> np.uint64(32)
    return hashed * np.uint64(0xD6E8FEB86659FD93)


@kernel
def _look_up(
    to_try: np.ndarray,
    start: int,
    row_keys: np.ndarray,
    keep: np.ndarray,
    put: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    size: int,
    key: np.ndarray,
    entries: np.ndarray,
) -> tuple[int, int]:
    """Find or add, by linear probing, the key of each row to try, from word `start` until `entries` or `keys` is full.

    It gives the word at which it stopped, and the new size.
    """
    key_words = len(key)
    n_changes, n_words = to_try.shape
    slot_mask = len(slots) - 1
    first_change = start // n_words
    n_entries = 0
    for change in range(first_change, n_changes):
        first_word = start % n_words if change == first_change else 0
        for word in range(first_word, n_words):
            if n_entries + WORD_BITS > len(entries) or size + WORD_BITS > len(keys):
                return change * n_words + word, size
            bits = to_try[change, word]
            while bits:
                row = word * WORD_BITS + lowest_bit_index(bits)
                bits = without_lowest_bit(bits)
                hashed = np.uint64(0)
                for part in range(key_words):
                    kept = row_keys[row, part] & keep[change, part]
                    key[part] = kept | put[change, part]
                    hashed = _mix(hashed, key[part])
                slot = np.int64(hashed >> np.uint64(32)) & slot_mask
                while True:
                    entry = slots[slot] - 1
                    if entry < 0:
                        entry = size
                        size += 1
                        slots[slot] = size
                        for part in range(key_words):
                            keys[entry, part] = key[part]
                        break
                    part = 0
                    while part < key_words and keys[entry, part] == key[part]:
                        part += 1
                    if part == key_words:
                        break
                    slot = (slot + 1) & slot_mask
                entries[n_entries] = entry
                n_entries += 1
    return to_try.size, size


@kernel
def _keep_flips(words: np.ndarray, start: int, end: int, entries: np.ndarray, decisions: np.ndarray) -> None:
    """Clear the bit of each row that stays refused, visiting them in the order of `_look_up`."""
    n_entries = 0
    for word in range(start, end):
        bits = words[word]
        flipped = np.uint64(0)
        while bits:
            rest = without_lowest_bit(bits)
            is_favourable = decisions[entries[n_entries]]
            flipped |= (bits ^ rest) * np.uint64(is_favourable)
            bits = rest
            n_entries += 1
        words[word] = flipped
