"""Training from whole masks: the experiments potts1 and potts2."""

import numpy as np
import pytest
import torch
from PIL import Image

from pdseg.core.errors import InputError
from pdseg.experiments.config.components import completed, construct
from pdseg.experiments.config.compose import compose
from pdseg.experiments.loading import load_source
from pdseg.experiments.run import execute
from pdseg.experiments.setup import set_up

SMALL = ["preset=smoke", "features.size=[16,16]", "batch_size=4"]


def write_pairs(folder, shapes):
    """Bright rectangles on a dark, grainy ground."""
    random = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for place, (rows, columns) in enumerate(shapes):
        mask = np.zeros((rows, columns), np.uint8)
        top, left = random.integers(0, [rows // 2, columns // 2])
        mask[top : top + rows // 2, left : left + columns // 2] = 1
        image = 155 * mask[..., None] + random.integers(0, 101, (rows, columns, 3), np.uint8)
        Image.fromarray(image).save(folder / "images" / f"{place:02}.png")
        Image.fromarray(255 * mask).save(folder / "masks" / f"{place:02}.png")
    return ["dataset=folder", f"dataset.path='{folder}'"]


@pytest.fixture
def mixed(tmp_path):
    return write_pairs(tmp_path / "mixed", [(32 + place, 48 - place) for place in range(10)])


def prepared(experiment, *overrides):
    config = completed(compose(experiment, overrides))
    return set_up(config, load_source(config.dataset))


def weights(experiment, *overrides):
    network = compose(experiment, overrides).network
    with torch.device("meta"):
        built = construct("network", network, in_channels=3, classes=2, dims=2)
    return sum(weight.numel() for weight in built.parameters())


def test_the_paper_presets_have_the_authors_numbers_of_weights():
    assert weights("potts1", "preset=paper") == 9_859_480
    assert weights("potts2", "preset=paper") == 31_923_521


@pytest.mark.parametrize("preset", ["preset=default", "preset=paper"])
@pytest.mark.parametrize(
    ("experiment", "rivals"),
    [("potts1", ["unet", "unet_plus_plus", "attention_unet"]), ("potts2", ["unet"])],
)
def test_the_rivals_have_as_many_weights(experiment, rivals, preset):
    pytest.importorskip("monai")
    counts = [weights(experiment, preset, f"network={rival}") for rival in rivals]
    assert counts == pytest.approx([weights(experiment, preset)] * len(rivals), rel=0.03)


@pytest.mark.parametrize(
    ("overrides", "trained", "tested"),
    [
        ([], range(8), [8, 9]),
        (["simulate.training=5"], range(5), range(5, 10)),
        (["simulate.validation=3"], range(5), [5, 6, 7]),
        (["simulate.most=1"], [0], [8]),
    ],
)
def test_no_image_both_trains_and_tests(mixed, overrides, trained, tested):
    job = prepared("potts1", *mixed, *overrides).job
    assert [int(sample.id) for sample in job.problem] == list(trained)
    assert [int(case.sample.id) for case in job.tests] == list(tested)
    assert not len(job.tests[0].sample.clicks[0])


def test_ecssd_has_its_own_split(real_data):
    job = prepared("potts1").job
    assert (len(job.problem), len(job.tests)) == (763, 200)


def test_images_of_mixed_sizes_train_in_whole_batches(mixed, tmp_path):
    setup, batches = prepared("potts1", *mixed, *SMALL, "steps=40"), set()
    setup.model.network.register_forward_pre_hook(
        lambda network, x: batches.add(len(x[0])) if network.training else None
    )
    assert execute(setup, tmp_path / "run")["dice"] > 0.8
    assert batches == {4}


def test_one_model_is_scored_and_pictured_at_each_noise(mixed, tmp_path):
    metrics = execute(prepared("potts2", *mixed, *SMALL, "steps=50"), tmp_path / "run")
    assert metrics["dice"] == metrics["dice/noise 0"] > metrics["dice/noise 1"] > 0.6
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert all(f"08, noise {each}</h2>" in page for each in (0, 0.3, 0.5, 0.8, 1))


def test_noise_means_the_same_in_training_and_in_testing(tmp_path):
    data = write_pairs(tmp_path / "even", [(64, 64)] * 5)
    noisy = ["objective=masks", "objective.main.noise_up_to=1", "objective.main.flips=[]"]
    one = ["simulate.training=1", "network=pixel", "steps=300"]
    setup = prepared("potts2", *data, *SMALL, *noisy, *one)
    trainer, job, seen = setup.trainer(), setup.job, []

    def inputs(sample):
        return setup.model.inputs(sample.image, sample.valid)

    setup.model.network.register_forward_pre_hook(lambda _, x: seen.append(x[0][0]))
    list(trainer)
    trained = (torch.stack(seen) - inputs(job.problem[0])).square().mean((1, 2, 3))
    clean, case, again = job.tests[0], job.more_tests["noise 1"][0], job.more_tests["noise 1"][0]
    tested = (inputs(case.sample) - inputs(clean.sample)).square().mean()
    assert np.std(case.scene.image - clean.scene.image) == pytest.approx(255, rel=0.03)
    assert 0.85 < trained.mean() / (tested / 2) < 1.15  # the variance is uniform
    assert torch.equal(case.sample.image, again.sample.image)
    assert case.sample.id != clean.sample.id


@pytest.mark.parametrize("baseline", ["baseline=chan_vese_well", "baseline=chan_vese_threshold"])
def test_chan_vese_needs_no_training(mixed, tmp_path, baseline):
    metrics = execute(prepared("potts1", *mixed, baseline), tmp_path / "run")
    assert metrics["dice"] > 0.9
    assert metrics["parameters"] == 0


@pytest.mark.parametrize(
    "choice", ["network=potts1", "network=potts2", "network=unet", "baseline=chan_vese_well"]
)
def test_they_work_from_clicks_and_priors(tmp_path, choice):
    metrics = execute(prepared("hyperspectral", choice, "steps=4", "shrink=2"), tmp_path / "run")
    assert 0 <= metrics["iou"] <= 1
    assert np.isfinite(metrics["distance"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["simulate.training=10"], "of 10 images, give from 1 to 9"),
        (["simulate.validation=8"], "give at most 7"),
        (["simulate.noise=[-1]"], "noise is -1"),
        (["features=standardised"], "features=unit"),
        (["features.size=[48]"], "give rows and columns"),
        (["cube=true"], "potts2 takes 2-D images"),
        (["baseline=chan_vese_well", "baseline.step=9"], "unstable; the limit is"),
    ],
)
def test_bad_settings_are_refused_before_training(mixed, overrides, message):
    with pytest.raises(InputError, match=message):
        prepared("potts2", *mixed, *overrides)


def test_a_missing_or_misfit_mask_is_named_before_training(mixed, tmp_path):
    mask = tmp_path / "mixed" / "masks" / "06.png"
    Image.new("L", (5, 5)).save(mask)
    with pytest.raises(InputError, match=r"06\.png is 5"):
        prepared("potts1", *mixed)
    mask.unlink()
    with pytest.raises(InputError, match=r"no mask .*06\.png"):
        prepared("potts1", *mixed)
