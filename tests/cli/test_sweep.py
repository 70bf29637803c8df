"""What a sweep plans, skips and reports. Its runs are done in this process."""

import json
import pickle
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from werkzeug.test import Client

from tests.cli.sweeping import FAULTY, TINY, InlineEngine, finished, summary_of, write_pairs

SWEEP = ("sweep", "hyperspectral", *TINY)


@pytest.fixture(autouse=True)
def _inline(monkeypatch):
    monkeypatch.setattr("pdseg.experiments.sweeps.dispatch.LocalEngine", InlineEngine)


def test_the_default_sweep(pdseg):
    outcome = pdseg("sweep", *TINY)
    assert (outcome.status, "4/4" in outcome.err, "simulated" in outcome.out) == (0, True, True)
    (folder,) = Path("sweeps").iterdir()
    rows = summary_of(folder)
    assert [(row["simulate.clicks"], row["seed"]) for row in rows] == [
        (clicks, seed) for clicks in ("2", "20") for seed in "01"
    ]
    for row in rows:
        metrics = json.loads((folder / row["folder"] / "metrics.json").read_text())
        assert (row["status"], float(row["iou"])) == ("done", metrics["iou"])
    assert {path.name for path in folder.glob("plots/*")} == {"simulate.clicks.png", "seed.png"}
    assert "4 to run, 0 done" in pdseg("sweep", *TINY, "steps=1", "--dry-run").out
    assert "2 to run, 4 done" in pdseg("sweep", *TINY, "seed=range(3)", "--dry-run").out


def test_every_config_is_checked_before_the_first_run(pdseg):
    for override, words in (
        ("network=pixel,resnt", "did you mean 'resnet'"),
        ("simulate.clicks=5,1000000", "run simulate.clicks=1000000"),
        ("dataset=farmland,hermiston", "pdseg data add hermiston"),
    ):
        outcome = pdseg(*SWEEP, override, "output_dir=out")
        assert (outcome.status, words in outcome.err) == (2, True)
    listed = pdseg(*SWEEP, "seed=0,1", "output_dir=out", "--dry-run")
    assert (listed.status, listed.out.count("to run  seed=")) == (0, 2)
    assert not list(Path().iterdir())


def test_a_repeat_does_what_is_missing_and_takes_no_other_config_for_done(pdseg, monkeypatch):
    command = (*SWEEP, FAULTY, "network.fault=raise,none", "output_dir=out")
    monkeypatch.setenv("FAULTS", "1")
    outcome = pdseg(*command)
    assert outcome.status == 1
    assert "Failed: out/fault-raise_seed-0: ZeroDivisionError: a bug" in outcome.err
    assert "Traceback" in Path("out/fault-raise_seed-0/error.txt").read_text()
    assert [row["status"] for row in summary_of("out")] == ["failed", "done"]

    monkeypatch.delenv("FAULTS")
    Path("out/fault-none_seed-0").rename("out/renamed")
    before = finished("out")
    assert pdseg(*command).status == 0
    assert len(finished("out").items() - before.items()) == 1
    assert not list(Path("out").glob("*/error.txt"))

    before = finished("out")
    outcome = pdseg(*command, "optimizer.lr=0.5")
    assert "2 to run, 0 done" in outcome.out
    assert len(finished("out").items() - before.items()) == 2
    assert before.items() < finished("out").items()


class FarEngine(InlineEngine):
    """Its worker gets a pickle, and finds none of the caller's files."""

    shares_disk = False

    def submit(self, worker, task):
        task, here = pickle.loads(pickle.dumps(task)), Path.cwd()
        away = here.rename(here.with_name("away"))
        with chdir(here.parent):
            future = super().submit(worker, task)
        away.rename(here)
        return future


def test_a_folder_given_by_a_relative_path_reaches_a_worker_without_our_disk(pdseg, monkeypatch):
    write_pairs("pairs")
    command = ("potts1", "dataset=folder", "dataset.path=pairs", "network=pixel", "steps=2")
    assert pdseg("run", *command, "output_dir=single").status == 0
    monkeypatch.setattr("pdseg.experiments.sweeps.dispatch.LocalEngine", FarEngine)
    assert pdseg("sweep", *command, "output_dir=far").status == 0
    assert Path("far/seed-0/results.h5").read_bytes() == Path("single/results.h5").read_bytes()


def test_nobody_elses_files_are_overwritten(pdseg):
    Path("summary.csv").write_text("mine")
    outcome = pdseg(*SWEEP, "output_dir=.")
    assert (outcome.status, "would be overwritten" in outcome.err) == (2, True)
    assert Path("summary.csv").read_text() == "mine"


def hyperparameter_view(folder):
    """The rows that TensorBoard's own back end gives its page."""
    runs = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(folder)
    runs.Reload()
    provider = data_provider.MultiplexerDataProvider(runs, folder)
    routes = HParamsPlugin(TBContext(logdir=folder, data_provider=provider)).get_plugin_apps()
    request = {"sliceSize": 100, "allowedStatuses": ["STATUS_UNKNOWN", "STATUS_SUCCESS"]}
    return Client(routes["/session_groups"]).post(json=request).json["sessionGroups"]


def test_report_and_tensorboard_compare_any_runs(pdseg):
    assert pdseg(*SWEEP, "seed=0,1", "output_dir=all/a").status == 0
    assert pdseg(*SWEEP, "baseline=otsu", "output_dir=all/b").status == 0
    ious = sorted(float(row["iou"]) for row in summary_of("all/a") + summary_of("all/b"))
    shown = {
        (row["hparams"].get("baseline.name"), row["hparams"]["seed"]): metric["value"]
        for row in hyperparameter_view("all")
        for metric in row["metricValues"]
        if metric["name"]["tag"] == "iou"
    }
    assert shown.keys() == {(None, 0), (None, 1), ("otsu", 0)}
    assert sorted(shown.values()) == pytest.approx(ious)

    shutil.copytree("all/a/seed-1", "all/stopped")
    Path("all/stopped/metrics.json").unlink()
    assert pdseg("report", "all", "all/a", "-o", "both").status == 0
    rows = summary_of("both")
    assert list(rows[0])[:3] == ["baseline", "seed", "status"]
    assert sorted(row["status"] for row in rows) == ["done"] * 3 + ["unfinished"]
    assert all(Path("both", row["folder"], "config.yaml").exists() for row in rows)
    assert pdseg("report", "both").status == 2
    assert "overwritten" in pdseg("report", "all", "-o", "all/a").err
