"""The options that determine how text becomes tokens and sentences."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

type Tokens = str | Callable[[str], Iterable[str]]

LAYOUTS = ("lines", "prose")


@dataclass(frozen=True)
class TextOptions:
    """How a corpus was read. A model stores these and applies them to the text that it scores.

    Attributes
    ----------
    tokens : str or callable
        ``"whitespace"``, ``"words"``, ``"characters"``, ``"hangul"``, or a function from a
        sentence to its tokens.
    layout : str
        ``"lines"`` for one sentence per line, or ``"prose"``.
    lowercase : bool
        Whether the text is converted to lower case.
    """

    tokens: Tokens = "whitespace"
    layout: str = "lines"
    lowercase: bool = False

    def __str__(self) -> str:
        tokens = getattr(self.tokens, "__name__", None) or repr(self.tokens)
        description = f"tokens={tokens}, layout={self.layout!r}"
        return f"{description}, lowercase=True" if self.lowercase else description
