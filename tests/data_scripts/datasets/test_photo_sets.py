"""The published sets of photos, and their download from archives laid out as their origins are."""

import csv
import dataclasses
import io

import numpy as np
import pytest
from PIL import Image

from pdseg.core.errors import InputError
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.catalogue import CATALOGUE
from pdseg.data_scripts.datasets import photo_sets
from pdseg.data_scripts.datasets.dataset import fingerprint
from pdseg.data_scripts.datasets.gather import checksum
from pdseg.data_scripts.scene import NODATA
from tests.data_scripts.samples import write_files, zipped


def encoded(image, kind):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


def offer(server, name, *archives, **changes):
    """Serve the archives as the origins of a data set."""
    names = [f"{place}.zip" for place in range(len(archives))]
    server.files.update(zip(names, map(zipped, archives), strict=True))
    origins = tuple(server.url + each for each in names)
    catalogue.CATALOGUE[name] = dataclasses.replace(CATALOGUE[name], origins=origins, **changes)


@pytest.mark.parametrize(
    ("name", "shape", "box"),
    [("zebra", (240, 320), (20, 20, 300, 220)), ("motorbike", (120, 160), (10, 10, 150, 110))],
)
def test_the_papers_photos(real_data, name, shape, box):
    scene, dataset = catalogue.load(name), CATALOGUE[name]
    assert (scene.name, scene.image.shape, scene.box) == (name, (3, *shape), box)
    assert (scene.truth == NODATA).all() and scene.valid.all()
    assert {n: checksum(real_data / dataset.folder / n) for n in dataset.files} == dataset.files


def test_camvid(real_data):
    frames = catalogue.load("camvid")
    assert (len(frames), frames.training, frames.names[-1]) == (62, 47, "0001TP_008520")
    whole = np.array(Image.open(real_data / "camvid/images/0001TP_008520.png"))
    np.testing.assert_array_equal(frames[61].image, whole[::2, ::2][:176].transpose(2, 0, 1))
    assert np.mean([frame.truth.mean() for frame in frames]) == pytest.approx(0.09, abs=0.003)
    assert fingerprint(frames) == CATALOGUE["camvid"].pixels


def test_ecssd(real_data):
    photos = catalogue.load("ecssd")
    assert (len(photos), photos.training) == (963, 763)
    assert photos.names == sorted(path.stem for path in (real_data / "ecssd/images").iterdir())
    assert photos[5].image.shape == (3, 192, 256) and set(photos[5].truth.flat) == {0, 1}


def test_grabcut_is_rebuilt_from_its_originals(real_data, server):
    first, boxes = {}, {}
    for folder, original in (("images", "data_GT"), ("masks", "boundary_GT")):
        for path in (real_data / "grabcut" / folder).iterdir():
            stem = f"ritm/datasets/GrabCut/{original}/{path.stem.replace('124084', '124080')}"
            if path.suffix == ".jpg":
                first[f"{stem}.JPG"] = path.read_bytes()
            else:
                first[f"{stem}.bmp"] = encoded(Image.open(path), "BMP")
    for row in csv.DictReader((real_data / "grabcut/boxes.csv").read_text().splitlines()):
        if row["source"] == "published":
            text = f"{int(row['x0']) + 1} {int(row['y0']) + 1} {row['x1']} {row['y1']}\n"
            boxes[f"course/project1/bboxes/{row['name']}.txt"] = text.encode()
            boxes[f"course/project1/bboxes-tight/{row['name']}.txt"] = b"1 1 2 2"
            boxes[f"course/project1/data_GT/{row['name']}.jpg"] = b"the course's own copy"
    offer(server, "grabcut", first, boxes)
    photos, stored = catalogue.load("grabcut"), CATALOGUE["grabcut"].read(real_data / "grabcut")
    assert len(photos) == 50
    mixed = 0
    for photo, expected in zip(photos, stored, strict=True):
        assert (photo.digest(), photo.box) == (expected.digest(), expected.box)
        x0, y0, x1, y1 = photo.box
        assert max(photo.truth.shape) == 320
        assert np.count_nonzero(photo.truth[y0:y1, x0:x1]) == np.count_nonzero(photo.truth)
        mixed += (photo.truth == NODATA).any()
    assert mixed == 42


def simulated_camvid(cars):
    labels = np.zeros((360, 480), np.uint8)
    labels[:cars, :20], labels[200:] = 8, 11
    name = "0001TP_006690.png"
    return {
        f"SegNet/CamVid/train/{name}": encoded(Image.new("RGB", (480, 360), (1, 2, 3)), "PNG"),
        f"SegNet/CamVid/trainannot/{name}": encoded(Image.fromarray(labels), "PNG"),
        f"SegNet/CamVid/test/{name}": b"another",
    }


ONE_FRAME = dict(list(photo_sets.CAMVID.items())[:2])


def test_namesakes_are_told_apart_by_their_folders(server, cache):
    offer(server, "camvid", simulated_camvid(10), files=ONE_FRAME, pixels=None)
    (frame,) = catalogue.load("camvid")
    assert frame.image[:, 0, 0].tolist() == [1, 2, 3] and frame.truth.sum() == 5 * 10
    assert sorted(path.parent.name for path in cache.rglob("*.png")) == ["images", "labels"]


def test_other_labels_are_not_taken_for_the_published_ones(server, cache, tmp_path):
    offer(server, "camvid", simulated_camvid(10), files=ONE_FRAME)
    given = write_files(tmp_path / "given", simulated_camvid(10))
    for attempt in (lambda: catalogue.load("camvid"), lambda: catalogue.add("camvid", [given])):
        with pytest.raises(InputError, match="not the published data"):
            attempt()
    assert list(cache.iterdir()) == []


def test_ecssds_originals_are_resized_on_reading(server):
    mask = Image.new("L", (300, 400))
    mask.paste(255, (0, 0, 150, 100))
    archive = {
        "ECSSD/images/0003.jpg": encoded(mask.convert("RGB"), "JPEG"),
        "ECSSD/ground_truth_mask/0003.png": encoded(mask, "PNG"),
        "results/ECSSD_results/0003.png": b"a prediction",
    }
    offer(server, "ecssd", archive, files=dict(list(photo_sets.ECSSD.items())[:2]))
    (photo,) = catalogue.load("ecssd")
    expected = np.zeros((192, 256))
    expected[:48, :128] = 1
    np.testing.assert_array_equal(photo.truth, expected)
    np.testing.assert_array_equal(photo.image[1] > 127, expected)


def test_a_long_list_of_missing_files_is_cut_short(tmp_path):
    with pytest.raises(InputError, match="and 1920 more") as caught:
        catalogue.add("ecssd", [write_files(tmp_path / "given", {"notes.txt": b""})])
    assert len(str(caught.value)) < 600
