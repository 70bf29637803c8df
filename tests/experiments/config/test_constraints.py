import re
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
import yaml

from pdseg.core import sets
from pdseg.core.errors import InputError
from pdseg.experiments.config.constraints import build_constraints, kinds

SHAPE = (20, 50)
LABELS = torch.full(SHAPE, -1)
LABELS[5, 40] = LABELS[6, 10:14] = 1
LABELS[15, 3] = 2
EVERYWHERE = torch.ones(SHAPE, dtype=torch.bool)
Y = torch.rand(SHAPE, generator=torch.Generator().manual_seed(0))
MANUAL = Path(__file__).parents[3] / "docs" / "priors.md"


def build(text, **changes):
    given = {"labels": LABELS, "study_area": EVERYWHERE, "classes": 3, **changes}
    return build_constraints(yaml.safe_load(text), **given)


def test_entries_are_grouped_by_class_and_null_switches_one_off():
    built = build("{area: {upper: 0.5}, box: null, other: {set: points, class: 2}, points: {}}")
    assert {index: list(each) for index, each in built.items()} == {
        1: ["area", "points"],
        2: ["other"],
    }


def test_true_and_false_switch_an_entry_too():
    assert list(build("{one_run_per_line: true, points: false}")[1]) == ["one_run_per_line"]


def test_points_are_one_for_their_class_and_zero_for_the_others():
    x = build("points: {}")[1]["points"].project(Y)
    assert torch.equal(x, torch.where(LABELS < 0, Y, (LABELS == 1).float()))


def test_areas_are_fractions_of_the_study_area():
    study_area = EVERYWHERE.clone()
    study_area[:, :25] = False
    built = build(
        "{area: {lower: 0.07, upper: 0.4}, cardinality: {n: 0.3}, sum: {upper: 0.2}}",
        study_area=study_area,
    )
    assert list(map(str, built[1].values())) == [
        "Area(35, 200)",
        "Cardinality(150)",
        "Sum(-inf, 100)",
    ]


@pytest.mark.parametrize("box", ["[30, 2, 45.0, 8]", "{x0: 30, y0: 2, x1: 45, y1: 8}"])
def test_x_is_the_column(box):
    x = build(f"box: {box}")[1]["box"].project(Y + 1)
    assert x[2:8, 30:45].all()
    assert x.sum() == 6 * 15


NESTED = """
shape:
  set: intersection
  parts:
    bounds: {lower: 0, upper: 1}
    minkowski_sum:
      parts:
        rising: {set: intersection, parts: {monotone: {axis: 0}, bounds: {lower: -1, upper: 1}}}
        spots: {set: l1_ball, radius: 2}
        unused: null
"""


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        (NESTED, sets.Bounds(0, 1) & ((sets.Monotone(0) & sets.Bounds(-1, 1)) + sets.L1Ball(2))),
        ("total_variation: {radius: 30}", sets.TotalVariation(30, spacing=(1, 4))),
        ("edge_weighted_tv: {radius: 9}", sets.EdgeWeightedTV(9, Y[None], spacing=(1, 4))),
        ("l1_ball: {radius: '3e1', operator: DCT}", sets.L1Ball(30).of(sets.DCT())),
        (
            "l2_ball: {radius: 0.1, along: 1, operator: {kind: difference, axis: 1}}",
            sets.L2Ball(0.1).of(sets.Difference(1, 4)).along(1),
        ),
        ("cardinality: {n: 0.1, along: [0]}", sets.Cardinality(2).along(0)),
        ("histogram: {lower: [0, 0.8], upper: [0.2, 1]}", sets.Histogram([0, 0.8], [0.2, 1])),
    ],
    ids=lambda value: str(value).split()[0],
)
def test_a_tree_builds_what_python_does(text, prior):
    (built,) = build(text, spacing=(1.0, 4.0), image=Y[None])[1].values()
    assert torch.equal(built.project(Y), prior.project(Y))


