"""Resident memory and open files after each tenth of a long sweep of tiny runs.

python -m benchmarks.quality.sweep_memory [--runs 1000]
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil

from benchmarks.speed.sweeps import RECIPES
from benchmarks.timing import print_header, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs, done = parser.parse_args().runs, 0
    sweep = ["sweep", "hyperspectral", *RECIPES["one-step"], f"seed=range({runs})", "--jobs=1"]
    print_header("runs done", "caller MB", "worker MB", "their open files")
    with tempfile.TemporaryDirectory() as folder:
        caller = psutil.Popen(
            [sys.executable, "-m", "pdseg", *sweep, f"output_dir={folder}"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        for line in caller.stderr:
            done += (ended := b": IoU" in line)
            if ended and (done % max(runs // 10, 1) == 0 or done == runs - 1) and done < runs:
                with suppress(psutil.NoSuchProcess, ValueError):
                    worker = max(caller.children(True), key=lambda each: each.create_time())
                    sizes = [f"{each.memory_info().rss / 1e6:.0f}" for each in (caller, worker)]
                    print_row(done, *sizes, f"{caller.num_fds()}, {worker.num_fds()}")
        if caller.wait() or done != runs:
            sys.exit(f"the sweep finished {done} of {runs} runs")


if __name__ == "__main__":
    main()
