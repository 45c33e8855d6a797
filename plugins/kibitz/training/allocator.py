"""This module tunes glibc's allocator to keep freed memory for the next training step."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # glibc's numbers for the settings of `mallopt`


def reuse_freed_memory() -> None:
    """Stop glibc from returning freed memory, unless the user has set `GLIBC_TUNABLES`.

    The system must otherwise zero each large tensor's pages again, which is a fifth of a CPU step.
    """
    if platform.libc_ver()[0] == "glibc" and "GLIBC_TUNABLES" not in os.environ:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, 2**31 - 1)
