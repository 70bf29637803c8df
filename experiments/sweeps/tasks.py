"""One run as a worker does it: in its folder, or in a copy that travels there and back."""

import tempfile
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from pdseg.core.errors import PdsegError, one_line
from pdseg.data_scripts.outputs.atomic import write_bytes
from pdseg.experiments import run_folder
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.run import StoppedError, execute
from pdseg.experiments.setup import set_up
from pdseg.experiments.sources import Source


@dataclass(frozen=True)
class Outcome:
    error: str = ""
    stopped: bool = False
    trace: str = ""
    """The traceback of an error that pdseg did not expect."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The run folder, from a worker that has no access to it."""


def failure(error: BaseException) -> Outcome:
    line = one_line(error)
    if isinstance(error, PdsegError | OSError):
        return Outcome(line, stopped=isinstance(error, StoppedError))
    trace = "".join(traceback.format_exception(error))
    return Outcome(f"{type(error).__name__}: {line}", trace=trace)


def run_in_place(
    config: RunConfig, source: Source, folder: Path, asked_to_stop: Callable[[], bool]
) -> Outcome:
    def watch(*_: object) -> None:
        if asked_to_stop():
            raise StoppedError("it was asked to stop")

    try:
        watch()
        with threadpool_limits(config.threads, "blas") if config.threads else nullcontext():
            execute(set_up(config, source), folder, watch)
    except (Exception, SystemExit) as error:  # a user's network may raise anything
        return failure(error)
    return Outcome()


def run_in_copy(
    config: RunConfig,
    source: Source,
    name: str,
    files: dict[str, bytes],
    asked_to_stop: Callable[[], bool],
) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="pdseg-") as scratch:
        folder = Path(scratch) / name
        unpack(files, folder, config)
        outcome = run_in_place(config, source, folder, asked_to_stop)
        files = {path.name: path.read_bytes() for path in folder.glob("[!.]*")}
        return replace(outcome, files=files, error=outcome.error.replace(str(folder), name))


def pack(folder: Path) -> dict[str, bytes]:
    """What a worker needs of an unfinished run."""
    return {path.name: path.read_bytes() for path in folder.glob(run_folder.CHECKPOINT)}


def unpack(files: dict[str, bytes], folder: Path, config: RunConfig) -> None:
    """Write a run's files, and last of all the one that marks it finished."""
    with run_folder.claimed(folder, config):
        for name in sorted(files, key=lambda name: name == run_folder.METRICS):
            write_bytes(folder / Path(name).name, files[name])
        if run_folder.METRICS in files:
            (folder / run_folder.CHECKPOINT).unlink(missing_ok=True)
