"""What a request to classify holds, and its reply, for our service and the TorchServe handler."""

import base64
import binascii
import heapq
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, field_validator

from neverreal.api.limits import MAX_IMAGES
from neverreal.api.statuses import HttpError, status_of
from neverreal.errors import InvalidRequest, NeverrealError
from neverreal.formats import parse_fields, whole_number
from neverreal.model import Prediction

OPTIONS = ("classifier", "top_k")
Options = Iterable[tuple[str, str]]  # from wherever the request gives them, repeats included

_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s{0,99}\{\s{0,99}["}]')
_DATA_URL = re.compile(r"data:[^,]{0,200},")
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")
_EXAMPLE = '{"image": "BASE64"}'


class Upload(NamedTuple):
    data: bytes
    filename: str | None = None


class ClassifyRequest(NamedTuple):
    uploads: Sequence[Upload]
    several: bool = False  # whether the reply is a list
    classifier: str | None = None
    top_k: int | None = None

    def reply(self, outcomes: Sequence[Prediction | NeverrealError]) -> Any:
        """From an outcome for each upload. In a list, a bad image fails only its own entry."""
        if not self.several:
            return self._entry(outcomes[0])
        return [
            {"filename": upload.filename, **self._entry(outcome)}
            for upload, outcome in zip(self.uploads, outcomes, strict=True)
        ]

    def _entry(self, outcome: Prediction | NeverrealError) -> dict[str, Any]:
        if isinstance(outcome, NeverrealError):
            return {"status": status_of(outcome), "detail": str(outcome)}
        if self.top_k is None:
            return vars(outcome)
        likeliest = heapq.nlargest(self.top_k, outcome.probabilities.items(), lambda pair: pair[1])
        return {**vars(outcome), "probabilities": dict(likeliest)}


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    classifier: str | None = None
    top_k: int | None = None

    _whole = field_validator("top_k", mode="before")(whole_number)


class ClassifyJson(Parameters):
    """`inputs` and `parameters` are as Hugging Face's clients send them."""

    image: str | list[str] | None = None
    images: list[str] | None = None
    inputs: str | list[str] | None = None
    parameters: Parameters | None = None


def from_body(body: bytes, options: Options) -> ClassifyRequest:
    """JSON or an image, told apart by content, since clients state any type for either."""
    if not _JSON_START.match(body):
        return assemble([Upload(body)], False, options)
    if body.count(b",") > 4 * MAX_IMAGES:  # parsed, millions of tiny values would take gigabytes
        raise InvalidRequest(
            f"The JSON has too many values; send up to {MAX_IMAGES} base64 images."
        )
    asked = parse_fields(ClassifyJson, body, _EXAMPLE)
    given = [each for each in (asked.image, asked.images, asked.inputs) if each is not None]
    if len(given) != 1:
        raise InvalidRequest(f"Give one of `image`, `images` and `inputs`, as in {_EXAMPLE}.")
    named = [
        (name, str(value))
        for fields in (asked, asked.parameters or Parameters())
        for name in OPTIONS
        if (value := getattr(fields, name)) is not None
    ]
    texts = given[0] if isinstance(given[0], list) else given
    uploads = [Upload(_from_base64(str(text), number)) for number, text in enumerate(texts, 1)]
    return assemble(uploads, isinstance(given[0], list), [*options, *named])


def assemble(uploads: Sequence[Upload], several: bool, options: Options) -> ClassifyRequest:
    if not 0 < len(uploads) <= MAX_IMAGES:
        raise InvalidRequest(f"The request has {len(uploads)} images; send 1 to {MAX_IMAGES}.")
    chosen: dict[str, str] = {}
    for name, value in options:
        if chosen.setdefault(name, value) != value:
            both = "two classifiers" if name == "classifier" else f"two values of {name}"
            raise InvalidRequest(f"The request names {both}; give `{name}` once.")
    top_k = chosen.get("top_k")
    if top_k is not None and not re.fullmatch(r"0*[1-9][0-9]{0,999}", top_k):
        raise InvalidRequest(f"top_k is {top_k[:80]!r}; give a whole number, 1 or more.")
    count = int(top_k.lstrip("0")) if top_k else None
    return ClassifyRequest(uploads, several, chosen.get("classifier"), count)


def _from_base64(text: str, number: int) -> bytes:
    """Takes a data URL, either alphabet, line breaks and missing padding, as encoders vary."""
    start = found.end() if (found := _DATA_URL.match(text)) else 0
    letters = text[start:].encode().translate(_STANDARD_ALPHABET, b"\r\n\t =")
    try:
        return base64.b64decode(letters + b"=" * (-len(letters) % 4), validate=True)
    except binascii.Error:
        raise HttpError(
            400, f"Image {number} is not base64. Send the file's bytes, not its address or path."
        ) from None
