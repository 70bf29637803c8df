import json
import sys

import pytest
import torch
import torch.nn.functional as F

from pdseg.core.errors import InputError
from pdseg.core.features import backbone
from pdseg.core.features.dinov2 import DINOv2
from pdseg.core.features.transformer import Transformer
from tests.photos import ball, save_tiny_dinov2

IMAGE = torch.from_numpy(ball((56, 84)).image)
VALID = torch.ones(56, 84, dtype=torch.bool)


def fitted(folder, image=IMAGE, valid=VALID, dates=1, **settings):
    features = DINOv2(len(image) // dates, dates, str(folder), size=84, **settings)
    features.fit(image, valid)
    return features


def test_it_is_the_principal_components_of_the_transformers_tokens(tmp_path):
    model = save_tiny_dinov2(tmp_path)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.no_grad():
        tokens = model((IMAGE[None] / IMAGE.max() - mean) / deviation).last_hidden_state[0, 1:]
    u, s, _ = torch.linalg.svd(tokens - tokens.mean(0), full_matrices=False)
    expected = (u * s)[:, :4].T.view(4, 4, 6)
    x = fitted(tmp_path, components=4)(IMAGE)
    expected = expected / expected.square().mean().sqrt()
    torch.testing.assert_close(x.abs(), expected.abs(), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("Dinov2Model", {}),
        ("Dinov2Model", {"use_swiglu_ffn": True, "qkv_bias": False, "layer_norm_eps": 0.1}),
        ("Dinov2ForImageClassification", {"patch_size": 7}),
    ],
)
def test_the_transformer_is_the_librarys(tmp_path, kind, settings):
    library = pytest.importorskip("transformers")
    sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "image_size": 56}
    model = getattr(library, kind)(library.Dinov2Config(**sizes, **settings)).requires_grad_(False)
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight.normal_(0, 0.3, generator=generator)
    model.eval().save_pretrained(tmp_path)
    for image in (IMAGE / 255, IMAGE[..., :56] / 255):
        tokens = backbone.load(tmp_path, torch.device("cpu"))(image).flatten(0, 1)
        expected = model.base_model(image[None]).last_hidden_state[0, 1:]
        torch.testing.assert_close(tokens, expected, atol=1e-4, rtol=0)


def test_a_copy_neither_holds_the_backbone_nor_runs_it_again(tmp_path, monkeypatch):
    save_tiny_dinov2(tmp_path)
    backbone.load(tmp_path.resolve(), torch.device("cpu"))
    calls, call = [], Transformer.__call__
    monkeypatch.setattr(Transformer, "__call__", lambda *given: calls.append(1) or call(*given))
    features, copy = fitted(tmp_path), DINOv2(3, 1, str(tmp_path), size=84)
    copy.load_state_dict(features.state_dict())
    assert torch.equal(copy(IMAGE), features(IMAGE))
    assert len(calls) == 1
    assert not list(features.parameters())
    assert sum(each.numel() for each in features.state_dict().values()) < 400
    assert not torch.equal(copy(IMAGE.flip(2)), features(IMAGE))


def test_loading_draws_no_random_numbers_and_prints_nothing(tmp_path, capfd):
    save_tiny_dinov2(tmp_path)
    capfd.readouterr()
    state = torch.get_rng_state()
    fitted(tmp_path)
    assert torch.equal(torch.get_rng_state(), state)
    assert capfd.readouterr() == ("", "")


def test_grey_dates_colour_and_missing_data(tmp_path):
    save_tiny_dinov2(tmp_path)
    pair = fitted(tmp_path, IMAGE[:2], dates=2, components=3)
    assert pair(IMAGE[:2]).shape == (pair.channels, 4, 6) == (6, 4, 6)
    both = fitted(tmp_path, colour=True)
    assert both(IMAGE).shape == (both.channels, 56, 84)
    holed = IMAGE.clone()
    holed[:, :14, :28] = torch.nan
    x = fitted(tmp_path, holed, holed[0].isfinite())(holed)
    assert x.isfinite().all()
    assert (x != 0).any(0).sum() == 22


def test_other_weights_than_the_runs_are_noticed(tmp_path):
    for seed in (0, 1):
        save_tiny_dinov2(tmp_path / str(seed), seed)
    other = fitted(tmp_path / "1")
    other.load_state_dict(fitted(tmp_path / "0").state_dict())
    with pytest.raises(InputError, match="not those that the run began with"):
        other(IMAGE)


def test_only_the_architecture_is_read_from_the_config(tmp_path):
    save_tiny_dinov2(tmp_path / "plain")
    save_tiny_dinov2(tmp_path / "more")
    path = tmp_path / "more" / "config.json"
    more = {"auto_map": {"AutoModel": "own.Model"}, "transformers_weights": "adapter_model.bin"}
    path.write_text(json.dumps(json.loads(path.read_text()) | more))
    assert torch.equal(fitted(tmp_path / "more")(IMAGE), fitted(tmp_path / "plain")(IMAGE))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda w, c: w.rename(w.with_name("pytorch_model.bin")), "has no model.safetensors"),
        (lambda w, c: w.write_bytes(w.read_bytes()[:999]), "cannot load the model"),
        (lambda w, c: c.write_text("{"), "cannot read"),
        (lambda w, c: c.write_text('{"model_type": "vit"}'), "of type 'vit'"),
        (lambda w, c: c.write_text(c.read_text().replace('layers": 1', 'layers": 2')), "lacks"),
        (lambda w, c: c.write_text(c.read_text().replace('heads": 2', 'heads": 3')), "cannot load"),
        (lambda w, c: c.write_text(c.read_text().replace("gelu", "relu")), "activation 'relu'"),
    ],
)
def test_a_faulty_folder_gets_one_line(tmp_path, change, message):
    save_tiny_dinov2(tmp_path)
    change(tmp_path / "model.safetensors", tmp_path / "config.json")
    with pytest.raises(InputError, match=message) as error:
        fitted(tmp_path)
    assert "\n" not in str(error.value)


def test_a_missing_model_or_extra_gets_one_line(tmp_path, monkeypatch):
    pytest.importorskip("huggingface_hub")
    with pytest.raises(InputError, match="is no folder, and the model hub did not give"):
        fitted(tmp_path / "absent")  # no valid name on the hub, which is therefore not asked
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match=r"pdseg\[photo\]"):
        fitted("facebook/dinov2-small")


def test_the_real_model_tells_a_ball_from_its_ground():
    try:
        features = DINOv2(3, 1, size=168)
    except InputError as error:
        pytest.skip(str(error))
    units = F.normalize(features.tokens(IMAGE / 255, VALID), dim=-1)
    assert units.shape == (8, 12, 384)
    assert units[3, 4] @ units[3, 3] > units[3, 4] @ units[4, 9] + 0.1


def test_a_config_cannot_have_any_model_downloaded(monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    asked = []
    monkeypatch.setattr(hub, "hf_hub_download", lambda *names: asked.append(names))
    with pytest.raises(InputError, match="hf download"):
        fitted("someone/dinov2-of-their-own")
    assert not asked
