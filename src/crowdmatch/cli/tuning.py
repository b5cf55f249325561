"""Tune the command's own process. The library leaves its caller's alone."""

import atexit
import ctypes
import gc
import platform

from crowdmatch import machine

# glibc's names for its limits, with their numbers and our values.
MALLOC_LIMITS = {
    "M_TRIM_THRESHOLD": (-1, 16 << 20),
    "M_MMAP_THRESHOLD": (-3, 4 << 20),
    "M_ARENA_MAX": (-8, machine.cores()),
}


def tune_process() -> None:
    gc.set_threshold(50_000)  # By default it would look for garbage all through the imports.
    atexit.register(gc.freeze)  # And again for a second on the way out.
    if platform.libc_ver()[0] == "glibc":
        # By default it keeps freed arrays of up to 32 MB, which adds a seventh to a night's peak.
        for option, limit in MALLOC_LIMITS.values():
            ctypes.CDLL(None).mallopt(option, limit)
