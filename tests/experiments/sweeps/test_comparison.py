import csv
import io
from pathlib import Path

import numpy as np
import pytest

from pdseg.experiments.sweeps import comparison
from pdseg.experiments.sweeps.comparison import Result
from pdseg.experiments.sweeps.plots import plot
from pdseg.experiments.sweeps.report import SWEEP_MARK, summary, write_comparison


def result(values, status="done", error="", **measures):
    return Result(Path("run"), {"seed": 0} | values, False, status, measures, error)


def test_means_and_spreads_leave_out_missing_runs():
    runs = [result({"k": 1, "seed": n}, iou=iou) for n, iou in enumerate([0.2, 0.4, 0.9])]
    runs += [result({"k": 2}, iou=0.5), result({"k": 2, "seed": 1}, "failed", "no luck")]
    assert comparison.table(runs) == [
        ["k", "runs", "IoU"],
        ["1", "3", f"0.500 ± {np.std([0.2, 0.4, 0.9], ddof=1):.3f}"],
        ["2", "1 of 2", "0.500"],
    ]


def test_a_plot_has_a_line_of_means_for_each_value_of_the_other_key():
    runs = [
        result(
            {"dataset": name, "clicks": clicks, "seed": seed}, iou=base + clicks / 100 + seed / 5
        )
        for name, base in (("a", 0.1), ("b", 0.2))
        for clicks in (20, 1, 5)
        for seed in (0, 1)
    ]
    first, second = plot(runs, "clicks", "iou").axes[0].lines
    assert first.get_xydata() == pytest.approx(np.array([[1, 0.21], [5, 0.25], [20, 0.4]]))
    assert second.get_ydata() == pytest.approx(first.get_ydata() + 0.1)


def test_runs_without_truth_are_compared_by_area(tmp_path):
    runs = [result({"k": k}, area=k / 10, seconds=1.0) for k in (1, 2)]
    write_comparison(tmp_path, "title", runs, SWEEP_MARK)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert ("area against k" in page, "IoU<" in page) == (True, False)
    assert runs[0].news == "area 10.0%"
    assert (tmp_path / "plots/k.png").read_bytes().startswith(b"\x89PNG")


def test_text_stays_text(tmp_path):
    texts = ["=1+1", " @x", "-a", "<script>$\\oops$", 'a,"b"\n\x1b[2J']
    runs = [result({"name": text, "shift": -0.5}, iou=0.5) for text in texts]
    runs.append(result({"name": "x", "shift": -1}, "failed", "+cmd <b>"))
    rows = list(csv.DictReader(io.StringIO(summary(runs, tmp_path))))
    assert [row["name"] for row in rows[:5]] == [
        "'=1+1",
        "' @x",
        "'-a",
        "<script>$\\oops$",
        'a,"b"\\n\\x1b[2J',
    ]
    assert (rows[0]["shift"], rows[-1]["error"]) == ("-0.5", "'+cmd <b>")
    write_comparison(tmp_path, "<i>", runs, SWEEP_MARK)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert not any(tag in page for tag in ("<script>", "<b>", "<i>"))


def test_runs_of_different_experiments_are_shown_by_the_keys_that_tell_them_apart(tmp_path):
    runs = [
        result(
            {"experiment": name, "dataset": f"{name}s", "lr": lr, "baseline": name[:2]}
            | {f"key{n}": f"{name}{n}" for n in range(30)},
            iou=lr,
        )
        for name in ("cow", "car")
        for lr in (0.1, 0.2)
    ]
    assert comparison.table(runs)[:2] == [
        ["experiment", "dataset", "lr", "baseline", "runs", "IoU"],
        ["cow", "cows", "0.1", "co", "1", "0.100"],
    ]
    write_comparison(tmp_path, "title", runs, SWEEP_MARK)
    assert {path.stem for path in tmp_path.glob("plots/*")} == set(comparison.table(runs)[0][:4])
    assert "summary.csv (30 more)" in (tmp_path / "report.html").read_text("utf-8")
    assert "car29" in (tmp_path / "summary.csv").read_text("utf-8")
