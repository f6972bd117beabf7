"""Reading request bodies: within limits, and in memory only."""

import asyncio
import contextlib

from starlette.requests import ClientDisconnect, Request

from neverreal.api.limits import STALL_SECONDS, Claim
from neverreal.api.statuses import HttpError

_ARRIVED = "neverreal.body_arrived"
_LINGER_SECONDS = 5


async def read_body(request: Request, limit: int, memory: Claim) -> bytes:
    if int(request.headers.get("content-length") or 0) > limit:
        raise _too_large(limit)
    chunks, length = [], 0
    while True:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                message = await request.receive()
        except TimeoutError:
            request.scope[_ARRIVED] = True  # as far as it ever will
            detail = f"The body stopped arriving for {STALL_SECONDS} s; send it again."
            raise HttpError(408, detail, {"connection": "close"}) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        request.scope[_ARRIVED] = not message["more_body"]
        chunks.append(message["body"])
        length += len(message["body"])
        if length > limit:
            raise _too_large(limit)
        memory.add(len(message["body"]))
        if not message["more_body"]:
            return b"".join(chunks)


def is_still_sending(request: Request) -> bool:
    return request.method == "POST" and not request.scope.get(_ARRIVED)


async def discard_body(request: Request) -> None:
    """Closing on a caller in mid-upload would show it a broken pipe instead of our refusal."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while (await request.receive()).get("more_body"):
                pass


def _too_large(limit: int) -> HttpError:
    stated = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
    return HttpError(413, f"The body is too large: the limit is {stated}. Send a smaller one.")
