"""N-grams as a trie of sorted arrays, with one level per order.

Only this module knows how a key is packed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np

from lmstab._utils.arrays import (
    BoolArray,
    IntArray,
    compute_offsets,
    fill_threaded,
    find_run_offsets,
    split_into_chunks,
)
from lmstab._utils.searching import find_sorted
from lmstab.text.markers import START
from lmstab.text.vocabulary import BOUNDARY_ID, Vocabulary

MAX_ORDER = 32
_WORD_BITS = 32

MAX_UNSORTED_QUERIES = 20_000  # For more, sorting costs less than the cache misses that it saves.
LOOKUP_CHUNK_SCALE = 12  # Larger chunks repeat more queries, but outgrow the allocator's heap.

type Selection = slice | IntArray | BoolArray
_ALL = slice(None)


def pack_keys(histories: IntArray | int, words: IntArray | int) -> IntArray:
    """Pack history indices and word ids into keys that sort by history, then by word."""
    keys: IntArray = np.left_shift(histories, _WORD_BITS, dtype=np.int64) | words
    return keys


@dataclass(frozen=True, eq=False)
class TrieLevel:
    """The distinct n-grams of one order, sorted by history and then by last word.

    A history is the index of an n-gram in the level below. Below order 1 there is one empty
    n-gram, with index 0. The index -1 means an absent n-gram. `BOUNDARY_ID` is the lowest id, so
    the n-grams that start with ``<s>`` come first.
    """

    keys: IntArray  #: From `pack_keys`.
    suffixes: IntArray  #: The index, in the level below, of the n-gram without its first token.
    sentence_start_count: int  #: The number of n-grams that start with ``<s>``.

    def __len__(self) -> int:
        return len(self.keys)

    def get_histories(self, selection: Selection = _ALL) -> IntArray:
        """Return the history index of each selected n-gram."""
        return self.keys[selection] >> _WORD_BITS

    def get_words(self, selection: Selection = _ALL) -> IntArray:
        """Return the id of the last word of each selected n-gram."""
        return self.keys[selection].astype(np.int32)

    def find(self, histories: IntArray | int, words: IntArray | int) -> IntArray:
        """Return the index of each n-gram, or -1. Sorted queries are several times faster."""
        return find_sorted(self.keys, pack_keys(histories, words))

    def find_unsorted(self, histories: IntArray, words: IntArray) -> IntArray:
        """Apply `find` to queries in arbitrary order, sorting them in chunks if they are many."""
        if len(words) <= MAX_UNSORTED_QUERIES:
            return self.find(histories, words)
        if not histories.any():  # As at order 1, where a table by word id is faster than sorting.
            known_words = self.get_words(self.get_children(0))
            indices = np.full(max(words.max(), known_words.max(initial=0)) + 1, -1, np.int32)
            indices[known_words] = np.arange(len(known_words))
            return indices.take(words)

        def find_chunk(chunk: slice) -> IntArray:
            return self._find_by_sorting(histories[chunk], words[chunk])

        return fill_threaded(find_chunk, np.empty(len(words), np.int32), LOOKUP_CHUNK_SCALE)

    def _find_by_sorting(self, histories: IntArray, words: IntArray) -> IntArray:
        """Sort the queries packed with their positions, and search for each distinct one."""
        word_bits, position_bits = int(words.max()).bit_length(), (len(words) - 1).bit_length()
        if int(histories.max()).bit_length() + word_bits + position_bits > 63:
            halves = zip(np.array_split(histories, 2), np.array_split(words, 2), strict=True)
            return np.concatenate(list(starmap(self._find_by_sorting, halves)))
        packed = np.left_shift(histories, word_bits, dtype=np.int64)
        packed |= words
        packed <<= position_bits
        packed |= np.arange(len(words), dtype=np.int32)
        packed.sort()
        positions = packed & ((1 << position_bits) - 1)
        packed >>= position_bits
        run_offsets = find_run_offsets(packed)
        distinct = packed.take(run_offsets[:-1])
        matches = self.find(distinct >> word_bits, distinct & ((1 << word_bits) - 1))
        indices = np.empty(len(words), np.int32)
        indices[positions] = np.repeat(matches.astype(np.int32, copy=False), np.diff(run_offsets))
        return indices

    def get_children(self, history: int) -> slice:
        """Return the slice of the n-grams that have this history."""
        bounds = pack_keys(np.array([history, history + 1]), 0)
        return slice(*self.keys.searchsorted(bounds).tolist())

    def compute_child_offsets(self, history_count: int) -> IntArray:
        """Return the index of each history's first n-gram, followed by the level's size."""
        return compute_offsets(np.bincount(self.get_histories(), minlength=history_count))

    def split_by_history(self) -> list[slice]:
        """Return cache-sized slices of the level that never split a history's n-grams."""
        starts = np.array([chunk.start for chunk in split_into_chunks(len(self))], int)
        bounds = self.keys.searchsorted(pack_keys(self.get_histories(starts), 0)).tolist()
        return list(starmap(slice, pairwise(sorted({*bounds, len(self)}))))


