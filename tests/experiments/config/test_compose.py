import pytest

from pdseg.core.errors import InputError
from pdseg.experiments.config.compose import compose

HEAD = "# @package _global_\ndefaults: [hyperspectral, _self_]\n"


@pytest.fixture
def mine(tmp_path):
    def composed(text, *overrides, preset=None):
        (tmp_path / "experiment").mkdir(exist_ok=True)
        (tmp_path / "experiment/mine.yaml").write_text(HEAD + text)
        if preset:
            (tmp_path / "preset/mine").mkdir(parents=True, exist_ok=True)
            (tmp_path / "preset/mine/smoke.yaml").write_text("# @package _global_\n" + preset)
        return compose("mine", overrides, [tmp_path])

    return composed


def test_an_entry_of_when_needs_all_its_choices_and_yields_to_the_command_line(mine):
    text = "when: {'preset=default network=resnet,hyperbolic': {steps: 9}}"
    assert mine(text, "network=resnet").steps == 9
    assert mine(text, "network=resnet", "steps=5").steps == 5
    assert mine(text, "network=resnet", "preset=smoke").steps == 14
    assert mine(text).steps == 140


def test_a_named_component_replaces_the_last_unless_one_was_typed(mine):
    text = "when: {network=resnet: {optimizer: {name: sgd, lr: 0.5}}}"
    assert mine(text, "network=resnet").optimizer == {"name": "sgd", "lr": 0.5}
    assert mine(text, "network=resnet", "optimizer=adam").optimizer["name"] == "adam"


def test_an_experiments_own_preset_stands_in_for_the_general_one(mine):
    config = mine("", "preset=smoke", preset="steps: 2")
    assert (config.steps, config.preset) == (2, "smoke")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("constraints:\n  area:\n", "line 4: the key has no value"),
        ("when: {netwrk=resnet: {steps: 9}}", "did you mean 'network'"),
    ],
)
def test_slips_are_named(mine, text, words):
    with pytest.raises(InputError, match=words):
        mine(text)


def test_a_users_file_outranks_the_entries_of_when_that_it_inherits(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text(
        HEAD.replace("hyperspectral", "aquifer")
        + "steps: 7\nshrink: 3\nconstraints: {area: {lower: 0.25}}\n"
        + "when: {network=resnet: {shrink: 4}}"
    )
    config = compose("mine", [], [tmp_path])
    assert (config.constraints["area"], config.shrink) == ({"lower": 0.25, "upper": 0.65}, 3)
    config = compose("mine", ["network=resnet", "preset=smoke"], [tmp_path])
    assert (config.shrink, config.steps) == (4, 14)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_another_schedule_inherits_no_settings(preset):
    assert compose("zebra", ["schedule=auto", f"preset={preset}"]).schedule == {"name": "auto"}


@pytest.mark.parametrize("above", ["# My experiment\n", "---\n"])
def test_a_file_whose_header_hydra_misses_is_not_ignored(tmp_path, above):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text(above + HEAD + "steps: 7")
    with pytest.raises(InputError, match="must start with the line"):
        compose("mine", [], [tmp_path])


@pytest.mark.parametrize("parent", ["camvid", "motorbike", "potts1"])
@pytest.mark.parametrize("preset", ["default", "smoke", "paper"])
def test_one_file_makes_an_experiment_with_all_its_presets(tmp_path, parent, preset):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text(HEAD.replace("hyperspectral", parent))
    mine, theirs = (compose(name, [f"preset={preset}"], [tmp_path]) for name in ("mine", parent))
    assert mine == theirs.model_copy(update={"experiment": "mine"})
