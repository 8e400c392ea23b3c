"""Relative-entropy pruning (Stolcke 1998, "Entropy-based pruning of backoff language models")."""

import math

import numpy as np

from lmstab._utils.arrays import BoolArray, FloatArray, find_run_offsets
from lmstab._utils.errors import InputError
from lmstab._utils.threads import run_threaded
from lmstab._utils.validation import check_integer, check_non_negative
from lmstab.backoff.history_weights import compute_history_probabilities
from lmstab.backoff.listing import count_listed_unigrams
from lmstab.backoff.model_data import ModelData
from lmstab.backoff.normalization import build_normalized_tables
from lmstab.backoff.table import BackoffTable
from lmstab.counting.trie import filter_trie

_LOG_OFFSET = 1e-300  # Added before a logarithm, so that 0·log 0 is 0.
_NOT_STORED = -1.0  # The priority of an n-gram that only a longer one can keep.


def check_pruning_target(max_ngrams: int | None, threshold: float | None) -> None:
    """Validate the arguments of `Model.prune` that do not depend on the model."""
    if (max_ngrams is None) == (threshold is None):
        raise InputError("Pass either max_ngrams or threshold, such as max_ngrams=200_000.")
    if threshold is None:
        check_integer("max_ngrams", max_ngrams, 1)
    else:
        check_non_negative("threshold", threshold)


def prune_tables(
    model: ModelData, max_ngrams: int | None, threshold: float | None
) -> tuple[BackoffTable, ...]:
    """Return the tables without the n-grams whose removal changes the model least."""
    check_pruning_target(max_ngrams, threshold)
    unigram_count = count_listed_unigrams(model)
    if max_ngrams is not None and max_ngrams < unigram_count:
        raise InputError(
            f"max_ngrams={max_ngrams:,} is less than the model's {unigram_count:,} unigrams, "
            f"which pruning keeps. Pass at least {unigram_count}, or fit a smaller vocabulary."
        )
    if model.order == 1:
        return model.tables
    priorities = _compute_priorities(model)
    if max_ngrams is None:
        masks = [values >= math.log1p(threshold or 0) for values in priorities]
    else:
        masks = _select_highest_priorities(priorities, max_ngrams - unigram_count)
    return _filter_tables(model, masks)


def _compute_priorities(model: ModelData) -> list[FloatArray]:
    """Return, from order 2, the largest loss of each n-gram and of those that contain it."""
    history_probabilities = compute_history_probabilities(model)
    levels = zip(model.tables[1:], model.tables, history_probabilities[1:], strict=False)
    priorities = [_compute_losses(*level) for level in levels]
    for index in reversed(range(1, len(priorities))):
        ngrams = model.trie[index + 1]
        np.maximum.at(priorities[index - 1], ngrams.get_histories(), priorities[index])
        np.maximum.at(priorities[index - 1], ngrams.suffixes, priorities[index])
    return priorities


def _compute_losses(
    table: BackoffTable, below: BackoffTable, history_probabilities: FloatArray
) -> FloatArray:
    """Return the relative entropy, in nats, between the model with and without each n-gram.

    With the backoff weight α′ after the removal, and the mass m that backs off before it:
    D = P(h)·[p(w|h)·log(p(w|h) / (α′·p(w|h′))) + m·log(α / α′)].
    """
    losses = np.empty(len(table.ngrams))

    def fill_chunk(chunk: slice) -> None:
        histories = table.ngrams.get_histories(chunk)
        offsets = find_run_offsets(histories)
        stored = table.stored[chunk]
        probabilities = table.probabilities[chunk]
        lower = below.probabilities.take(table.ngrams.suffixes[chunk])

        def compute_remainders(values: FloatArray) -> FloatArray:
            sums = np.add.reduceat(values * stored, offsets[:-1])
            return np.repeat(np.maximum(1 - sums, 0), np.diff(offsets))

        mass, lower_mass = compute_remainders(probabilities), compute_remainders(lower)
        log_weights = _compute_log(mass + probabilities) - _compute_log(lower_mass + lower)
        log_ratios = _compute_log(probabilities) - _compute_log(lower)
        divergences = probabilities * (log_ratios - log_weights)
        divergences += mass * (_compute_log(table.backoff_weights.take(histories)) - log_weights)
        weighted = history_probabilities.take(histories) * np.maximum(divergences, 0)
        losses[chunk] = np.where(stored, weighted, _NOT_STORED)

    run_threaded(fill_chunk, table.ngrams.split_by_history())
    return losses


def _compute_log(values: FloatArray) -> FloatArray:
    return np.log(values + _LOG_OFFSET)


def _select_highest_priorities(priorities: list[FloatArray], count: int) -> list[BoolArray]:
    """Select at most `count` n-grams. Ties favour the lower order: prefixes and suffixes."""
    values = np.concatenate(priorities)
    is_selected = values > _NOT_STORED
    if count < is_selected.sum():
        rank = len(values) - count - 1
        limit = np.partition(values, rank)[rank]
        is_selected = values > limit
        ties = np.flatnonzero(values == limit)
        is_selected[ties[: count - is_selected.sum()]] = True
    return np.split(is_selected, np.cumsum([len(level) for level in priorities[:-1]], dtype=int))


def _filter_tables(model: ModelData, masks: list[BoolArray]) -> tuple[BackoffTable, ...]:
    """Keep all unigrams and the longer n-grams that `masks` select, and renormalise."""
    unigrams, *tables = model.tables
    masks = [np.ones(len(unigrams.ngrams), bool), *masks]
    return build_normalized_tables(
        unigrams,
        len(model.vocabulary),
        filter_trie(model.trie, masks)[1:],
        [table.probabilities[mask] for table, mask in zip(tables, masks[1:], strict=True)],
        [table.backoff_weights[:-1][mask] for table, mask in zip(tables, masks, strict=False)],
    )
