"""Settings of the whole process. The command makes them; `import pdseg` leaves them alone."""

import atexit
import gc
import os
from pathlib import Path


def tune() -> None:
    # Going through PyTorch's objects, while it is imported and again at the end, takes a second.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    # Large tensors are mapped anew at each step. On small pages, that can be a third of its time.
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
