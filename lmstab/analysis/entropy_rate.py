"""Upper bounds on a text's entropy rate, and Shannon's sequence of conditional entropies."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy import pandas as pd

from lmstab._utils.arrays import FloatArray
from lmstab._utils.validation import check_integer
from lmstab.analysis.spelling import compute_spelling_bits
from lmstab.corpus.corpus import Corpus, Text, to_corpus
from lmstab.corpus.resampling import (
    compute_margin,
    compute_shuffled_sentence_starts,
    compute_standard_error,
    count_document_tokens,
    count_effective_documents,
    regroup_documents,
    sum_by_document,
)
from lmstab.corpus.splitting import TEXT_RUN_COUNT, hold_out
from lmstab.counting.ngram_counts import count_ngrams
from lmstab.models.fitting import fit, to_sorted_orders
from lmstab.models.model import Model
from lmstab.text.vocabulary import UNKNOWN_ID, Vocabulary

MIN_COUNT = 2  # Training singletons become <unk>, which gives the model the rate of unknown words.
LITERAL_UNKNOWN = "<unk> literal"  # No tokenizer yields a token that contains a space.


@dataclass(frozen=True)
class HeldOutText:
    """A split of a text, with the cost of the test tokens that its models score as ``<unk>``."""

    train: Corpus  #: With every training token.
    test: Corpus  #: In the models' vocabulary.
    spelling_bits: FloatArray  #: Per test token. It is 0 for a token in the vocabulary.
    notes: tuple[str, ...]

    @classmethod
    def from_corpus(cls, corpus: Corpus, seed: int, deduplicate: bool) -> Self:
        """Hold out a fifth of the documents, and spell their unknown words."""
        split = hold_out(_rename_literal_unknown(corpus), seed=seed, deduplicate=deduplicate)
        test = split.on(MIN_COUNT).test
        spelling_bits = np.zeros(test.tokens)
        is_unknown = test.ids == UNKNOWN_ID
        if is_unknown.any():
            type_ids, indices = np.unique(split.test.ids[is_unknown], return_inverse=True)
            spelling_bits[is_unknown] = compute_spelling_bits(split.train, type_ids)[indices]
        return cls(split.train, test, spelling_bits, split.notes)

    def compute_bound(self, model: Model) -> tuple[float, float]:
        """Return the cross-entropy with spelling, and the half-width of its 90% interval."""
        bits = model.token_bits(self.test) + self.spelling_bits
        lengths = count_document_tokens(self.test)
        sd = compute_standard_error(sum_by_document(self.test, bits), lengths)
        return float(bits.mean()), compute_margin(sd, count_effective_documents(lengths))


def compute_conditional_entropies(
    text: Text,
    orders: Iterable[int] | int = range(1, 6),
    *,
    max_tokens: int | None = None,
    seed: int = 0,
    deduplicate: bool = True,
) -> pd.DataFrame:
    """Estimate Shannon's Fₙ, the entropy of a token given the n − 1 before it, from both sides.

    Fₙ decreases towards the entropy rate as n grows. A history ends at the start of its sentence.

    Parameters
    ----------
    text : Corpus or list of list of str
        A fifth of its documents is held out.
    orders : int or iterable of int
        The values of n.
    max_tokens : int, optional
        A larger text is first reduced to a random sample of its documents, of this size.
    seed : int
        Selects the sampled and the held-out documents.
    deduplicate : bool
        Whether to drop copies and near copies first.

    Returns
    -------
    pandas.DataFrame
        A row per `order`, in bits per token. `plug_in` is the conditional entropy of the training
        frequencies, whose expectation is at most Fₙ. `bound` is the held-out cross-entropy of
        modified Kneser-Ney with every unknown word spelled, whose expectation is at least Fₙ.
        `bound_low` and `bound_high` are its 90% interval, or NaN with too few documents.

    References
    ----------
    Shannon, C. E. (1951), "Prediction and entropy of printed English", Bell System Technical
    Journal 30. Brown, P. F. et al. (1992), "An estimate of an upper bound for the entropy of
    English", Computational Linguistics 18.
    """
    orders = to_sorted_orders(orders)
    check_integer("seed", seed, 0)
    corpus = to_corpus(text)
    notes: list[str] = []
    if max_tokens is not None:
        check_integer("max_tokens", max_tokens, 1)
        corpus = subsample_corpus(corpus, max_tokens, seed, notes)
    held_out = HeldOutText.from_corpus(corpus, seed, deduplicate)
    counts = count_ngrams(held_out.train, orders[-1])
    vocabulary_counts = counts.with_vocabulary(MIN_COUNT)
    rows = []
    for order in orders:
        plug_in = fit(counts, order, "mle").evaluate(counts).cross_entropy
        model = fit(vocabulary_counts, order, vocabulary=vocabulary_counts.vocabulary)
        bound, margin = held_out.compute_bound(model)
        rows.append((order, plug_in, bound, bound - margin, bound + margin))
    frame = pd.DataFrame(rows, columns=["order", "plug_in", "bound", "bound_low", "bound_high"])
    frame.attrs["notes"] = (*notes, *held_out.notes)
    return frame


def subsample_corpus(corpus: Corpus, token_count: int, seed: int, notes: list[str]) -> Corpus:
    """Return the sentences that start within `token_count` tokens, with documents shuffled."""
    if corpus.tokens <= token_count:
        return corpus
    corpus = regroup_documents("text", corpus, TEXT_RUN_COUNT, notes=[])
    sentence_starts = compute_shuffled_sentence_starts(corpus, seed)
    sample = corpus.select(sentence_starts < token_count)
    notes.append(f"Sampled {sample.tokens:,} of {corpus.tokens:,} tokens.")
    return sample


def _rename_literal_unknown(corpus: Corpus) -> Corpus:
    """Make a text's own ``<unk>`` an ordinary type, so that it is predicted and not spelled."""
    if not corpus.type_counts[UNKNOWN_ID]:
        return corpus
    types, new_ids = corpus.types.merge(Vocabulary.from_tokens([LITERAL_UNKNOWN]))
    ids = np.where(corpus.ids == UNKNOWN_ID, new_ids[-1], corpus.ids)
    return replace(corpus, types=types, ids=ids)
