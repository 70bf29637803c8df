"""A sweep beside one `pdseg run` command a run, and the memory of a long sweep.

python -m benchmarks.speed.sweeps [--only speed|memory] [--runs 40] [--tiny-runs 1000]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

PDSEG = [sys.executable, "-m", "pdseg"]
SMOKE = ["hyperspectral", "preset=smoke"]
TINY = ["hyperspectral", "steps=1", "features=standardised", "objective=penalty", "network.width=2"]


def seconds(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([*PDSEG, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def speed(folder: Path, runs: int) -> None:
    """With one job, both sides have the same cores and threads: only the start-up differs."""
    seconds("run", *SMOKE, f"output_dir={folder / 'warm'}")  # fills the caches of numba and Python
    single = sum(
        seconds("run", *SMOKE, f"seed={seed}", f"output_dir={folder / str(seed)}")
        for seed in range(runs)
    )
    print(f"{runs} smoke runs as commands: {single:.1f} s")
    for name, flags in {"a worker a core": [], "one worker": ["--jobs=1"]}.items():
        swept = seconds(
            "sweep", *SMOKE, f"seed=range({runs})", *flags, f"output_dir={folder / name}"
        )
        print(f"as a sweep with {name}: {swept:.1f} s, {single / swept:.1f}× faster")


def memory(folder: Path, runs: int) -> None:
    """Resident memory and open files, after each tenth of the runs."""
    arguments = [*TINY, f"seed=range({runs})", "--jobs=1", f"output_dir={folder / 'tiny'}"]
    caller = psutil.Popen(
        [*PDSEG, "sweep", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    print("runs done  caller MB  largest worker MB  their open files")
    done = 0
    for line in caller.stderr:
        done += (ended := b": IoU" in line)
        if ended and (done % max(runs // 10, 1) == 0 or done == runs - 1) and done < runs:
            with suppress(psutil.NoSuchProcess, ValueError):
                worker = max(caller.children(), key=lambda child: child.memory_info().rss)
                sizes = [each.memory_info().rss / 1e6 for each in (caller, worker)]
                files = f"{caller.num_fds()}, {worker.num_fds()}"
                print(f"{done:9}  {sizes[0]:9.0f}  {sizes[1]:17.0f}  {files}", flush=True)
    if caller.wait() or done != runs:
        sys.exit(f"the sweep finished {done} of {runs} runs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--tiny-runs", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "memory":
            speed(Path(folder), options.runs)
        if options.only != "speed":
            memory(Path(folder), options.tiny_runs)


if __name__ == "__main__":
    main()
