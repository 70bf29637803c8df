import pytest

from pdseg.core.errors import InputError
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.datasets import download
from tests.data_scripts.samples import FILES, SCENE, files_in, register_toy, zipped

STORED = {f"toys/toy/{name}": data for name, data in FILES.items()}


def assert_fails(cache, cause):
    with pytest.raises(InputError, match=cause) as caught:
        catalogue.load("toy")
    message = str(caught.value)
    assert "`pdseg data add toy" in message
    assert "\n" not in message and "partial" not in message
    assert list(cache.glob("*")) == []


@pytest.mark.parametrize("tells_size", [True, False])
def test_files_are_downloaded_once_with_progress(server, cache, tells_size):
    server.tells_size = tells_size
    reports = []
    for _ in range(2):
        scene = catalogue.load("toy", lambda *report: reports.append(report))
        assert scene.digest() == SCENE.digest()
    assert len(server.requests) == len(FILES)
    assert files_in(cache) == STORED
    size = len(FILES["toy_2.bmp"])
    assert [report[1:] for report in reports if report[0] == "toy_2.bmp"] == [
        (done, size if tells_size else None) for done in (0, 2**16, size)
    ]


def test_only_the_named_members_of_an_archive_are_kept(server, cache, monkeypatch):
    members = {f"Toy data/{name.upper()}": data for name, data in FILES.items()}
    server.files["toy.zip"] = zipped({**members, "notes.txt": b"", "__MACOSX/._toy_1.bmp": b""})
    register_toy(monkeypatch, server.url + "toy.zip")
    assert catalogue.load("toy").digest() == SCENE.digest()
    assert files_in(cache) == STORED


@pytest.mark.parametrize("origin", ["", "toy.zip"])
def test_a_wrong_checksum_stores_nothing(server, cache, monkeypatch, origin):
    server.files["toy_2.bmp"] = FILES["toy_1.bmp"]
    server.files["toy.zip"] = zipped(server.files)
    register_toy(monkeypatch, server.url + origin)
    assert_fails(cache, "checksum of toy_2.bmp")


@pytest.mark.parametrize(("tells_size", "cause"), [(True, "short at 900 of"), (False, "checksum")])
def test_a_broken_connection_stores_nothing(server, cache, tells_size, cause):
    server.stops_at, server.tells_size = 900, tells_size
    assert_fails(cache, cause)
    server.stops_at = None
    assert catalogue.load("toy").digest() == SCENE.digest()


def test_a_missing_last_file_stores_nothing(server, cache):
    del server.files["toy_gt.bmp"]
    assert_fails(cache, r"toy_gt.bmp did not arrive \(HTTP 404 Not Found\)")


def test_a_web_page_in_place_of_an_archive_stores_nothing(server, cache, monkeypatch):
    server.files["toy.zip"] = b"<html>Please sign in</html>"
    register_toy(monkeypatch, server.url + "toy.zip")
    assert_fails(cache, ": toy.zip is not a whole zip archive")


def test_a_silent_server_times_out(server, cache, monkeypatch):
    server.shutdown()  # it still listens, and answers nothing
    monkeypatch.setattr(download, "TIMEOUT", 0.05)
    assert_fails(cache, "timed out")


def test_a_download_has_a_size_limit(server, cache, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", 1000)
    assert_fails(cache, "limit of 1,000 bytes")


def test_downloads_can_be_forbidden(server, cache, monkeypatch):
    monkeypatch.setenv("PDSEG_DOWNLOAD", "0")
    assert_fails(cache, f"PDSEG_DOWNLOAD=0.*{server.url}")
    assert server.requests == []


def test_nothing_is_in_place_until_the_end_and_an_interruption_cleans_up(server, cache):
    def interrupt(name, done, total):
        assert not (cache / "toys").exists()
        if name == "toy_gt.bmp" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        catalogue.load("toy", interrupt)
    assert list(cache.iterdir()) == []


def test_two_downloads_may_overlap(server, cache):
    def meanwhile(name, done, total):
        if name == "toy_gt.bmp" and done == total:
            assert catalogue.load("toy").digest() == SCENE.digest()

    assert catalogue.load("toy", meanwhile).digest() == SCENE.digest()
    assert len(server.requests) == 2 * len(FILES)
    assert files_in(cache) == STORED
