"""What one request may ask for, and how much work the service holds before it refuses more."""

import asyncio

from neverreal.api.tally import Tally
from neverreal.errors import Unavailable

MAX_UPLOAD_BYTES = 64 * 2**20
MAX_JSON_BYTES = 64 * 2**10
MAX_IMAGES = 256  # in one request to /classify
STALL_SECONDS = 30  # a caller that sends or reads nothing for this long is dropped

REQUESTS_IN_HAND = 512
SLOW_REQUESTS_IN_HAND = 256  # of those, for slow networks, which must leave room for the others
BYTES_IN_HAND = 256 * 2**20  # uploads received, and images being generated or sent
PIXELS_IN_HAND = 400_000_000  # large pictures waiting to be decoded


class Budget:
    """A quantity that the requests of all processes share. Used from the event loop only."""

    def __init__(self, total: int, processes: int) -> None:
        self.total = total
        self.taken = Tally(1, processes)

    def has(self, amount: int) -> bool:
        return self.taken.total(0) + amount <= self.total


class Budgets:
    def __init__(self, processes: int) -> None:
        self.requests = Budget(REQUESTS_IN_HAND, processes)
        self.slow_requests = Budget(SLOW_REQUESTS_IN_HAND, processes)
        self.memory = Budget(BYTES_IN_HAND, processes)
        self.pixels = Budget(PIXELS_IN_HAND, processes)
        self.giants = Budget(1, processes)

    def forget(self, process: int) -> None:
        """Frees what a process held when it died."""
        for budget in vars(self).values():
            budget.taken.clear(process)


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
        self._budget.taken.add(0, amount)
        self._held += amount

    def add(self, amount: int) -> None:
        if not self._budget.has(amount):
            raise Unavailable("The service is overloaded; try again in a second.")
        self._budget.taken.add(0, amount)
        self._held += amount

    def __enter__(self) -> "Claim":
        return self

    def __exit__(self, *_: object) -> None:
        if self._held:
            self._budget.taken.add(0, -self._held)
