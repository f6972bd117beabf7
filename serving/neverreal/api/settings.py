"""What the operator chooses about the HTTP layer."""

import re
from dataclasses import dataclass

from neverreal.errors import NeverrealError

_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_SEGMENT = re.compile(r"(?!\.\.?$)[A-Za-z0-9._~@-]+")


@dataclass(frozen=True)
class Settings:
    api_key: str = ""
    access_log: bool = False
    cors_origins: tuple[str, ...] = ()  # each from `parse_origin`
    root_path: str = ""  # from `parse_root_path`


def parse_origin(text: str) -> str:
    """As a browser writes it in `Origin`."""
    found = _ORIGIN.fullmatch(text.strip().lower())
    if not found:
        raise NeverrealError(
            f"{text!r} is not an origin. Give --cors-origin once for each site, as a scheme and "
            "host with no path, such as https://app.example.com or http://localhost:5173."
        )
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{'' if port == _DEFAULT_PORTS.get(scheme) else port}"


def parse_root_path(text: str) -> str:
    """Empty, or with a slash before it and none after."""
    segments = [segment for segment in text.split("/") if segment]
    if not all(map(_SEGMENT.fullmatch, segments)):
        raise NeverrealError(
            f"{text!r} is not a path for --root-path. Give one such as /models/leaves, of letters, "
            "digits and . _ ~ @ -"
        )
    return "".join(f"/{segment}" for segment in segments)
