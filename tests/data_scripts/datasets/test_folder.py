"""A user's folder of images and masks."""

import pickle
import shutil

import numpy as np
import pytest
from PIL import Image, ImageFile

from pdseg.core.errors import InputError
from pdseg.data_scripts.datasets import folder
from pdseg.data_scripts.datasets.folder import read_folder
from pdseg.data_scripts.scene import NODATA

PHOTO = np.random.default_rng(0).integers(0, 256, (20, 30, 3), dtype=np.uint8)
OBJECT = np.zeros((20, 30), np.uint8)
OBJECT[4:12, 6:20] = 1


def save(root, files):
    for name, pixels in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(root / name)
    return root


def one_pair(root, mask, photo=PHOTO):
    return read_folder(save(root, {"images/a.png": photo, "masks/a.png": mask}))[0]


@pytest.mark.parametrize(
    "names",
    [
        ("images/b.png", "masks/b.png", "images/a.bmp", "masks/a.png"),
        ("Images/B.PNG", "GT/b.bmp", "Images/a.JPEG", "GT/A.PNG"),
        ("b.jpg", "b.png", "A.JPG", "a.PNG"),
        ("Imgs/b.jpg", "Imgs/b.png", "Imgs/a.jpg", "Imgs/a.png"),
    ],
)
def test_pairs_are_found_by_stem_in_any_case(tmp_path, names):
    save(tmp_path, dict(zip(names, [PHOTO, OBJECT, PHOTO, 1 - OBJECT], strict=True)))
    for litter in (".DS_Store", "._a.jpg", "Thumbs.db", "readme.txt"):
        (tmp_path / names[0]).with_name(litter).write_text("not a picture")
    pairs = read_folder(tmp_path)
    assert [name.lower() for name in pairs.names] == ["a", "b"]
    np.testing.assert_array_equal([scene.truth for scene in pairs], [1 - OBJECT, OBJECT])
    assert pairs[1:].names == [pairs[1].name]


def palette():
    image = Image.fromarray(OBJECT)
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


@pytest.mark.parametrize(
    "mask",
    [
        OBJECT,
        OBJECT * 255,
        OBJECT > 0,
        palette(),
        np.dstack([OBJECT * 255] * 3),
        np.dstack([OBJECT * 255, 0 * OBJECT, 0 * OBJECT]),
    ],
    ids=["0/1", "0/255", "one bit", "palette", "white", "red"],
)
def test_a_mask_means_the_same_however_it_is_saved(tmp_path, mask):
    scene = one_pair(tmp_path, mask)
    np.testing.assert_array_equal(scene.truth, OBJECT)
    np.testing.assert_array_equal(scene.image, PHOTO.transpose(2, 0, 1))
    assert (scene.image.dtype, scene.truth.dtype) == (np.float32, np.uint8)


def test_the_middle_of_a_blurred_edge_has_no_truth(tmp_path):
    mask = OBJECT * 255
    mask[5, 4:7] = 20, 128, 240
    assert one_pair(tmp_path, mask).truth[5, 3:8].tolist() == [0, 0, NODATA, 1, 1]


@pytest.mark.parametrize("grey", [PHOTO[..., 0], PHOTO[..., 0].astype(np.uint16) * 257])
def test_grey_is_repeated_on_the_scale_of_colour(tmp_path, grey):
    np.testing.assert_allclose(one_pair(tmp_path, OBJECT, grey).image, [PHOTO[..., 0]] * 3, 1e-6)


def test_a_photo_is_as_it_is_displayed(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "a.jpg", exif=exif)
    scene = read_folder(save(tmp_path, {"a.png": OBJECT}))[0]
    assert scene.image.shape == (3, 20, 30)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"images/b.png": PHOTO}, "no mask of the same name for b.png"),
        ({"images/b.png": PHOTO, "masks/b.png": OBJECT.T}, "b.png is 30×20 pixels.* 20×30"),
        ({"images/A.jpg": PHOTO}, "same name; keep one"),
        ({"labels/a.png": OBJECT}, "the folders masks, labels"),
    ],
)
def test_a_fault_is_named_from_the_headers(tmp_path, monkeypatch, files, cause):
    save(tmp_path, {"images/a.png": PHOTO, "masks/a.png": OBJECT, **files})
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("decoded"))
    with pytest.raises(InputError, match=cause):
        read_folder(tmp_path)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "holds no images"),
        ({"a.png": PHOTO}, "needs the folders images and masks"),
        ({"a.jpg": PHOTO, "a.png": OBJECT, "b.png": PHOTO}, "no mask of the same name for b.png"),
        ({"a.jpg": PHOTO, "a.png": OBJECT + OBJECT[::-1]}, "a.png: has 3 classes"),
    ],
)
def test_other_folders_are_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_folder(save(tmp_path, files))


def test_most_files_are_read_only_when_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "TRIED", 1)
    save(tmp_path, {"a.jpg": PHOTO, "a.png": OBJECT, "b.jpg": PHOTO, "b.png": OBJECT})
    (tmp_path / "b.jpg").write_bytes((tmp_path / "b.jpg").read_bytes()[:-200])
    pairs = read_folder(tmp_path)
    for copy in (pairs, pairs.carried()):
        with pytest.raises(InputError, match=f"{tmp_path / 'b.jpg'}: not a whole"):
            copy[1]


def test_a_carried_collection_needs_no_files(tmp_path):
    pairs = read_folder(save(tmp_path / "set", {"images/a.png": PHOTO, "masks/a.png": OBJECT}))
    carried, first, digest = pickle.dumps(pairs.carried()), pairs[0], pairs.digest()
    assert len(pickle.dumps(pairs)) < PHOTO.nbytes < len(carried)
    shutil.rmtree(tmp_path / "set")
    there = pickle.loads(carried)
    assert (there.names, there.digest(), there[0].digest()) == (["a"], digest, first.digest())


def test_the_digest_follows_the_content_and_not_the_place(tmp_path):
    masks = {"here": OBJECT, "there": OBJECT, "other": 1 - OBJECT}
    here, there, other = (
        read_folder(save(tmp_path / name, {"a.jpg": PHOTO, "a.png": mask})).digest()
        for name, mask in masks.items()
    )
    assert here == there != other
