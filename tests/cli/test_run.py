import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pdseg import load_model
from pdseg.core.errors import InputError
from pdseg.data_scripts import catalogue
from pdseg.experiments.config.groups import options

QUICK = ("run", "hyperspectral", "steps=3", "features=standardised")


def metrics_of(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def test_the_main_job(pdseg):
    outcome = pdseg("run", "hyperspectral")
    assert outcome.status == 0
    assert "simulated" in outcome.out
    assert "Caution" not in outcome.out
    assert "140/140 distance" in outcome.err
    (folder,) = Path("runs").iterdir()
    metrics, scene = metrics_of(folder), catalogue.load("farmland")
    assert metrics["format_version"] == 1
    assert metrics["iou"] > 0.8  # differencing with Otsu's threshold stays below that

    mask = np.array(Image.open(folder / "mask.png")) == 1
    truth = scene.truth == 1
    assert metrics["iou"] == (mask & truth).sum() / (mask | truth).sum()
    assert metrics["dice"] == 2 * (mask & truth).sum() / (mask.sum() + truth.sum())
    image = torch.from_numpy(np.concatenate([scene.before, scene.image]))
    probabilities = load_model(folder).predict(image).numpy()
    assert np.array_equal(probabilities[1] > 0.5, mask)
    with h5py.File(folder / "results.h5") as file:
        assert np.array_equal(file["probabilities"], probabilities)
        x, y, label = file["points"][:].T
        assert file["curves/iou"][-1] == metrics["iou"]
    assert len(label) == 20
    assert truth[y, x].all()

    tags = EventAccumulator(str(folder)).Reload().Tags()["scalars"]
    assert {"distance", "distance/points", "distance/area", "loss", "alpha", "area", "iou"} <= {
        *tags
    }
    page = (folder / "report.html").read_text("utf-8")
    assert "simulated" in page
    assert '="http' not in page


def test_a_real_scene(pdseg, real_data):
    assert pdseg("run", "hyperspectral", "dataset=ottawa", "output_dir=out").status == 0
    assert metrics_of("out")["iou"] > 0.87


@pytest.mark.parametrize(
    "choice",
    [
        *(f"{g}={name}" for g in ("enforcement", "schedule", "optimizer") for name in options(g)),
        *("network=hyperbolic", "network=resnet", "features=multiscale", "shrink=2"),
        *("constraints=paper", "objective=feasibility", "objective=penalty"),
    ],
)
def test_each_choice_trains(pdseg, choice):
    assert pdseg(*QUICK, choice, "output_dir=out").status == 0
    assert 0 <= metrics_of("out")["iou"] <= 1


@pytest.mark.parametrize("network", ["hyperbolic", "resnet"])
def test_the_paper_preset_trains_on_the_cube(pdseg, network):
    arguments = ("preset=paper", f"network={network}", "network.layers=1", "steps=2")
    assert pdseg("run", "hyperspectral", *arguments, "output_dir=out").status == 0
    weights = load_model("out").network.parameters()
    assert max(weight.shape for weight in weights if weight.ndim > 1) == (12, 12, 3, 3, 3)


def test_seeds_repeat_and_differ_and_get_folders_of_their_own(pdseg, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda *_: "same-second")
    for seed in (0, 0, 1):
        assert pdseg(*QUICK, f"seed={seed}").status == 0
    first, again, other = (metrics_of(run)["distance"] for run in sorted(Path("runs").iterdir()))
    assert first == again != other


def test_a_runs_config_runs_again(pdseg):
    pdseg(*QUICK, "seed=4", "output_dir=first run (é)")
    assert pdseg("run", "first run (é)/config.yaml", "output_dir=second").status == 0
    assert metrics_of("first run (é)")["distance"] == metrics_of("second")["distance"]


def test_nothing_is_overwritten(pdseg):
    pdseg(*QUICK, "output_dir=out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    for seed in (0, 1):
        outcome = pdseg(*QUICK, f"seed={seed}", "output_dir=out")
        assert (outcome.status, "finished run" in outcome.err) == (2, True)
    assert pdseg("resume", "out").status == 0
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    assert "other files" in pdseg(*QUICK, "output_dir=.").err
    assert pdseg(*QUICK, "output_dir=out/mask.png").status == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("hyperspectal", "did you mean 'hyperspectral'"),
        ("hyperspectral netwrk=resnet", "did you mean 'network'"),
        ("hyperspectral network=resnt", "did you mean 'resnet'"),
        ("hyperspectral network.widht=3", "did you mean 'network.width'"),
        ("hyperspectral network.width=wide", "network.width is 'wide'"),
        ("hyperspectral network.width=0", "width is 0"),
        ("hyperspectral simulate.click=3", "did you mean 'simulate.clicks'"),
        ("hyperspectral simulate.clicks=99999", "class 1 has"),
        ("hyperspectral simulate.lower=2", "swap them"),
        ("hyperspectral constraints.area.lower=0.5 constraints.area.upper=0.2", "swap them"),
        ("hyperspectral constraints.area.upper=45", "fraction"),
        ("hyperspectral constraints.aera.lower=0.1", "did you mean 'area'"),
        ("hyperspectral constraints.box=[0,0,9,9]", "contradict each other"),
        ("hyperspectral constraints.area=null", "add an area"),
        ("hyperspectral ~constraints.area", "add an area"),
        ("hyperspectral objective.grow.noise=-1", "objective.grow: noise is -1"),
        ("hyperspectral optimizer.decay=cosin", "did you mean 'cosine'"),
        ("hyperspectral optimizer.lr=-1", "lr is -1"),
        ("hyperspectral optimizer.lr=nan", "finite"),
        ("hyperspectral dataset=hermiston", "pdseg data"),
        ("hyperspectral device=cuda:99", "GPUs"),
        ("hyperspectral device=gpu", "auto, cpu"),
        ("hyperspectral seed=-1", "seed is -1"),
        ("hyperspectral seed=0,1", "pdseg sweep"),
        ("hyperspectral seed", "KEY=VALUE"),
        ("hyperspectral steps=0", "steps is 0"),
        ("hyperspectral cube=true", "features=standardised"),
        ("hyperspectral network=custom", "must name a class"),
        ("hyperspectral network._target_=no.Such", "PYTHONPATH"),
        ("hyperspectral network._target_=os.getcwd", "not a torch.nn.Module"),
        ("hyperspectral network._target_=torch.nn.Conv2d", "kernel_size"),
        ("hyperspectral network._target_=torch.nn.Conv2d network.kernel_size=3", "logits of shape"),
        ("hyperspectral --config-dir nowhere", "does not exist"),
        ("missing.yaml", "missing.yaml"),
    ],
)
def test_bad_input_gets_one_line_before_training(pdseg, arguments, words):
    outcome = pdseg("run", *arguments.split())
    assert outcome.status == 2
    assert words in outcome.err
    assert outcome.err.count("\n") == 1
    assert not any(Path().iterdir())


