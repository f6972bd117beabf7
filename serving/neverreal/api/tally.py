"""Numbers that every process of the service adds to, in memory that survives a fork."""

import mmap


class Tally:
    """Each process writes a row of its own, so there is no lock for a dying one to keep."""

    row = 0  # this process's; a forked worker sets it before it serves

    def __init__(self, width: int, processes: int) -> None:
        self._width = width
        self._cells = memoryview(mmap.mmap(-1, 8 * width * processes)).cast("q")

    def add(self, column: int, amount: int) -> None:
        self._cells[Tally.row * self._width + column] += amount

    def total(self, column: int) -> int:
        return sum(self._cells[column :: self._width])

    def clear(self, row: int) -> None:
        for cell in range(row * self._width, (row + 1) * self._width):
            self._cells[cell] = 0
