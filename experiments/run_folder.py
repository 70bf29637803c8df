"""The files of a run folder, and who may write them. It does not import torch."""

import itertools
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from pdseg.core.errors import InputError
from pdseg.data_scripts.outputs.atomic import write_bytes
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.config.validation import validated
from pdseg.experiments.config.yaml_files import read_yaml, to_yaml

FORMAT_VERSION = 1

CONFIG = "config.yaml"
CHECKPOINT = "checkpoint.pt"
WEIGHTS = "model.safetensors"
MASK = "mask.png"
MAP = "map.h5"
"""Of `pdseg segment` on one scene: its mask at full size, on its own grid."""
SUGGESTIONS = "suggestions.csv"
RESULTS = "results.h5"
REPORT = "report.html"
METRICS = "metrics.json"
"""It is written last: a run that has it is finished."""
LOCK = ".lock"


def check_version(version: object, path: Path) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format version {version!r}, and this pdseg reads version "
            f"{FORMAT_VERSION}; if a later release wrote it, upgrade pdseg"
        )


def is_finished(folder: Path) -> bool:
    return (folder / METRICS).is_file()


def read_config(folder: Path) -> RunConfig:
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}")
    values = read_yaml(folder / CONFIG)
    try:
        return validated(RunConfig, values)
    except InputError as error:
        raise InputError(f"{folder / CONFIG}: {error}") from None


def read_metrics(folder: Path) -> dict[str, Any]:
    try:
        metrics = dict(json.loads((folder / METRICS).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot read {folder / METRICS}: {error}") from None
    check_version(metrics.get("format_version"), folder / METRICS)
    return metrics


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def new_folder(parent: Path, name: str) -> Path:
    """Make a folder named by the time, which no other process gets."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}"
    with _creating(parent):
        parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            folder = parent / (stem if number == 1 else f"{stem}-{number}")
            try:
                folder.mkdir()
                break
            except FileExistsError:
                continue
    return folder


def check_free(folder: Path, config: RunConfig) -> None:
    """Raise unless `folder` is new, empty, or holds this very run unfinished."""
    if is_finished(folder):
        raise InputError(f"{folder} holds a finished run; choose another output_dir")
    if (folder / CONFIG).is_file():
        check_same(folder, config)
    elif folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(f"{folder} holds other files; choose a new or empty output_dir")


def check_same(folder: Path, config: RunConfig) -> None:
    from pdseg.experiments.config.components import completed

    # Completed, since the config of an earlier release lacks the settings that came later.
    both = map(completed, (read_config(folder), config))
    theirs, ours = (json.loads(json.dumps(each.recipe())) for each in both)
    for key in ("objective", "constraints"):  # here the order counts too
        theirs[key], ours[key] = list(theirs[key].items()), list(ours[key].items())
    if keys := [key for key in ours if ours[key] != theirs[key]]:
        raise InputError(
            f"{folder} holds a run that differs in {', '.join(keys)}; choose another output_dir"
        )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder` and keep other processes out of it, until the block or this process ends."""
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    with _creating(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another pdseg process is writing to {folder}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claimed(folder: Path, config: RunConfig) -> Iterator[None]:
    """Hold `folder` for a run of `config`, and store the config in it."""
    check_free(folder, config)
    with locked(folder):
        check_free(folder, config)  # another process may have got there in between
        for leftover in folder.glob(".*.partial*"):
            leftover.unlink()
        write_text(folder / CONFIG, to_yaml(config))
        yield


@contextmanager
def _creating(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
