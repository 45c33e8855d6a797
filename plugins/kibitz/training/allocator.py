"""Keeping freed memory for the next step."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # glibc's numbers for the settings of `mallopt`


def reuse_freed_memory() -> None:
    """glibc returns each large tensor to the system, which must then zero its pages anew. On a CPU
    that is a fifth of a step. A user's own `GLIBC_TUNABLES` is left alone."""
    if platform.libc_ver()[0] == "glibc" and "GLIBC_TUNABLES" not in os.environ:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, 2**31 - 1)
