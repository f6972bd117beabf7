"""Bytes whose encoding is not stated, as text."""

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Windows has one code page for a file's text, and another for the names in a zip. Only the
# Western ones are offered: among more, a few accents between file names are misjudged.
EXCEL = (*_UNICODE, "cp1252")
ZIP = ("utf-8", "cp850")


def decoded(data: bytes, encodings: tuple[str, ...] = EXCEL) -> str:
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=encodings, no_match_encoding="utf-8"
    )
    return data.decode(found["encoding"] or "utf-8")
