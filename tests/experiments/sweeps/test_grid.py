import pytest

from pdseg.core.errors import InputError
from pdseg.experiments.config.groups import options
from pdseg.experiments.sweeps.grid import expand
from pdseg.experiments.sweeps.plan import configs_of

MINE = """
experiment: hyperspectral
params:
  dataset: [farmland, ottawa]
  simulate: {clicks: '5,10'}
  steps: 3
paired:
  method:
    plain: {}
    small, no guess: {network.width: 4, guess: null, objective.start.flips: [0, 1]}
exclude:
  - {dataset: ottawa, method: 'small, no guess'}
"""


@pytest.fixture
def mine(tmp_path):
    def grid(*overrides, text=MINE):
        (tmp_path / "sweep").mkdir(exist_ok=True)
        (tmp_path / "sweep/mine.yaml").write_text(text)
        return list(expand("mine", overrides, [tmp_path]))

    return grid


@pytest.mark.parametrize(
    ("override", "values"),
    [
        ("seed=range(3)", [0, 1, 2]),
        ("network=pixel,resnet", ["pixel", "resnet"]),
        ("network=glob(hyper*)", ["hyperbolic"]),
        ("optimizer.lr=range(0.1,0.35,0.1)", [0.1, 0.2, 0.3]),
        ("a=[1,2],[3]", ["[1, 2]", "[3]"]),
        ("a='x,y',z", ["x,y", "z"]),
    ],
)
def test_hydras_syntax(override, values):
    key = override.partition("=")[0]
    assert [each[key] for each, _ in expand("hyperspectral", [override, "steps=3"])] == values


def test_a_named_sweep_pairs_and_excludes(mine):
    runs = mine()
    assert len(runs) == 2 * 2 * 2 - 2
    values, overrides = runs[1]
    assert values == {"dataset": "farmland", "simulate.clicks": 5, "method": "small, no guess"}
    assert overrides[2:] == [
        "steps=3",
        "network.width=4",
        "guess=null",
        "objective.start.flips=[0,1]",
    ]
    assert {each["method"] for each, _ in runs if each["dataset"] == "ottawa"} == {"plain"}


def test_the_command_line_changes_a_named_sweep(mine):
    assert [each for each, _ in mine("dataset=ottawa", "simulate.clicks=7")] == [
        {"method": "plain"}
    ]
    ((_, overrides),) = mine(
        "method='small, no guess'", "network.width=8", "dataset=taizhou", "simulate.clicks=1"
    )
    assert [line for line in overrides if "width" in line] == ["network.width=8"]
    with pytest.raises(InputError, match="excludes every one"):
        mine("dataset=ottawa", "method='small, no guess'")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("dataset: ottawa,", "dataset: otawa,", "did you mean 'ottawa'"),
        ("dataset: ottawa,", "data: ottawa,", "did you mean 'dataset'"),
        ("steps: 3", "steps: []", "steps names no values"),
        ("params:", "param:", "did you mean 'params'"),
        ("steps: 3", "steps: interval(1,2)", "no end of values"),
        ("steps: 3", "steps: range(1,1e12)", "limit"),
        ("steps: 3", "steps: range(1,2000)", "limit"),
        ("steps: 3", "steps: range(3,1)", "no values"),
    ],
)
def test_a_fault_in_a_named_sweep_is_named(mine, old, new, words):
    with pytest.raises(InputError, match=words):
        mine(text=MINE.replace(old, new))


@pytest.mark.parametrize("name", options("sweep"))
def test_each_row_of_a_shipped_sweep_is_a_run_of_its_own(name):
    grid = expand(name, ["seed=0"])
    for key in ("dataset", "dataset.item"):
        if key in grid.axes:
            del grid.axes[key].points[1:]
    recipes = [config.model_dump_json() for _, config in configs_of(grid)]
    assert len(set(recipes)) == len(recipes) > 1
