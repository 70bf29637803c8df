"""What the papers claim, each with a rule that the results decide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from pdseg.experiments.reproduce.study import MISSING_ROWS, Study, data_label
from pdseg.experiments.reproduce.tables import title_of
from pdseg.experiments.sweeps.comparison import Result, Value

HELD, FAILED, UNTESTED = "held", "did not hold", "not tested"
SIMILAR = 0.02  # scores that differ by less count as the same


@dataclass(frozen=True)
class Claim:
    """It holds if the mean score of `method` is at least `margin` above that of each rival."""

    name: str
    text: str
    section: str
    method: str
    rivals: Sequence[str]
    margin: float
    measure: str = "iou"
    where: Mapping[str, Value] = field(default_factory=dict)
    least: float = 0.0
    """The score that `method` must reach besides."""

    @property
    def rule(self) -> str:
        rivals = ", ".join(f"“{rival}”" for rival in self.rivals)
        gap = f"at least {self.margin:.2f} above" if self.margin > 0 else "at least"
        gap = f"no more than {-self.margin:.2f} below" if self.margin < 0 else gap
        return (
            f"The mean {title_of(self.measure)} of “{self.method}” is "
            f"{f'at least {self.least:.2f}, and ' if self.least else ''}{gap} that of "
            f"{'each of ' if len(self.rivals) > 1 else ''}{rivals}."
        )

    def judge(self, study: Study | None) -> tuple[str, str]:
        """The verdict, and the numbers behind it. Simulated data decides nothing."""
        if study is None:
            return UNTESTED, "This experiment was not run."
        rows = {
            method: [
                run
                for run in study.select({**self.where, "method": method})
                if run.status == "done" or run.values["dataset"] not in study.absent
            ]
            for method in (self.method, *self.rivals)
        }
        real = {method: [run for run in runs if not run.simulated] for method, runs in rows.items()}
        rows = real if any(real.values()) else rows
        if lacking := [method for method, runs in rows.items() if not runs]:
            if study.absent and len(lacking) == len(rows):
                return UNTESTED, f"The data could not be had: {', '.join(study.absent)}."
            return UNTESTED, f"There are no runs of “{lacking[0]}”."
        runs = [run for each in rows.values() for run in each]
        if missing := sum(self.measure not in run.measures for run in runs):
            return UNTESTED, f"{missing} of {len(runs)} runs are missing."
        scores = {method: self._scores(each) for method, each in rows.items()}
        ours = scores.pop(self.method)
        mean = fmean(ours.values())
        held, against = mean >= self.least, []
        for rival, theirs in scores.items():
            held &= mean >= fmean(theirs.values()) + self.margin
            pairs = ours.keys() & theirs.keys()
            wins = sum(ours[key] > theirs[key] for key in pairs)
            against.append(
                f"{fmean(theirs.values()):.3f} for “{rival}” (ahead in {wins} of {len(pairs)})"
            )
        data = ", ".join(dict.fromkeys(data_label(run.values["dataset"]) for run in runs))
        evidence = f"{mean:.3f} against {', '.join(against)}, on {data}."
        if runs[0].simulated:
            return UNTESTED, f"There is only simulated data: {evidence}"
        return HELD if held else FAILED, evidence

    def _scores(self, runs: Sequence[Result]) -> dict[str, float]:
        """By scene and seed."""
        return {str({**run.values, "method": None}): run.measures[self.measure] for run in runs}


CLAIMS = (
    Claim(
        "(a)",
        "An area bound makes up for having no labels of one class",
        "hyperspectral",
        "pdseg",
        ["both classes, no prior"],
        -SIMILAR,
    ),
    Claim(
        "(b)",
        "Points of one class and an area bound reproduce the experts' aquifer map",
        "aquifer",
        "pdseg",
        ["forest, both classes"],
        -SIMILAR,
        least=0.75,
    ),
    Claim(
        "(c)",
        "An inexact bound on total variation clearly beats points alone",
        "camvid",
        "points and TV",
        ["points only"],
        0.10,
    ),
    Claim(
        "(d)",
        "A box and priors match GrabCut on clean photos",
        "photos",
        "pdseg",
        ["GrabCut"],
        -SIMILAR,
        where={MISSING_ROWS: 0},
    ),
    Claim(
        "(e)",
        "They beat GrabCut when 10% of the rows are missing",
        "photos",
        "pdseg",
        ["GrabCut"],
        SIMILAR,
        where={MISSING_ROWS: 0.1},
    ),
    Claim(
        "(Potts I)",
        "Model I segments at least as well as general networks of its size",
        "potts1",
        "Model I",
        ["UNet", "UNet++", "attention"],
        0,
        "dice",
    ),
    Claim(
        "(Potts II)",
        "Model II bears heavy noise at least as well as a UNet trained the same way",
        "potts2",
        "Model II",
        ["UNet"],
        0,
        "dice/noise 1",
    ),
)
