from pathlib import Path

import pytest

from pdseg.core.errors import InputError
from tests.cli.sweeping import InlineEngine, finished, summary_of, write_pairs

QUICK = ("preset=smoke", "seed=0", "steps=5", "-o", "out")


@pytest.fixture(autouse=True)
def _inline(monkeypatch):
    monkeypatch.setattr("pdseg.experiments.sweeps.dispatch.LocalEngine", InlineEngine)


def report(figures):
    """The Markdown, after checking that the page holds so many figures and needs nothing else."""
    page = Path("out/report.html").read_text("utf-8")
    assert "could not be drawn" not in page
    assert page.count("src=") == page.count('src="data:image/png') == figures
    return Path("out/results.md").read_text("utf-8")


def test_without_data_it_ends_with_a_report_that_says_so(pdseg, monkeypatch):
    monkeypatch.delenv("PDSEG_DATA", raising=False)
    quick = (*QUICK, "features=standardised")
    assert pdseg("reproduce", "hyperspectral", "aquifer", "potts2", *quick).status == 0
    text = report(figures=2)
    done = [row for row in summary_of("out") if row["status"] == "done"]
    assert {row["dataset"] for row in done} == {"farmland", "basin"}
    score = float(done[0]["iou"])
    assert f"| farmland (simulated; stands in for hermiston) | pdseg | 1 | {score:.3f} |" in text
    assert "| basin (simulated; stands in for arizona) | pdseg | 1 |" in text
    assert "| indian_pines | differencing and Otsu | not applicable |" in text
    assert "| ottawa | pdseg | no data |" in text
    assert "The data set ecssd could not be had" in text
    assert text.count("| not tested |") == 7

    before = finished("out")
    assert "0 to run" in pdseg("reproduce", "potts2", *quick).out
    assert (finished("out"), report(figures=2)) == (before, text)


def test_it_goes_on_after_a_failed_run(pdseg, monkeypatch):
    write_pairs("pairs")
    command = ("reproduce", "potts2", "dataset=folder", "dataset.path=pairs", *QUICK)
    with monkeypatch.context() as patch:
        patch.setattr("pdseg.core.networks.two_phase.TwoPhase.forward", lambda *_: 1 / 0)
        outcome = pdseg(*command)
    assert (outcome.status, "not tested. 1 of 2 runs are missing" in outcome.out) == (1, True)
    assert "1 run(s) failed: ZeroDivisionError" in report(figures=1)
    assert "1 to run, 1 done" in pdseg(*command).out
    ours, theirs = (float(row["dice/noise 1"]) for row in summary_of("out"))
    verdict = "held" if ours >= theirs else "did not hold"
    assert f"| {verdict} | {ours:.3f} against {theirs:.3f}" in report(figures=2)


def test_rows_that_cannot_start_stand_apart_and_stop_no_others(pdseg, real_data, monkeypatch):
    def refuse(_):
        raise InputError("there are no weights here")

    monkeypatch.setattr("pdseg.core.features.backbone.folder_of", refuse)
    outcome = pdseg("reproduce", "motorbike", "camvid", *QUICK)
    assert (outcome.status, "4 runs could not start" in outcome.err) == (1, True)
    camvid = report(figures=2).split("## Cars")[1].split("## ")[0]
    scratch, pretrained = camvid.split("With pretrained features")
    assert ("| points and TV | 1 |" in scratch, "| DINOv2" in scratch) == (True, False)
    assert "| DINOv2, points and TV | 0 of 1 |" in pretrained


def test_bad_input_is_refused_before_anything_is_written(pdseg):
    for arguments, words in (
        (["zebras"], "did you mean 'zebra'"),
        (["preset=smoek"], "did you mean 'smoke'"),
        (["potts2", "dataset=folder", "dataset.path=nowhere"], "nowhere"),
        (["potts2", "--report-only"], "no run to report"),
    ):
        outcome = pdseg("reproduce", *arguments)
        assert (outcome.status, words in outcome.err) == (2, True)
    assert not list(Path().iterdir())
    Path("results.md").write_text("mine")
    assert "would be overwritten" in pdseg("reproduce", "-o", ".").err
