"""Tiles side by side: PyTorch's own threads gain little on the many small operations of one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")


def results(tasks: Iterable[Callable[[], T]], most: int) -> Iterator[T]:
    """In order. Up to `most` tasks share PyTorch's threads, while this one draws the next."""
    threads = torch.get_num_threads()
    if (workers := min(most, threads)) < 2:
        yield from (task() for task in tasks)
        return
    pool = ThreadPoolExecutor(workers, "tiles", torch.set_num_threads, (threads // workers,))
    started: deque[Future[T]] = deque()
    try:
        for task in tasks:
            started.append(pool.submit(task))
            if len(started) > 2 * workers:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
