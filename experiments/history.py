"""A run's curves, kept in memory and mirrored to TensorBoard."""

import hashlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.summary.writer.record_writer import RecordWriter

EVENTS = "events.out.tfevents.pdseg"
Row = dict[str, float]
"""`step`, the wall-clock `time`, and a value for each curve."""


class History:
    """Writes the event file anew from `rows`, so that a resumed run logs no step twice.

    The file is written in the caller's thread: a full disk is an error here, not a hang later.
    """

    def __init__(
        self, file: BinaryIO, rows: list[Row], settings: Mapping[str, Any], run: Path
    ) -> None:
        self.rows: list[Row] = []
        self._writer = RecordWriter(file)
        self._write(Event(file_version="brain.Event:2"))
        # TensorBoard averages the runs that share an id, and two sweeps may use one folder name.
        trial = f"{run.name} {hashlib.sha256(repr(settings).encode()).hexdigest()[:6]}"
        self._write(Event(summary=hparams.hparams_pb(settings, trial_id=trial)))
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        values = [
            Summary.Value(tag=name, simple_value=value)
            for name, value in row.items()
            if name not in ("step", "time")
        ]
        self._write(
            Event(wall_time=row["time"], step=int(row["step"]), summary=Summary(value=values))
        )

    def curves(self) -> dict[str, list[float]]:
        return {name: [row[name] for row in self.rows] for name in self.rows[0] if name != "time"}

    def _write(self, event: Event) -> None:
        self._writer.write(event.SerializeToString())
        self._writer.flush()


def new_events(folder: Path) -> BinaryIO:
    """An empty event file. The old one is not written to: it could be a link to any other file."""
    (folder / EVENTS).unlink(missing_ok=True)
    return (folder / EVENTS).open("xb")


def log_scores(folder: Path, settings: Mapping[str, Any], scores: Mapping[str, float]) -> None:
    """The events of a run that takes no steps, so that TensorBoard lists it beside the others."""
    with new_events(folder) as file:
        History(file, [{**scores, "step": 0, "time": time.time()}], settings, folder)
