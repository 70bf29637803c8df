import pytest
import torch

from pdseg.core.errors import InputError
from pdseg.experiments.baselines.otsu import otsu
from tests.runs import metrics_of, setup_of

BOTH = ("simulate.every_class=true", "constraints=none")


def test_otsus_threshold_leaves_the_least_variance():
    values = torch.rand(60, generator=torch.Generator().manual_seed(0)).double() ** 3

    def within(threshold):
        parts = values[values <= threshold], values[values > threshold]
        return sum((part - part.mean()).square().sum() for part in parts)

    assert otsu(values) == min(values.sort().values[:-1], key=within)


@pytest.mark.parametrize("choice", [("baseline=otsu",), ("baseline=forest", *BOTH)])
def test_a_baseline_maps_the_simulated_scene(choice):
    metrics = metrics_of("hyperspectral", *choice)
    assert metrics["iou"] > 0.7
    assert metrics["parameters"] == 0


@pytest.mark.parametrize(("lower", "upper", "met"), [(0.03, 0.05, 0.05), (0.25, 0.3, 0.25)])
def test_the_forest_keeps_to_the_area(lower, upper, met):
    bounds = (f"constraints.area.lower={lower}", f"constraints.area.upper={upper}")
    metrics = metrics_of("hyperspectral", "baseline=forest", "features=standardised", *bounds)
    assert metrics["area"] == pytest.approx(met, abs=0.01)


def test_differencing_refuses_one_date():
    with pytest.raises(InputError, match="two dates"):
        setup_of("hyperspectral", "dataset=basin", "baseline=otsu")


def test_held_out_clicks_validate_and_do_not_train():
    (case,) = setup_of("hyperspectral", *BOTH, "simulate.held_out=5").job.tests
    truth = torch.from_numpy(case.scene.truth)
    for index in (0, 1):
        trained, held = case.sample.labels == index, case.held_out == index
        assert (trained.sum(), held.sum(), (trained & held).sum()) == (15, 5, 0)
        assert (truth[trained | held] == index).all()
