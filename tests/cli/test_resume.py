"""Runs that are stopped, killed or out of disk, in processes of their own."""

import errno
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from pdseg.cli.main import app
from pdseg.experiments.checkpoints import load_checkpoint
from tests.experiments.outcome import outcome_of

RUN = ("run", "hyperspectral", "features=standardised", "steps=120", "threads=1", "device=cpu")


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    app([*RUN, f"output_dir={folder}"], standalone_mode=False)
    return outcome_of(folder)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_a_stopped_run_ends_like_an_uninterrupted_one(pdseg, uninterrupted, number):
    # SIGKILL leaves only what was saved by time; the others must save when they come.
    seconds = 0 if number == signal.SIGKILL else 1000
    command = [
        sys.executable,
        "-m",
        "pdseg",
        *RUN,
        f"checkpoint_seconds={seconds}",
        "output_dir=out",
    ]
    events = Path("out/events.out.tfevents.pdseg")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not events.exists() or events.read_bytes().count(b"distance/area") < 3:
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGSTOP)
        busy = pdseg("resume", "out")
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        message = process.communicate()[1]
    assert "another pdseg process" in busy.err
    if number != signal.SIGKILL:
        assert (process.returncode, "pdseg resume out" in message) == (1, True)
    assert 15 < load_checkpoint(Path("out"))["trainer"]["done"] < 120
    assert pdseg("resume", "out").status == 0
    assert outcome_of(Path("out")) == uninterrupted


def fill_the_disk(monkeypatch, after):
    """Let so many writes succeed, and cut each later one short."""
    write, count = Path.write_bytes, iter(range(10**6))

    def limited(path, content):
        if next(count) < after:
            return write(path, content)
        write(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", limited)


@pytest.fixture
def unfinished(pdseg, monkeypatch):
    with monkeypatch.context() as patch:
        fill_the_disk(patch, after=41)  # the config, and 40 checkpoints
        return pdseg(*RUN, "checkpoint_seconds=0", "output_dir=out")


def test_a_full_disk_leaves_the_last_good_checkpoint(pdseg, unfinished, uninterrupted):
    assert (unfinished.status, "No space left" in unfinished.err) == (1, True)
    assert load_checkpoint(Path("out"))["trainer"]["done"] == 40
    assert not list(Path("out").glob("*partial*"))
    assert "differs in seed" in pdseg(*RUN, "seed=1", "output_dir=out").err
    assert pdseg(*RUN, "output_dir=out").status == 0  # the same command goes on
    assert outcome_of(Path("out")) == uninterrupted


class Intruder:
    def __reduce__(self):
        return Path("intruded").touch, ()


def test_a_checkpoint_that_cannot_be_used_is_refused(pdseg, unfinished):
    state = load_checkpoint(Path("out"))
    for content, words in (
        ({**state, "data": "other"}, "data set has changed"),
        ({**state, "format_version": 2}, "upgrade"),
        ({**state, "more": Intruder()}, "more than tensors"),
    ):
        torch.save(content, "out/checkpoint.pt")
        outcome = pdseg("resume", "out")
        assert (outcome.status, words in outcome.err) == (2, True)
    assert not Path("intruded").exists()
    Path("out/checkpoint.pt").write_bytes(json.dumps("cut").encode())
    assert "damaged" in pdseg("resume", "out").err
    assert "not a run folder" in pdseg("resume", "nowhere").err
