"""Tokenizers, none of which iterates over a text's tokens in Python.

A tokenizer first splits a block of lines into *pieces* with array operations, and
dictionary-encodes them. Only the distinct pieces, a few per cent of all, are then normalized and
split into tokens.
"""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import regex

from lmstab._utils import arrow
from lmstab._utils.arrays import IntArray
from lmstab._utils.dictionaries import encode_dictionary
from lmstab._utils.errors import InputError
from lmstab._utils.validation import check_choice
from lmstab.text.markers import END, START, UNKNOWN
from lmstab.text.options import Tokens
from lmstab.text.vocabulary import (
    Vocabulary,
    normalize_apostrophes,
    normalize_text,
    normalize_token,
    normalize_words,
    to_token_list,
)

TOKENIZER_NAMES = ("whitespace", "words", "characters", "hangul")

LINE_END = "\n"  # The piece that ends a line.
# Unicode reserves these noncharacters for a program's internal use.
PIECE_END = "\ufdd0"
NO_TOKEN = "\ufdd1"  # Replaces text that yields no token, so that its line is not blank.
MARKERS_BY_CHARACTER = frozendict({"\ufdd2": START, "\ufdd3": END, "\ufdd4": UNKNOWN})

IDEOGRAPH = r"[\p{Han}\p{Hiragana}]"  # One token each, as in Unicode's word rules (UAX 29).
LETTER = rf"[\w--{IDEOGRAPH}]"  # Includes digits, combining marks and joiners.
WORD = rf"{LETTER}+(?:'{LETTER}+)*|</?s>|<unk>|(?![\s\p{{Cf}}])\X"

MIN_CAST_BYTES = 10_000  # Hashing is faster with 32-bit offsets, but the cast has a fixed cost.
_PIECE_SUFFIX, _EMPTY_STRING = arrow.from_strings([f" {PIECE_END} ", ""])


class Pieces(NamedTuple):
    """A block of lines: its distinct pieces and, in text order, each piece's index among them."""

    distinct: pa.Array
    indices: IntArray


class Tokenizer(NamedTuple):
    """The functions that split a block into pieces, and the distinct pieces into tokens.

    `split_pieces` returns one array, in which `PIECE_END` follows the tokens of each piece.
    """

    split_block: Callable[[Any], Pieces]
    split_pieces: Callable[[pa.Array], pa.Array]
    lowercase: bool
    keeps_spaces: bool = False
    is_thread_safe: bool = True
    normalizes_words: bool = False  #: Whether it applies `normalize_words`.


def create_tokenizer(
    tokens: Tokens, lowercase: bool, vocabulary: Vocabulary | None = None
) -> Tokenizer:
    """Create the tokenizer with this name, or one that calls a user's function on each line.

    With a `vocabulary`, ``"whitespace"`` splits the outer punctuation off unknown pieces.
    """
    if callable(tokens):
        split_block = partial(_split_block_by_function, tokens, lowercase)
        tokenizer = create_list_tokenizer(lowercase)
        return tokenizer._replace(split_block=split_block, is_thread_safe=False)
    check_choice("tokens", tokens, TOKENIZER_NAMES)
    if tokens in ("characters", "hangul"):
        split_piece = _convert_character if tokens == "characters" else _convert_syllable
        return Tokenizer(
            partial(_split_block_into_characters, lowercase),
            partial(_split_pieces_separately, split_piece),
            lowercase,
            keeps_spaces=tokens == "characters",
        )
    split_text: Callable[[str], pa.Array]
    if tokens == "words":
        split_text = _split_words
    elif vocabulary is None:
        split_text = _split_at_whitespace
    else:
        split_text = partial(_split_for_vocabulary, vocabulary)
    split_pieces = partial(_split_pieces_jointly, split_text, lowercase)
    return Tokenizer(
        _split_block_at_spaces, split_pieces, lowercase, normalizes_words=tokens == "words"
    )


def create_list_tokenizer(lowercase: bool = False) -> Tokenizer:
    """Create the tokenizer for sentences that are lists of tokens already."""

    def normalize_piece(piece: str) -> list[str]:
        return [normalize_token(piece[1:], lowercase)]

    split_pieces = partial(_split_pieces_separately, normalize_piece)
    return Tokenizer(_split_token_lists, split_pieces, lowercase)


def _split_pieces_separately(split_piece: Callable[[str], list[str]], pieces: pa.Array) -> pa.Array:
    tokens = []
    for piece in pieces.to_pylist():
        if piece != LINE_END:
            tokens += split_piece(piece)
        tokens.append(PIECE_END)
    return arrow.from_strings(tokens)


def _split_pieces_jointly(
    split_text: Callable[[str], pa.Array], lowercase: bool, pieces: pa.Array
) -> pa.Array:
    data = arrow.get_string_data(pc.binary_join_element_wise(pieces, _PIECE_SUFFIX, _EMPTY_STRING))
    return split_text(normalize_text(str(data, "utf-8"), lowercase))