def test_a_loss_that_turns_non_finite_says_so(pdseg):
    outcome = pdseg(*QUICK, "optimizer.lr=1e30", "output_dir=out")
    assert (outcome.status, "non-finite" in outcome.err) == (1, True)
    assert not Path("out/metrics.json").exists()


def test_the_summary_cautions(pdseg):
    assert "far from its constraint set" in pdseg(*QUICK, "steps=1").out
    outcome = pdseg("run", "hyperspectral", "steps=40", "simulate.lower=0.2", "simulate.upper=0.4")
    assert "against its upper bound" in outcome.out


def test_any_module_can_be_the_network_but_a_saved_run_imports_none(pdseg):
    network = ("network._target_=torch.nn.Conv2d", "network.kernel_size=3", "network.padding=1")
    assert pdseg(*QUICK, *network, "output_dir=out").status == 0
    assert load_model("out", network=torch.nn.Conv2d).network.weight.shape == (2, 64, 3, 3)
    with pytest.raises(InputError, match="pass the class"):
        load_model("out")
    Path("out/metrics.json").unlink()
    for command in (("resume", "out"), ("run", "out/config.yaml")):
        assert "--trust" in pdseg(*command).err
        assert pdseg(*command, "--trust", "torch.nn.Conv2d").status == 0


def shown(pdseg, *arguments):
    return yaml.safe_load(pdseg("run", *arguments, "--show-config").out)


def test_precedence_is_experiment_then_preset_then_command_line(pdseg):
    assert shown(pdseg, "hyperspectral")["steps"] == 140
    paper = shown(pdseg, "hyperspectral", "preset=paper")
    assert paper["steps"] == 300
    assert (paper["network"]["name"], paper["network"]["layers"]) == ("hyperbolic", 24)
    changed = shown(pdseg, "hyperspectral", "steps=7", "network=resnet", "preset=paper")
    assert changed["steps"] == 7
    assert (changed["network"]["name"], changed["network"]["layers"]) == ("resnet", 24)
    assert not any(Path().iterdir())


def test_configs_from_a_folder_of_ones_own(pdseg):
    files = {
        "network/wide.yaml": "# A wide one\nname: resnet\nwidth: 48\n",
        "experiment/mine.yaml": (
            "# @package _global_\n"
            "defaults: [hyperspectral, {override /network: wide}, _self_]\n"
            "simulate: {clicks: 5}\n"
        ),
    }
    for name, text in files.items():
        Path("my conf", name).parent.mkdir(parents=True)
        Path("my conf", name).write_text(text)
    config = shown(pdseg, "mine", "--config-dir", "my conf")
    assert (config["network"]["width"], config["simulate"]["clicks"]) == (48, 5)
    assert "A wide one" in pdseg("list", "--config-dir", "my conf").out


def test_each_data_set_has_a_config():
    assert set(options("dataset")) >= set(catalogue.CATALOGUE)


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "pdseg", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "resume" in done.stdout
    assert "torch" not in done.stderr


def test_a_default_run_imports_no_library_that_it_does_not_need(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "pdseg", *QUICK]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "torch" in imported
    assert not imported & {"torch._dynamo", "sympy", "matplotlib", "numba", "scipy", "rasterio"}
