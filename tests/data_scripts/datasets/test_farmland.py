import numpy as np
import pytest
from scipy import ndimage

from pdseg.data_scripts import catalogue, simulate_farmland

DATASET = catalogue.CATALOGUE["farmland"]


def test_it_is_small_credited_and_called_simulated(monkeypatch):
    monkeypatch.delenv("PDSEG_DATA", raising=False)
    folder = catalogue.obtain("farmland")
    assert (folder / "farmland.npz").stat().st_size <= 2_000_000
    assert "CC BY 3.0" in DATASET.credit and "CC BY 3.0" in (folder / "CREDIT.md").read_text()
    assert DATASET.simulated and "simulated" in DATASET.title
    scene = catalogue.load("farmland")
    assert scene.image.shape == scene.before.shape == (32, 145, 145)
    assert scene.image.dtype == scene.before.dtype == np.float32
    assert scene.valid.all() and set(np.unique(scene.truth)) == {0, 1}
    assert scene.truth.mean() == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize("standardised", [False, True])
def test_differencing_with_otsu_helps_and_does_not_solve_it(standardised):
    scene = catalogue.load("farmland")
    dates = np.array([scene.before, scene.image], dtype=float)
    if standardised:
        dates -= dates.mean(axis=(2, 3), keepdims=True)
        dates /= dates.std(axis=(2, 3), keepdims=True)
    magnitude = ndimage.gaussian_filter(np.linalg.norm(dates[1] - dates[0], axis=0), sigma=1)
    values = np.sort(magnitude - magnitude.mean(), axis=None)
    below = np.arange(1, values.size)
    between_classes = np.cumsum(values)[:-1] ** 2 / (below * (values.size - below))
    found = magnitude - magnitude.mean() > values[between_classes.argmax()]
    iou = (found & (scene.truth == 1)).sum() / (found | (scene.truth == 1)).sum()
    assert iou == pytest.approx(0.78 if standardised else 0.715, abs=0.005)


def test_the_embedded_file_is_what_the_script_builds(real_data, tmp_path):
    simulate_farmland.build(tmp_path / "farmland.npz")
    built, embedded = DATASET.read(tmp_path), catalogue.load("farmland")
    np.testing.assert_array_equal(built.truth, embedded.truth)
    for new, old in ((built.before, embedded.before), (built.image, embedded.image)):
        assert np.isclose(new, old, rtol=1e-6).mean() > 0.9999  # a tie may round either way


def test_the_first_date_is_the_real_one(real_data):
    original = catalogue.load("indian_pines").image
    before = catalogue.load("farmland").before
    for band, averaged in ((before[0], original[:7]), (before[-1], original[-6:])):
        assert np.abs(band - averaged.mean(axis=0)).max() < np.ptp(band) / 200
