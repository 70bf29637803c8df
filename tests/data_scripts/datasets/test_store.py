"""Finding data sets, and adding them from the user's files."""

import pytest

from pdseg.core.errors import InputError, PdsegError
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.datasets import download, store
from tests.data_scripts import samples
from tests.data_scripts.samples import BEFORE, CHANGED, FILES, SCENE, bmp, files_in, write_files


@pytest.fixture(autouse=True)
def _toy(monkeypatch):
    samples.register_toy(monkeypatch)


@pytest.fixture
def given(tmp_path):
    return tmp_path / "my files"


def test_pdseg_data_comes_first_and_is_never_written(tmp_path, given, cache, monkeypatch):
    own = write_files(tmp_path / "own/toys/toy", {"toy_1.bmp": FILES["toy_1.bmp"]})
    monkeypatch.setenv("PDSEG_DATA", str(tmp_path / "own"))
    catalogue.add("toy", [write_files(given, FILES)])
    assert list(files_in(own)) == ["toy_1.bmp"]
    assert catalogue.obtain("toy") == cache / "toys/toy"
    write_files(own, FILES)
    assert catalogue.obtain("toy") == own


def test_the_default_cache_is_the_users(monkeypatch, tmp_path):
    monkeypatch.delenv("PDSEG_CACHE")
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: str(tmp_path / name))
    assert store.cache_folder() == tmp_path / "pdseg"


@pytest.mark.parametrize("form", ["files", "folder", "archive", "both"])
def test_add_takes_each_form_in_any_letter_case(given, cache, form):
    files = {f"deep/er/{name.upper()}": data for name, data in FILES.items()}
    write_files(given, {**files, "toy.ZIP": samples.zipped(files)})
    sources = {
        "files": [given / name for name in reversed(files)],
        "folder": [given],
        "archive": [given / "toy.ZIP"],
        "both": [given, given / "toy.ZIP"],
    }
    assert files_in(catalogue.add("toy", sources[form])) == FILES
    assert catalogue.load("toy").digest() == SCENE.digest()
    assert [path.name for path in cache.iterdir()] == ["toys"]


def test_files_saved_again_with_the_same_pixels_are_accepted(given):
    again = {"toy_1.bmp": bmp(BEFORE, "RGB"), "toy_gt.bmp": bmp(CHANGED, "1")}
    catalogue.add("toy", [write_files(given, FILES | again)])
    assert catalogue.load("toy").digest() == SCENE.digest()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"toy_gt.bmp": None}, "no toy_gt.bmp in .*my files;"),
        ({"toy_2.bmp": b""}, "my files/toy_2.bmp: not a whole"),
        ({"toy_2.bmp": FILES["toy_2.bmp"][:-500]}, "my files/toy_2.bmp: not a whole"),
        ({"toy_2.bmp": bmp(BEFORE[:9])}, "my files/toy_2.bmp: its image is 1×9×270"),
        ({"toy_1.bmp": bmp(BEFORE[:9])}, "my files/toy_1.bmp: not the published data"),
        ({"toy_2.bmp": FILES["toy_1.bmp"]}, "my files/toy_2.bmp: not the published data"),
        ({"toy_gt.bmp": FILES["toy_1.bmp"]}, "my files/toy_gt.bmp: a mask should hold 0 and one"),
        ({"toy_1.bmp": b"a", "old/toy_1.bmp": b"b"}, "toy_1.bmp and .*toy_1.bmp differ"),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(tmp_path, given, cache, changes, cause):
    catalogue.add("toy", [write_files(tmp_path / "good", FILES)])
    earlier = sorted(cache.rglob("*")), files_in(cache)
    write_files(given, {name: data for name, data in (FILES | changes).items() if data is not None})
    with pytest.raises(InputError, match=cause) as caught:
        catalogue.add("toy", [given])
    assert "\n" not in str(caught.value) and "partial" not in str(caught.value)
    assert (sorted(cache.rglob("*")), files_in(cache)) == earlier


def test_the_checksum_decides_between_namesakes(given):
    write_files(given, {**FILES, "a/toy_gt.bmp": b"other", "z/toy_gt.bmp": b"other"})
    assert files_in(catalogue.add("toy", [given])) == FILES


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-100], "not a whole zip archive"),
        (lambda data: data[:500] + bytes(50) + data[550:], "toy.zip/toy_1.bmp .it is damaged"),
    ],
)
def test_a_damaged_archive_is_refused(given, cache, damage, cause):
    write_files(given, {"toy.zip": damage(samples.zipped(FILES))})
    with pytest.raises(InputError, match=cause):
        catalogue.add("toy", [given / "toy.zip"])
    assert list(cache.iterdir()) == []


def test_paths_in_an_archive_do_not_decide_where_files_go(tmp_path, given):
    members = dict(zip(["../toy_1.bmp", "a\\toy_2.bmp", "toy_gt.bmp"], FILES.values(), strict=True))
    write_files(given, {"toy.zip": samples.zipped({**members, "../stray": b"x"})})
    catalogue.add("toy", [given / "toy.zip"])
    assert set(files_in(tmp_path)) == {"my files/toy.zip", *(f"cache/toys/toy/{n}" for n in FILES)}


def test_a_member_has_a_size_limit(given, cache, monkeypatch):
    write_files(given, {"toy.zip": samples.zipped(FILES | {"toy_2.bmp": bytes(10**6)})})
    monkeypatch.setattr(download, "MAX_BYTES", 10**5)
    with pytest.raises(InputError, match=r"toy_2\.bmp is larger than the limit of 100,000 bytes"):
        catalogue.add("toy", [given / "toy.zip"])
    assert list(cache.iterdir()) == []


def test_a_damaged_stored_file_is_named_and_add_repairs_it(given):
    folder = catalogue.add("toy", [write_files(given, FILES)])
    (folder / "toy_2.bmp").write_bytes(b"BM")
    with pytest.raises(InputError, match=r"toy_2\.bmp: not a whole.*pdseg data download toy"):
        catalogue.load("toy")
    catalogue.add("toy", [given])
    assert catalogue.load("toy").digest() == SCENE.digest()


def test_a_cache_that_cannot_be_written_names_the_setting(given, cache):
    cache.write_text("a file in the way")
    with pytest.raises(PdsegError, match="set PDSEG_CACHE"):
        catalogue.add("toy", [write_files(given, FILES)])
