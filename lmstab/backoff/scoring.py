"""Looking up the probabilities of a text's tokens, or of its distinct n-grams."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from lmstab._utils.arrays import (
    CHUNK_SIZE,
    FloatArray,
    IntArray,
    concatenate_into,
    split_into_chunks,
)
from lmstab._utils.memory import retain_freed_memory
from lmstab._utils.threads import map_threaded
from lmstab.backoff.model_data import ModelData
from lmstab.backoff.table import BackoffTable
from lmstab.counting.trie import LOOKUP_CHUNK_SCALE, MAX_ORDER, TrieLevel
from lmstab.text.vocabulary import BOUNDARY_ID


class Lookup(NamedTuple):
    """The result of one order's table for each position of a token sequence."""

    histories: IntArray  #: The index of the history in the level below, or -1.
    indices: IntArray  #: The index of the n-gram, or -1.


def trace_tokens(model: ModelData, ids: IntArray) -> list[Lookup]:
    """Look up each token of a sequence after the tokens before it, with one result per order.

    The first token has an empty history. `BOUNDARY_ID` starts a new history, as ``<s>``.
    """
    lookups: list[Lookup] = []
    is_boundary = ids[:-1] == BOUNDARY_ID
    for order, table in enumerate(model.tables, 1):
        histories = np.zeros(len(ids), np.int32)
        if order > 1:
            histories[0] = -1
            histories[1:] = lookups[-1].indices[:-1]
        if order > 2:
            histories[1:][is_boundary] = -1
        lookups.append(Lookup(histories, table.ngrams.find_unsorted(histories, ids)))
    return lookups


def compute_probabilities(
    model: ModelData, lookups: Sequence[Lookup], positions: IntArray | None = None
) -> FloatArray:
    """Return p(w|h) at `positions`, by default all, under the orders that `lookups` covers."""
    histories, indices = lookups[-1]
    if positions is not None:
        histories, indices = histories.take(positions), indices.take(positions)

    def get_lower(absent: IntArray) -> FloatArray | float:
        if len(lookups) == 1:
            return 1 / len(model.vocabulary)
        lower_positions = absent if positions is None else positions.take(absent)
        return compute_probabilities(model, lookups[:-1], lower_positions)

    return model.tables[len(lookups) - 1].get_probabilities(histories, indices, get_lower)


def score_ids(model: ModelData, ids: IntArray) -> FloatArray:
    """Return the probability of each token of a text, given as in `Corpus.ids`."""
    if len(ids) <= CHUNK_SIZE:
        return score_span(model, ids, slice(0, len(ids)))
    parts = map_threaded(lambda span: [score_span(model, ids, span)], split_into_spans(len(ids)))
    return concatenate_into(parts, [np.empty(len(ids))])[0]


def split_into_spans(token_count: int) -> list[slice]:
    """Divide a text into an even number of equal spans, each at most one chunk of lookups."""
    if token_count <= CHUNK_SIZE:
        return [slice(0, token_count)]
    retain_freed_memory()
    max_size = LOOKUP_CHUNK_SCALE * CHUNK_SIZE - MAX_ORDER
    span_count = 2 * math.ceil(token_count / max_size / 2)
    bounds = [token_count * index // span_count for index in range(span_count + 1)]
    return list(starmap(slice, pairwise(bounds)))


def score_span(model: ModelData, ids: IntArray, span: slice) -> FloatArray:
    """Return the probability of each token of ``ids[span]``, after the tokens before it."""
    context = ids[max(span.start - model.order, 0) : span.stop]
    if span.start < model.order:
        context = np.concatenate([np.array([BOUNDARY_ID], ids.dtype), context])
    return compute_probabilities(model, trace_tokens(model, context))[span.start - span.stop :]


def score_ngrams(model: ModelData, trie: Iterable[TrieLevel]) -> Iterator[FloatArray]:
    """Yield, per order, the probability of the last word of each n-gram of `trie`."""
    indices: IntArray | None = None  # None while the levels so far are the model's own.
    probabilities = np.array([1 / len(model.vocabulary)])
    for table, ngrams in zip(model.tables, trie, strict=True):
        if indices is None and ngrams is table.ngrams:
            probabilities = table.probabilities
        else:
            score_chunk = partial(_score_chunk, table, ngrams, indices, probabilities)
            buffers = [np.empty(len(ngrams), dtype) for dtype in (np.int32, np.float64)]
            parts = map_threaded(score_chunk, split_into_chunks(len(ngrams)))
            indices, probabilities = concatenate_into(parts, buffers)
        yield probabilities


def _score_chunk(
    table: BackoffTable,
    ngrams: TrieLevel,
    lower_indices: IntArray | None,
    lower: FloatArray,
    chunk: slice,
) -> tuple[IntArray, FloatArray]:
    histories = ngrams.get_histories(chunk)
    if lower_indices is not None:
        histories = lower_indices.take(histories)
    indices = table.ngrams.find(histories, ngrams.get_words(chunk))
    suffixes = ngrams.suffixes[chunk]
    return indices, table.get_probabilities(
        histories, indices, lambda absent: lower.take(suffixes.take(absent))
    )


def to_bits(probabilities: FloatArray) -> FloatArray:
    """Return −log₂ p, which is infinite for p = 0."""
    with np.errstate(divide="ignore"):
        logarithms = np.log2(probabilities)
    # Unlike negation, subtraction does not produce -0.0.
    return np.subtract(0, logarithms, out=logarithms)
