"""Bytes whose encoding is not stated, as text."""

import re

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Windows has one code page for a file's text, and another for the names in a zip. Only the
# Western ones are offered: among more, a few accents between file names are misjudged.
EXCEL = (*_UNICODE, "cp1252")
ZIP = ("utf-8", "cp850")
# Another code page read as Western: accents with no plain letter between, or a sign in a word.
_GARBLED = re.compile(r"[^\0-\x7f]{3}|(?<![A-Za-z])[^\0-\x7f]{2}(?![A-Za-z])|[a-z][¹³¿][a-z]")


def decoded(data: bytes, encodings: tuple[str, ...] = EXCEL) -> str:
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=encodings, no_match_encoding="utf-8"
    )
    return data.decode(found["encoding"] or "utf-8")


def table_text(data: bytes) -> str:
    """Labels become class names, so an ambiguous code page is refused and not guessed."""
    text = decoded(data)
    if len(text) == len(data) and not data.isascii() and _GARBLED.search(text):  # a byte a letter
        raise UnicodeError
    return text
