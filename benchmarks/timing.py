"""What the speed benchmarks share: time and peak memory, beside a peer and a floor.

A peer is what a user would call in pdseg's place. A floor is the part of the job that no program
could leave out: its convolutions, products, transforms or disk reads.
"""

import argparse
import ctypes
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

Call = Callable[[], object]

os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler writes into the tables

_KERNELS = re.compile(r"aten::(_fft_\w+|\w*conv\w*|(add|badd)?b?mm_?|addmv_?|\w*attention\w*)")
# A child's peak starts at its parent's, so a small process starts the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = math.nan


def quickest(*calls: Call, patience: float = 0.3) -> list[float]:
    """The least seconds of each. They take turns, so that all meet the same machine.

    Each runs at least twice, so that warming up does not count, and all for `patience` seconds.
    """
    rounds: list[list[float]] = []
    while len(rounds) < 2 or sum(map(sum, rounds[1:])) < patience:
        rounds.append([])
        for call in calls:
            start = time.perf_counter()
            call()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            rounds[-1].append(time.perf_counter() - start)
    return [min(times) for times in zip(*rounds, strict=True)]


def peak_megabytes(call: Call) -> float:
    """How far a call raises this process's resident memory. Only Linux can tell."""
    if sys.platform != "linux":
        return math.nan

    def high_water() -> float:
        return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 977

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = high_water()
    call()
    return high_water() - before


def kernels(call: Call) -> Cost:
    """The time that a call spends in PyTorch's convolutions, matrix products and transforms."""
    with torch.autograd.profiler.profile() as profile:
        call()
    # `key_averages` gives the same, but takes many times as long as a run of small operations.
    events = profile.kineto_results.events()
    spans = sorted((e.start_thread_id(), e.start_ns(), -e.end_ns(), e.name()) for e in events)
    total, outer = 0, []  # the open operations: their thread, their end, and whether they count
    for thread, start, end, name in spans:
        while outer and (outer[-1][0] != thread or outer[-1][1] <= start):
            outer.pop()
        counts = bool(_KERNELS.fullmatch(name))
        total += (-end - start) * (counts - bool(outer and outer[-1][2]))
        outer.append((thread, -end, counts))
    return Cost(total / 1e9)


def python(*arguments: object, folder: Path | None = None) -> Cost:
    """One run of a new Python, its start included, and the peak of its largest process."""
    line = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 977))


def pdseg(*arguments: object, folder: Path | None = None) -> Cost:
    return python("-m", "pdseg", *arguments, folder=folder)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|" + "---|" * len(titles))


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 1 else (1000 * seconds, "ms")
    return f"{value:.{max(0, 1 - math.floor(math.log10(value or 1)))}f} {unit}"


class Table:
    """A Markdown table, printed as it grows. A call in a row is timed, and a Cost taken as is."""

    def __init__(self, title: str, floor: str) -> None:
        print(f"\n### {title}\n\nThreads: {torch.get_num_threads()}. Floor: {floor}.\n")
        print_header("what", "input", "time", "peak MB", "× floor", "peer", "speed-up")

    def row(
        self,
        what: str,
        size: str,
        ours: Call | Cost,
        floor: Call | Cost | None = None,
        peer: tuple[str, Call | Cost] | None = None,
    ) -> float:
        """Returns pdseg's seconds."""
        name, rival = peer or ("", None)
        calls = [each for each in (ours, floor, rival) if callable(each)]
        timed = iter(quickest(*calls) if calls else ())
        own, least, theirs = (
            next(timed) if callable(each) else each and each.seconds
            for each in (ours, floor, rival)
        )
        peak = peak_megabytes(ours) if callable(ours) else ours.megabytes
        print_row(
            what,
            size,
            duration(own),
            "" if math.isnan(peak) else f"{peak:,.0f}",
            f"{own / least:.1f}" if least else "",
            name,
            f"{theirs / own:.{1 if theirs > own else 2}f}×" if theirs else "",
        )
        return own


def has_data() -> bool:
    """Whether the real data is at hand. If not, it says that rows are left out."""
    if not (found := bool(os.environ.get("PDSEG_DATA"))):
        print("Rows on real data are left out: PDSEG_DATA is not set.")
    return found


def main(*parts: Call, threads: int | None = 1) -> None:
    """Run the parts that the command line names, or all. `threads=None` leaves PyTorch's."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--only", choices=named, nargs="+", default=named)
    parser.add_argument("--threads", type=int, default=threads)
    options = parser.parse_args()
    if options.threads:
        torch.set_num_threads(options.threads)
        os.environ["OMP_NUM_THREADS"] = str(options.threads)  # for the commands that it starts
    for name in options.only:
        named[name]()
