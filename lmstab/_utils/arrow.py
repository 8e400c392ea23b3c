"""Zero-copy conversions between NumPy and pyarrow.

`pyarrow.array` and `Array.to_numpy` import pandas, which takes longer than fitting a model to a
million words.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lmstab._utils.arrays import IntArray, compute_offsets


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Wrap a numeric array."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_numpy(values: pa.Array) -> NDArray[Any]:
    """Return a read-only view of a numeric array without nulls."""
    return np.from_dlpack(values)


def wrap_strings(data: NDArray[np.uint8], offsets: IntArray) -> pa.Array:
    """Wrap the strings between consecutive `offsets` of UTF-8 `data`."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def wrap_bytes(data: bytes) -> pa.Array:
    """Wrap UTF-8 `data` as an array of one string."""
    return wrap_strings(np.frombuffer(data, np.uint8), np.array([0, len(data)]))


def from_strings(texts: Sequence[str]) -> pa.Array:
    """Convert Python strings to an array."""
    data = np.frombuffer("".join(texts).encode() + b" ", np.uint8)
    character_offsets = np.flatnonzero(data & 0xC0 != 0x80)  # Skips UTF-8 continuation bytes.
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return wrap_strings(data, character_offsets.take(compute_offsets(lengths)))


def check_utf8(data: bytes) -> None:
    """Raise what ``data.decode()`` would, without allocating a string."""
    try:
        wrap_bytes(data).validate(full=True)
    except pa.ArrowInvalid:
        data.decode()  # Unlike pyarrow, this reports the offset of the invalid byte.


def get_string_offsets(texts: pa.Array) -> IntArray:
    """Return the start of each string of an unsliced array of large strings, then the last end."""
    return np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1)


def get_string_data(texts: pa.Array) -> pa.Buffer:
    """Return the concatenated bytes of an unsliced array of large strings."""
    return texts.buffers()[2][: get_string_offsets(texts)[-1]]
