"""Choices that do not go together, and run folders that someone else has changed."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

QUICK = ("run", "aquifer", "steps=2", "output_dir=out")


@pytest.mark.parametrize("more", [(), ("baseline=chan_vese_well",)])
def test_resuming_writes_through_no_link(pdseg, more):
    Path("out").mkdir()
    Path("mine.txt").write_text("mine")
    Path("out/config.yaml").write_text(pdseg(*QUICK, *more, "--show-config").out)
    for name in ("events.out.tfevents.pdseg", "report.html", "results.h5", "mask.png"):
        Path("out", name).symlink_to(Path("mine.txt").absolute())
    assert pdseg("resume", "out").status == 0
    assert Path("mine.txt").read_text() == "mine"


def test_a_config_with_its_settings_in_another_order_resumes(pdseg):
    config = yaml.safe_load(pdseg(*QUICK, "--show-config").out)
    config["network"] = dict(reversed(config["network"].items()))
    Path("out").mkdir()
    Path("out/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    assert pdseg("resume", "out").status == 0
    Path("out/metrics.json").write_text('{"format_version": 1}')
    outcome = pdseg("resume", "out")
    assert (outcome.status, outcome.err) == (2, f"pdseg: {Path('out/metrics.json')} is damaged\n")


def test_a_run_from_before_a_setting_existed_is_resumed_and_kept_by_its_sweep(pdseg):
    config = yaml.safe_load(pdseg(*QUICK, "--show-config").out)
    del config["optimizer"]["drops"]
    Path("out/old").mkdir(parents=True)
    older = yaml.safe_dump(config, sort_keys=False)
    Path("out/old/config.yaml").write_text(older)
    assert pdseg("resume", "out/old").status == 0
    Path("out/old/config.yaml").write_text(older)
    assert "0 to run, 1 done" in pdseg("sweep", *QUICK[1:], "--dry-run").out


def test_one_image_of_a_folder_is_chosen_as_the_message_says(pdseg):
    mask = np.tri(20, 30, dtype=np.uint8) * 255
    for kind in ("images", "masks"):
        Path("mine", kind).mkdir(parents=True)
        for name in "ab":
            Image.fromarray(mask).save(f"mine/{kind}/{name}.png")
    run = ("run", "hyperspectral", "steps=2", "dataset=folder", "dataset.path=mine")
    advice = pdseg(*run).err.split()[-1]
    assert advice == "dataset.item=a"
    assert pdseg(*run, advice, "output_dir=out").status == 0
    assert json.loads(Path("out/metrics.json").read_text())["data"].endswith("mine: a")


def test_a_prior_that_the_simulated_user_lacks_is_named(pdseg):
    outcome = pdseg(*QUICK, "constraints=outline")
    assert outcome.status == 2
    assert "total_variation.radius is 'simulated', but this experiment's" in outcome.err


def test_running_out_of_memory_gets_one_line(pdseg):
    outcome = pdseg(*QUICK, f"network.width={2**50}")
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert "out of memory" in outcome.err
