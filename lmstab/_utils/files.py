"""Paths, compressed streams and atomic writes."""

import errno
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
lazy import bz2
lazy import gzip
lazy import lzma
lazy import shutil
lazy from compression import zstd

from lmstab._utils.errors import InputError, OutputError

type PathLike = str | os.PathLike[str]

STANDARD_INPUT = Path("-")
BLOCK_BYTES = 1 << 20
OPENERS = frozendict[str, Callable[[Path, Any], Any]](
    {
        # Without a timestamp, equal content gives equal bytes.
        ".gz": lambda path, mode: gzip.GzipFile(path, mode, compresslevel=3, mtime=0),
        ".bz2": lambda path, mode: bz2.open(path, mode),  # noqa: SIM115
        ".xz": lambda path, mode: lzma.open(path, mode),  # noqa: SIM115
        ".zst": lambda path, mode: zstd.open(path, mode),
    }
)


def get_resource_directory(name: str) -> Path:
    """Return the `data` or `notebooks` directory: inside a wheel, or beside the package."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def to_path(path: PathLike) -> Path:
    """Convert a caller's path, expanding ``~``."""
    if not isinstance(path, str | os.PathLike) or not str(path):
        raise InputError(f"Expected the path of one file or directory, not {path!r:.60}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on "~$draft.txt")


def make_absolute(path: Path) -> Path:
    """Make a path independent of the working directory. Standard input is unchanged."""
    return path if path == STANDARD_INPUT else path.absolute()


def decode_filename(name: str) -> str:
    """Decode a file name as UTF-8. An ASCII locale delivers other scripts as surrogates."""
    return os.fsencode(name).decode("utf-8", "replace")


def describe_path(path: Path) -> str:
    """Return the name of a path for use in a message."""
    return "standard input" if path == STANDARD_INPUT else str(path)


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix that precedes any compression suffix."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def open_binary(path: Path, mode: str = "rb") -> BinaryIO:
    """Open a file through the compression that its suffix names."""
    opener: Callable[..., Any] = OPENERS.get(path.suffix.lower(), open)
    stream: BinaryIO = opener(path, mode)
    return stream


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """Open a file or standard input, converting I/O and decompression errors to `InputError`."""
    name = describe_path(path)
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open_binary(path) as file:
            yield file
    except (EOFError, OSError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
        raise InputError(
            f"{name} is a truncated or damaged archive ({error}). Copy or compress it again."
        ) from None


def read_blocks(path: Path) -> Iterator[bytes]:
    """Yield the decompressed contents of a file or of standard input, block by block."""
    with open_input(path) as file:
        yield from iter(partial(file.read, BLOCK_BYTES), b"")


def check_output_path(path: PathLike, inputs: Iterable[Path] = ()) -> None:
    """Raise `InputError` if `path` is an input, a directory, a device or a read-only file."""
    path = to_path(path)
    if path == STANDARD_INPUT:
        raise InputError("Cannot write to standard output. Name a file.")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Name a file to write.")
    for source in inputs:
        with suppress(OSError):  # A deleted input cannot be overwritten.
            source_status = os.fstat(0) if source == STANDARD_INPUT else source.stat()
            if os.path.samestat(path.stat(), source_status):
                raise InputError(f"{path} is also an input, and would be lost. Name another file.")
    # An atomic rename ignores the permissions of the file that it replaces.
    if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is read-only. Make it writable, or rename it.")


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same name, which replaces `path` on success."""
    check_output_path(path)
    target = to_path(path).resolve()
    # A separate directory preserves the file name, which gzip stores and which selects the format.
    temporary_path = target.parent / f".lmstab-{os.urandom(6).hex()}" / Path(path).name
    try:
        temporary_path.parent.mkdir(parents=True)
        yield temporary_path
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space" if is_full else "Check the directory and its permissions"
        raise OutputError(
            f"Cannot write {path}: {cause}. {remedy}, or name another path."
        ) from None
    finally:
        shutil.rmtree(temporary_path.parent, ignore_errors=True)