def _split_block_at_spaces(block: bytes) -> Pieces:
    """Slice the block without copying: a piece is a word with its leading space, or a line end."""
    data = np.frombuffer(block, np.uint8)
    is_start = np.ones(len(data) + 1, bool)
    np.equal(data[:-1], ord(LINE_END), out=is_start[1:-1])
    is_start[:-1] |= (data == ord(" ")) | (data == ord("\t")) | (data == ord(LINE_END))
    pieces = arrow.wrap_strings(data, np.flatnonzero(is_start))
    if not MIN_CAST_BYTES < len(block) < 2**31:
        return Pieces(*encode_dictionary(pieces))
    distinct, indices = encode_dictionary(pieces.cast(pa.string()))
    return Pieces(distinct.cast(pa.large_string()), indices)


@cache
def _compile_word_pattern() -> Any:
    # A run of words without punctuation is one match, and a-z skips most Unicode lookups.
    return regex.compile(rf"(?V1)[ a-z{PIECE_END}{LETTER}]+(?![\w'])|{WORD}")


def _split_words(text: str) -> pa.Array:
    # By default, `regex` releases the GIL for each match, and then waits to acquire it again.
    spaced = " ".join(_compile_word_pattern().findall(normalize_words(text), concurrent=False))
    return pc.ascii_split_whitespace(arrow.wrap_bytes(spaced.strip(" ").encode())).values


def _split_at_whitespace(text: str) -> pa.Array:
    return pc.utf8_split_whitespace(arrow.wrap_bytes(text.strip().encode())).values


def _split_for_vocabulary(vocabulary: Vocabulary, text: str) -> pa.Array:
    pieces = text.split()
    unknown_pieces = vocabulary.find_missing(pieces) - {PIECE_END}
    punctuation = "".join(filter(_is_punctuation, set("".join(unknown_pieces))))
    replacements = {
        piece: " ".join(_split_outer_punctuation(vocabulary, piece, punctuation))
        for piece in unknown_pieces
    }
    return _split_at_whitespace(" ".join(map(replacements.get, pieces, pieces, strict=True)))


def _split_outer_punctuation(vocabulary: Vocabulary, piece: str, punctuation: str) -> list[str]:
    word = piece.strip(punctuation)
    start = len(piece) - len(piece.lstrip(punctuation))
    end = start + len(word)
    if word not in vocabulary:
        word = normalize_apostrophes(word)
    # An abbreviation keeps its period before other punctuation, as in "U.S.,".
    is_abbreviation = piece[end : end + 1] == "." and f"{word}." in vocabulary
    if is_abbreviation and (word not in vocabulary or word.istitle() or "." in word):
        word, end = f"{word}.", end + 1
    return [*piece[:start], word, *piece[end:]]


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")


def _split_block_into_characters(lowercase: bool, block: bytes) -> Pieces:
    text = normalize_text(block.decode(), lowercase)
    for character, marker in MARKERS_BY_CHARACTER.items():
        text = text.replace(marker, character)
    code_points, indices = encode_dictionary(
        arrow.from_numpy(np.frombuffer(text.encode("utf-32-le"), "<i4"))
    )
    return Pieces(arrow.from_strings(list(map(chr, code_points.to_pylist()))), indices)


def _convert_character(character: str) -> list[str]:
    return [] if character.isspace() else [MARKERS_BY_CHARACTER.get(character, character)]


def _convert_syllable(character: str) -> list[str]:
    if "가" <= character <= "힣" or character in MARKERS_BY_CHARACTER or character.isspace():
        return _convert_character(character)
    return [NO_TOKEN]


def _split_token_lists(sentences: list[Any]) -> Pieces:
    sentences = [
        sentence if type(sentence) is list else to_token_list("A sentence", sentence)
        for sentence in sentences
    ]
    try:
        lists = pa.array(sentences, pa.large_list(pa.large_string()))
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(f"Every token must be a string: {error}.") from None
    if lists.values.null_count:
        raise InputError("Every token must be a string, but one is None.")
    distinct, indices = encode_dictionary(lists.values)
    # The leading space distinguishes a token "\n" from LINE_END.
    pieces = [" " + token for token in distinct.to_pylist()] + [LINE_END]
    ends = arrow.to_numpy(lists.offsets)[1:]
    return Pieces(arrow.from_strings(pieces), np.insert(indices, ends, len(distinct)))


def _split_block_by_function(
    split_line: Callable[[str], Iterable[str]], lowercase: bool, block: bytes
) -> Pieces:
    sentences: list[list[str]] = []
    for line in normalize_text(block.decode(), lowercase).split("\n")[:-1]:
        text = " ".join(line.split()).removeprefix(START).removesuffix(END).strip()
        if text:
            tokens = to_token_list("The result of the tokens function", split_line(text))
            sentences.append(tokens or [NO_TOKEN])
        else:
            sentences.append([])
    return _split_token_lists(sentences)
