import pytest

from pdseg.core.errors import InputError
from pdseg.experiments.compose import compose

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