type Trie = Sequence[TrieLevel]


def append_level(trie: list[TrieLevel], keys: IntArray, suffixes: IntArray) -> TrieLevel:
    """Append the next order to `trie`, given its sorted keys, and return the new level."""
    match len(trie):
        case 0:
            start_history_count = 0
        case 1:
            start_history_count = 1  # The first unigram is </s>, which as a history is <s>.
        case _:
            start_history_count = trie[-1].sentence_start_count
    sentence_start_count = int(keys.searchsorted(pack_keys(start_history_count, 0)))
    trie.append(TrieLevel(keys, suffixes, sentence_start_count))
    return trie[-1]


def get_complete_slices(trie: Trie) -> list[slice]:
    """Return, per order, the n-grams whose history is complete.

    These are all n-grams of the top order, and the shorter ones that start with ``<s>``. Each
    predicted token ends exactly one of them.
    """
    shorter = [slice(0, level.sentence_start_count) for level in trie[:-1]]
    return [*shorter, slice(0, len(trie[-1]))]


def find_ngrams(trie: Trie, words: IntArray) -> IntArray:
    """Return the index, or -1, of the n-gram in each row of a matrix of word ids."""
    indices: IntArray = np.zeros(len(words), np.int32)
    for level, column in zip(trie, words.T, strict=False):
        indices = level.find_unsorted(indices, column)
    return indices


def match_tries(target: Trie, query: Trie) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield, per order, the `target` indices of the histories and n-grams of `query`, or -1.

    Both tries must use the same word ids.
    """
    indices: IntArray = np.zeros(1, np.int32)
    is_shared = True
    for target_level, query_level in zip(target, query, strict=False):
        histories = indices[query_level.get_histories()]
        is_shared = is_shared and target_level is query_level
        if is_shared:
            indices = np.arange(len(target_level), dtype=np.int32)
        else:
            indices = target_level.find_unsorted(histories, query_level.get_words())
        yield histories, indices


def filter_trie(trie: Trie, masks: Sequence[BoolArray]) -> list[TrieLevel]:
    """Keep the n-grams that `masks` select, which must include their histories and suffixes."""
    filtered: list[TrieLevel] = []
    new_indices: IntArray = np.zeros(1, np.int32)
    for level, mask in zip(trie, masks, strict=True):
        kept = np.flatnonzero(mask)
        keys = pack_keys(new_indices.take(level.get_histories(kept)), level.get_words(kept))
        append_level(filtered, keys, new_indices.take(level.suffixes.take(kept)))
        if len(filtered) < len(trie):
            new_indices = np.cumsum(mask, dtype=np.int32) - 1
    return filtered


def decode_history(trie: Trie, index: int, vocabulary: Vocabulary) -> list[str]:
    """Return the tokens of the history with this index in the last level of `trie`."""
    tokens = []
    for level in reversed(trie):
        index, word = divmod(int(level.keys[index]), 1 << _WORD_BITS)
        tokens.append(START if word == BOUNDARY_ID and level is trie[0] else vocabulary[word])
    return tokens[::-1]
