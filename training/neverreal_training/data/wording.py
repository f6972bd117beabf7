"""Users' names and counts, as they appear in messages."""

import unicodedata
from collections.abc import Iterable


def storable(name: str) -> str:
    """One spelling for macOS and Linux, with nothing that a terminal or JSON would choke on."""
    if name.isascii() and name.isprintable():
        return name
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cs") else character
        for character in unicodedata.normalize("NFC", name)
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


class Naming(str):
    """A warning that names files or folders, with a form that names none."""

    shareable: str


def naming(sentence: str, names: Iterable[str], advice: str = "") -> Naming:
    """`sentence: a, b. advice`"""
    warning = Naming(f"{sentence}: {some(names)}. {advice}".strip())
    warning.shareable = f"{sentence}. {advice}".strip()
    return warning


def shareable(warning: str) -> str:
    """The warning as `results.json` may hold it."""
    return warning.shareable if isinstance(warning, Naming) else warning
