"""Settings of the whole process. The command makes them; `import pdseg` leaves them alone."""

import atexit
import ctypes
import gc
import os
import platform
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as numbered in malloc.h


def tune() -> None:
    # Going through PyTorch's objects, while it is imported and again at the end, takes a second.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    spare_page_faults()


def spare_page_faults() -> None:
    # Large tensors are mapped anew at each step. On small pages, that can be a third of its time.
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # For smaller ones, keep the memory that a step frees, since the next will need it again.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 256 << 20)
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 32 << 20)
