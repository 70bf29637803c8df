"""Kills a run at random moments, resumes it, and compares the result with an unbroken run's.

python -m benchmarks.quality.resume [--kills 20] [EXPERIMENT KEY=VALUE ...]
"""

import argparse
import contextlib
import io
import multiprocessing
import random
import sys
import tempfile
import time
from multiprocessing.process import BaseProcess
from pathlib import Path

from pdseg.cli.main import app
from pdseg.experiments import run_folder
from pdseg.experiments.checkpoints import load_checkpoint
from tests.experiments.outcome import outcome_of

RUN = ["hyperspectral", "dataset=farmland", "steps=42"]
# A checkpoint after every step, so that many kills land while one is being written.
WATCHED = ["checkpoint_seconds=0", "log_every=3", "device=cpu"]

# Each command is a process of its own, forked from one that has done the imports.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["pdseg.cli.main", "pdseg.experiments.run"])


def command(*arguments: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        app(list(arguments), standalone_mode=False)


def started(run: list[str], folder: Path) -> BaseProcess:
    """A run that has made its folder. Before that, there is nothing to resume."""
    process = PROCESSES.Process(target=command, args=("run", *run, f"output_dir={folder}"))
    process.start()
    while process.is_alive() and not (folder / run_folder.CONFIG).exists():
        time.sleep(0.001)
    return process


def state_of(folder: Path) -> str:
    checkpoint = load_checkpoint(folder)
    steps = checkpoint["trainer"]["done"] if checkpoint else 0
    writing = [path.suffix for path in folder.glob(".*.partial*")]
    return f"{steps} steps saved" + (f", while writing a {writing[0]} file" if writing else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("run", nargs="*", default=RUN)
    options = parser.parse_args()
    run, moments, same, killed = [*options.run, *WATCHED], random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        process = started(run, Path(scratch, "whole"))
        start = time.perf_counter()
        process.join()
        length, expected = time.perf_counter() - start, outcome_of(Path(scratch, "whole"))
        while killed < options.kills:
            folder, moment = Path(tempfile.mkdtemp(dir=scratch)), moments.uniform(0, length)
            process = started(run, folder)
            time.sleep(moment)
            process.kill()
            process.join()
            if run_folder.is_finished(folder):
                length = moment  # too late, so it does not count
                continue
            state = state_of(folder)
            process = PROCESSES.Process(target=command, args=("resume", str(folder)))
            process.start()
            process.join()
            equal = process.exitcode == 0 and outcome_of(folder) == expected
            killed, same = killed + 1, same + equal
            print(f"killed at {moment:5.2f} s, {state}: {'the same' if equal else 'DIFFERENT'}")
    print(f"{same} of {killed} resumed runs end bit for bit like the unbroken one")
    sys.exit(same != killed)


if __name__ == "__main__":
    main()
