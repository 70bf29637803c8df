from pathlib import Path

import pytest

from pdseg.experiments.reproduce.claims import CLAIMS
from pdseg.experiments.reproduce.sections import SECTIONS
from pdseg.experiments.reproduce.study import MISSING_ROWS, Study
from pdseg.experiments.sweeps.comparison import Result
from pdseg.experiments.sweeps.grid import expand

CLAIM = {claim.name: claim for claim in CLAIMS}


def study_of(*rows, absent=()):
    """Each row is a data set, a method, its scores by seed, and any further values."""
    study = Study(absent=dict.fromkeys(absent, "no network"))
    for dataset, method, scores, *more in rows:
        for seed, score in enumerate(scores):
            values = {"dataset": dataset, "method": method, "seed": seed, **dict(more)}
            measures = {} if score is None else {"iou": score, "dice": score}
            folder, status = Path(str(values)), "done" if measures else "unfinished"
            simulated = dataset in ("farmland", "basin")
            study.results[folder] = Result(folder, values, simulated, status, measures)
    return study


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [([0.70, 0.87], "held"), ([0.70, 0.85], "did not hold"), ([0.99, None], "not tested")],
)
def test_a_claim_is_decided_by_all_the_runs_on_real_data(ours, verdict):
    study = study_of(
        ("ottawa", "pdseg", ours),
        ("ottawa", "both classes, no prior", [0.8, 0.8]),
        ("farmland", "pdseg", [0.0, 0.0]),
        ("farmland", "both classes, no prior", [1.0, 1.0]),
        ("taizhou", "pdseg", [None, None]),
        absent=["taizhou"],
    )
    assert CLAIM["(a)"].judge(study)[0] == verdict


def test_simulated_data_and_low_scores_reproduce_no_map():
    def judged(dataset, ours):
        rows = (dataset, "pdseg", [ours]), (dataset, "forest, both classes", [0.5])
        return CLAIM["(b)"].judge(study_of(*rows))

    assert [judged("arizona", score)[0] for score in (0.7, 0.8)] == ["did not hold", "held"]
    verdict, numbers = judged("basin", 0.9)
    assert (verdict, "basin (simulated; stands in for arizona)" in numbers) == ("not tested", True)


def test_clean_and_corrupted_photos_are_judged_apart():
    study = study_of(
        ("grabcut", "pdseg", [0.5, 0.9], (MISSING_ROWS, 0.0)),
        ("grabcut", "GrabCut", [0.8, 0.8], (MISSING_ROWS, 0.0)),
        ("grabcut", "pdseg", [0.5, 0.9], (MISSING_ROWS, 0.1)),
        ("grabcut", "GrabCut", [0.6, 0.6], (MISSING_ROWS, 0.1)),
    )
    assert CLAIM["(d)"].judge(study)[0] == "did not hold"
    assert CLAIM["(e)"].judge(study) == (
        "held",
        "0.700 against 0.600 for “GrabCut” (ahead in 1 of 2), on grabcut.",
    )


def test_one_better_rival_is_enough_to_fail():
    scores = {"Model I": 0.7, "UNet": 0.6, "UNet++": 0.71, "attention": 0.6}
    study = study_of(*(("ecssd", method, [score]) for method, score in scores.items()))
    verdict, numbers = CLAIM["(Potts I)"].judge(study)
    assert (verdict, "stands in for MSRA10K" in numbers) == ("did not hold", True)


@pytest.mark.parametrize("claim", CLAIMS, ids=CLAIM)
def test_the_sweeps_have_the_rows_that_the_claims_compare(claim):
    assert claim.section in SECTIONS
    rows = [values for values, _ in expand(f"reproduce_{claim.section}")]
    methods = {row["method"] for row in rows if claim.where.items() <= row.items()}
    assert {claim.method, *claim.rivals} <= methods