def test_a_new_class_is_a_new_kind():
    @dataclass(frozen=True, eq=False)
    class MeanOrLess(sets.SimpleSet):
        count: sets.Pixels

        def nearest(self, y):
            return y.clamp(max=self.count / y.numel())

    class Doubled(sets.Operator):
        def forward(self, x):
            return 2 * x

    assert str(build("mean_or_less: {count: 0.5}")[1]["mean_or_less"]) == "MeanOrLess(500)"
    prior = build("mean_or_less: {count: 0.5, operator: doubled}")[1]["mean_or_less"]
    torch.testing.assert_close(prior.project(Y), Y.clamp(max=0.25), rtol=0, atol=1e-2)


BAD = {
    "aera: {}": "constraints.aera: unknown kind of set 'aera'; did you mean 'area'",
    "area: {uper: 0.2}": "constraints.area: unknown key 'uper'; did you mean 'upper'",
    "area: 0.3": "constraints.area must be a mapping",
    "area: {upper: 45}": "constraints.area.upper must be a fraction .* not 45",
    "area: {upper: true}": "constraints.area.upper must be a fraction",
    "area: {lower: 0.5, upper: 0.2}": r"constraints.area: lower \(0.5\) is above upper \(0.2\)",
    "area: {class: 3}": "constraints.area: unknown class 3; the classes are 0 to 2",
    "total_variation: {}": "constraints.total_variation needs a value for radius",
    "total_variation: {radius: big}": "radius must be a number, not 'big'",
    "total_variation: {radius: -1}": "constraints.total_variation: .* at least 0, not -1",
    "edge_weighted_tv: {radius: 1}": "needs a value for image",
    "monotone: {axis: 2}": "constraints.monotone: .*no axis 2",
    "monotone: {axis: 0, increasing: 1}": "increasing must be true or false",
    "sum: {along: 2}": "constraints.sum.along must be an axis from 0 to 1",
    "l1_ball: {radius: 1, operator: dtc}": "constraints.l1_ball.operator: unknown operator 'dtc'",
    "box: [5, 5, 2, 9]": r"constraints.box: .*x1 \(2\) must be above x0 \(5\)",
    "box: [0, 0, 10, 40]": "constraints.box: .*y1 is 40, but the image ends at y=20",
    "intersection: {}": "constraints.intersection needs parts",
    "intersection: {parts: {sum: {class: 1}}}": "intersection.parts.sum: only an entry at the top",
    "{points: {}, sum: {}, box: [0, 0, 30, 20]}": (
        "^constraints.points and constraints.box contradict each other: .*x=40, y=5"
    ),
    "{points: {}, area: {upper: 0.004}}": (
        r"^constraints.points and constraints.area .* 0.004 of the study area .*\(5 pixels\)"
    ),
    "{box: [0, 0, 10, 10], area: {lower: 0.2}}": "box and constraints.area .* only 0.1 ",
    "{area: {lower: 0.6}, b: {set: sum, class: 2, lower: 0.5}}": (
        "^constraints.area and constraints.b .* lower areas add up to 1.1"
    ),
    "{area: {upper: 0.2}, sum: {class: 0, upper: 0.2}, cardinality: {class: 2, n: 0.3}}": (
        "upper areas add up to 0.7"
    ),
    "{points: {}, sum: {}, total_variation: {radius: 1}}": (
        "^constraints.points and constraints.total_variation contradict each other"
    ),
    "{area: {lower: 0.3, upper: 0.5}, total_variation: {radius: 2}}": (
        "^constraints.area and constraints.total_variation contradict each other"
    ),
    "bounds: {lower: 2}": "^constraints.bounds cannot be met by probabilities",
}


@pytest.mark.parametrize(("text", "message"), BAD.items(), ids=list(BAD))
def test_bad_input_gets_one_line_in_the_users_terms(text, message):
    with pytest.raises(InputError, match=message) as caught:
        build(text)
    assert "\n" not in str(caught.value)


def test_a_tight_but_possible_pair_is_accepted():
    assert build("{area: {lower: 0.1, upper: 0.2}, total_variation: {radius: 24}}")


def test_the_manual_names_every_kind():
    named = set(re.findall(r"`(\w+)`", MANUAL.read_text("utf-8")))
    known = {**kinds(), **kinds(sets.Operator)}
    assert {name for name, kind in known.items() if kind.__module__.startswith("pdseg")} <= named


def test_the_manuals_trees_build():
    for text in re.findall(r"```yaml\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL):
        assert build(yaml.safe_dump(yaml.safe_load(text)["constraints"]))
