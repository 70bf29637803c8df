"""Sweeps on real worker processes, local and Dask's."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from pdseg.experiments.checkpoints import load_checkpoint
from pdseg.experiments.engines import Share
from pdseg.experiments.engines.local import shares
from tests.cli.sweeping import FAULTY, TINY, InlineEngine, summary_of
from tests.experiments.outcome import outcome_of

SWEEP = ("sweep", "hyperspectral", *TINY, "threads=1")
FAULTS = (FAULTY, "network.fault=kill,raise,none", "output_dir=faults")
FAULTS_ON = {"FAULTS": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler with two workers. They work in an empty folder, with no data."""
    pytest.importorskip("distributed")
    there, card = tmp_path / "there", tmp_path / "scheduler.json"
    there.mkdir()
    environment = os.environ | FAULTS_ON | {"PDSEG_DATA": ""}
    with ExitStack() as stack:

        def start(part, *arguments):
            command = [sys.executable, "-m", f"distributed.cli.dask_{part}", *LOOPBACK, *arguments]
            process = stack.enter_context(psutil.Popen(command, cwd=there, env=environment))
            stack.callback(lambda: process.poll() is None and process.kill())
            return process

        parts = [start("scheduler", "--port=0", f"--scheduler-file={card}")]
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        parts += [start("worker", address, "--nthreads=1", "--no-nanny") for _ in range(2)]
        wait_for(lambda: all(any(c.raddr for c in part.net_connections()) for part in parts))
        assert {c.laddr.ip for part in parts for c in part.net_connections()} == {"127.0.0.1"}
        yield address
        assert not list(there.iterdir())


def check_only_the_faulty_runs_are_lost(outcome):
    assert (outcome.status, "2 of 3 runs are missing" in outcome.err) == (1, True)
    assert "Failed: faults/fault-kill_seed-0: its worker died" in outcome.err
    assert [row["status"] for row in summary_of("faults")] == ["failed", "failed", "done"]


def test_a_killed_local_worker_costs_one_run(pdseg, monkeypatch):
    monkeypatch.setenv("FAULTS", "1")
    check_only_the_faulty_runs_are_lost(pdseg(*SWEEP, *FAULTS, "--jobs=1"))
    assert not multiprocessing.active_children()


def test_dask_gives_the_local_numbers_and_outlives_a_worker(pdseg, cluster):
    grid = (*SWEEP, "seed=0,1,2")
    assert pdseg(*grid, "output_dir=dask", "--scheduler", cluster).status == 0
    assert pdseg(*grid, "output_dir=local", "--jobs=1").status == 0
    names = [row["folder"] for row in summary_of("local")]
    assert len(names) == 3
    for name in names:
        assert outcome_of(Path("dask", name)) == outcome_of(Path("local", name))
    check_only_the_faulty_runs_are_lost(pdseg(*SWEEP, *FAULTS, "--scheduler", cluster))


def test_ctrl_c_saves_the_running_runs(pdseg, monkeypatch):
    command = (*SWEEP, FAULTY, "network.fault=dawdle", "steps=60", "--jobs=1", "output_dir=out")
    events = Path("out/seed-0/events.out.tfevents.pdseg")
    with subprocess.Popen(
        [sys.executable, "-m", "pdseg", *command, "seed=0,1"],
        env=os.environ | FAULTS_ON,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as caller:
        wait_for(lambda: events.exists() and b"distance/area" in events.read_bytes())
        os.killpg(caller.pid, signal.SIGINT)  # as a terminal sends it
        message = caller.communicate()[1]
    assert (caller.returncode, b"stopped; 2 of 2 runs are missing" in message) == (1, True)
    assert 0 < load_checkpoint(events.parent)["trainer"]["done"] < 60
    assert [row["status"] for row in summary_of("out")] == ["unfinished"] * 2
    monkeypatch.setattr("pdseg.experiments.sweeps.dispatch.LocalEngine", InlineEngine)
    assert pdseg(*command).status == pdseg(*command, "output_dir=whole").status == 0
    assert outcome_of(Path("out/seed-0")) == outcome_of(Path("whole/seed-0"))


@pytest.mark.parametrize("forked", [True, False])
def test_workers_use_threads_and_import_nothing_from_the_working_folder(tmp_path, forked):
    (tmp_path / "yaml.py").write_text("raise SystemExit('imported')")
    (temporary := tmp_path / ("too long for a socket" * 6)).mkdir()
    subprocess.run(
        [sys.executable, "-P", "-m", "pdseg", *SWEEP, "threads=2", "output_dir=out"],
        cwd=tmp_path,
        env=os.environ | ({} if forked else {"TMPDIR": str(temporary)}),
        check=True,
    )
    assert [(row["status"], row["threads"]) for row in summary_of(tmp_path / "out")] == [
        ("done", "2")
    ]


def test_cores_and_gpus_are_shared_out(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setattr("torch.get_num_threads", lambda: 8)
    monkeypatch.setattr("pdseg.core.memory.total_memory", lambda _: 64 << 30)
    assert shares(None, tasks=100) == [Share(1)] * 8
    assert shares(None, tasks=2) == [Share(4)] * 2
    assert shares(None, tasks=100, widest=4) == [Share(4)] * 2
    assert shares(None, tasks=100, gpus=2) == [Share(4, 0), Share(4, 1)]
    assert [share.gpu for share in shares(4, tasks=100, gpus=2)] == [0, 1, 0, 1]
    monkeypatch.setattr("pdseg.core.memory.total_memory", lambda _: 4 << 30)
    assert shares(None, tasks=100) == [Share(4)] * 2
