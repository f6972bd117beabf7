"""What one request may ask for, and how much work the service holds before it refuses more."""

import asyncio
from types import TracebackType

from neverreal.api.tally import Tally
from neverreal.errors import Unavailable

MAX_UPLOAD_BYTES = 64 * 2**20
MAX_JSON_BYTES = 64 * 2**10
STALL_SECONDS = 30  # a caller that sends or reads nothing for this long is dropped

REQUESTS_IN_HAND = 512
BYTES_IN_HAND = 256 * 2**20  # uploads received, and images being generated or sent
PIXELS_IN_HAND = 400_000_000  # large pictures waiting to be decoded


class Budget:
    """A quantity that the requests of all processes share. Used from the event loop only."""

    def __init__(self, total: int, processes: int) -> None:
        self.total = total
        self.taken = Tally(1, processes)

    def has(self, amount: int) -> bool:
        return self.taken.total(0) + amount <= self.total


class Claim:
    """One request's part of a budget, given back when the `with` block ends."""

    def __init__(self, budget: Budget, amount: int = 0) -> None:
        self._budget = budget
        self._held = 0
        if amount:
            self.add(amount)

    async def wait_for(self, amount: int) -> None:
        while not self._budget.has(amount):
            await asyncio.sleep(0.01)  # another process may hold it, and cannot wake this one
        self.add(amount)

    def add(self, amount: int) -> None:
        if not self._budget.has(amount):
            raise Unavailable("The service is overloaded; try again in a second.")
        self._budget.taken.add(0, amount)
        self._held += amount

    def __enter__(self) -> "Claim":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._budget.taken.add(0, -self._held)
