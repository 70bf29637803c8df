"""The state of an unfinished run, and the signals that ask for it to be saved."""

import io
import pickle
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from pdseg.core.errors import InputError
from pdseg.data_scripts.outputs.atomic import write_bytes
from pdseg.experiments.run_folder import CHECKPOINT, FORMAT_VERSION, check_version


def save_checkpoint(folder: Path, state: dict[str, Any]) -> None:
    content = io.BytesIO()  # torch.save to a file would report a full disk as a RuntimeError
    torch.save({**state, "format_version": FORMAT_VERSION}, content)
    write_bytes(folder / CHECKPOINT, content.getbuffer())


def load_checkpoint(folder: Path) -> dict[str, Any] | None:
    """The saved state, if there is one. It may hold only tensors and plain values."""
    path = folder / CHECKPOINT
    if not path.exists():
        return None
    try:
        state = dict(torch.load(path, "cpu", weights_only=True))
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, TypeError, ValueError):
        raise InputError(
            f"{path} is damaged, or holds more than tensors; delete it to start the run again"
        ) from None
    check_version(state.get("format_version"), path)
    return state


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM in a list, so that a step can end and be saved.

    A second Ctrl-C acts at once. Only the main thread receives signals.
    """
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
