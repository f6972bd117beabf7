"""Telling glibc when to hand freed memory back. Other C libraries are left as they are."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4


def give_large_blocks_back() -> None:
    """For serving: glibc would keep hundreds of megabytes after a few large pictures."""
    _set({_M_MMAP_THRESHOLD: 2**20, _M_TRIM_THRESHOLD: 8 * 2**20})


def keep_freed_memory() -> None:
    """For training: faulting each step's tensors in again can be a quarter of the step's time."""
    _set({_M_TRIM_THRESHOLD: 2**30, _M_MMAP_MAX: 0})


def give_freed_memory_back() -> None:
    """Between jobs: or every worker would hold the peak of its largest."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _set(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)
