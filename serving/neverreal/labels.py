"""When two spellings name the same class."""

import unicodedata
from collections.abc import Sequence


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, accent encoding or outer spaces."""
    return _composed(name).casefold()


def find_label(label: str, classes: Sequence[str]) -> int | None:
    """The class spelled exactly so, or else the only one that differs by letter case."""
    for spelling in (str, _composed, folded):
        wanted = spelling(label)
        matches = [index for index, name in enumerate(classes) if spelling(name) == wanted]
        if matches:
            return matches[0] if len(matches) == 1 else None
    return None


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()
