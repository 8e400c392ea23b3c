"""Markdown in which every interpolated value stays text."""

import re
import string
from string.templatelib import Interpolation, Template, convert

_ENTITIES = {ord(character): f"&#{ord(character)};" for character in string.punctuation + "\r\n"}
_IGNORE_MATH = 'class="tex2jax_ignore mathjax_ignore"'
# Numbers and plain words need no HTML wrapper, so they also work inside $…$.
_NUMBER_PATTERN = re.compile(r"[-+−]?\d[\d,]*(\.\d+)?(e[-+]?\d+)?%?")
_WORDS_PATTERN = re.compile(r"[^\W_]+((-|,? )[^\W_]+)*|")
_PLACEHOLDER = "\0"


class _EscapedText(str):
    """The result of `literal`, which a t-string must not escape again."""


def literal(text: object) -> str:
    """Escape a token or a file name, so that it is never parsed as Markdown, HTML or TeX.

    `say` does this for the values of a t-string. Call it for a value in an f-string.

    Parameters
    ----------
    text : object
        The value, which is converted with `str`.

    Returns
    -------
    str
        An HTML element that displays `text`.
    """
    return _EscapedText(f"<span {_IGNORE_MATH}>{str(text).translate(_ENTITIES)}</span>")


def escape_markdown(text: str) -> str:
    """Escape one line of text with backslashes, for a Markdown file."""
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", re.sub(r"[\r\n]", " ", text))


def render_markdown(template: str | Template) -> str:
    """Return Markdown with the values of a t-string escaped. A string is returned unchanged."""
    if isinstance(template, str):
        return template
    parts = _format_parts(template)
    values = iter([text for text, is_value in parts if is_value])
    source = "".join(_PLACEHOLDER if is_value else text for text, is_value in parts)

    def substitute(match: re.Match[str]) -> str:
        if match[0] == _PLACEHOLDER:
            return _escape_value(next(values))
        if _PLACEHOLDER not in match[0]:
            return match[0]
        # A Markdown code span has no escape syntax, so it becomes an HTML element.
        code = re.sub(_PLACEHOLDER, lambda _: next(values), match[1])
        return f"<code {_IGNORE_MATH}>{code.translate(_ENTITIES)}</code>"

    return re.sub(f"`([^`\n]+)`|{_PLACEHOLDER}", substitute, source)


def render_text(template: str | Template) -> str:
    """Format a t-string as an f-string would be. A string is returned unchanged."""
    if isinstance(template, str):
        return template
    return "".join(text for text, _ in _format_parts(template))


def _format_parts(template: Template) -> list[tuple[str, bool]]:
    """Flatten nested t-strings into (text, is_value) pairs."""
    parts = []
    for part in template:
        if not isinstance(part, Interpolation):
            parts.append((part, False))
        elif isinstance(part.value, Template):
            parts += _format_parts(part.value)
        elif isinstance(part.value, _EscapedText):
            parts.append((part.value, False))
        else:
            parts.append((format(convert(part.value, part.conversion), part.format_spec), True))
    return parts


def _escape_value(text: str) -> str:
    is_inert = _NUMBER_PATTERN.fullmatch(text) or _WORDS_PATTERN.fullmatch(text)
    return text if is_inert else literal(text)
