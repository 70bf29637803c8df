"""Which device there is, and how much memory."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import torch


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fits(size: int, device: torch.device) -> bool:
    """Whether so many bytes take at most half of the room.

    On a CPU that is all its memory, so that a run repeats exactly. A GPU cannot swap, and may be
    shared: there it is what is free, in the driver's hands or in PyTorch's cache.
    """
    room = total_memory(device)
    if device.type == "cuda" and 100 * size > room:  # a small job is spared the question
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        room = torch.cuda.mem_get_info(device)[0] + cached
    return 2 * size <= room


@cache
def total_memory(device: torch.device) -> int:
    """The device's memory in bytes. On a CPU, a container's or a batch job's limit counts."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return min([psutil.virtual_memory().total, *cgroup_limits(Path("/"))])


def cgroup_limits(root: Path) -> list[int]:
    """The memory limits on this process's Linux control groups and their parents, v1 or v2."""
    limits = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers not in ("", "memory"):
                continue
            group = Path(name.lstrip("/"))
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    path = root / "sys/fs/cgroup" / controllers / folder / file
                    limits.append(int(path.read_text()))
    return limits
