import subprocess
import sys

import pytest
from typer.testing import CliRunner

from pdseg.cli.data import app
from pdseg.core.errors import InputError
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.datasets import store
from tests.data_scripts import samples


def data(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def places():
    rows = data("list").stdout.partition("\n\n")[0].splitlines()
    return dict(row.split()[:2] for row in rows)


def test_the_list_is_the_default_and_writes_nothing(monkeypatch):
    monkeypatch.delenv("PDSEG_DATA", raising=False)
    result = data()
    assert (result.exit_code, result.stdout) == (0, data("list").stdout)
    assert "simulated" in result.stdout.splitlines()[0]
    assert places() == dict.fromkeys(catalogue.CATALOGUE, "missing") | dict.fromkeys(
        ["farmland", "basin"], "embedded"
    )
    assert not store.cache_folder().exists()


def test_a_bar_shows_only_while_something_is_downloaded(monkeypatch):
    with samples.serving(monkeypatch):
        first, second = data("download", "toy"), data("download", "toy")
        assert places() == {"toy": "cached"}
    assert all(name in first.stderr for name in samples.FILES)
    assert second.stderr == ""
    assert first.stdout == second.stdout
    assert "Credit: nobody" in first.stdout


def test_a_typo_is_refused_before_any_download(monkeypatch):
    with samples.serving(monkeypatch) as server, pytest.raises(InputError, match="mean 'toy'"):
        data("download", "toy", "tooy")
    assert server.requests == []


def test_add_says_where_the_files_went_and_which_copy_is_used(monkeypatch, tmp_path):
    samples.register_toy(monkeypatch)
    own = samples.write_files(tmp_path / "own/toys/toy", samples.FILES)
    assert f"toy is in {store.cache_folder()}" in data("add", "toy", *own.iterdir()).stdout
    assert places()["toy"] == "cached"
    monkeypatch.setenv("PDSEG_DATA", str(tmp_path / "own"))
    assert f"runs use the copy in {own}" in data("add", "toy", own).stdout
    assert places()["toy"] == "PDSEG_DATA"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "otawa", "."], "did you mean 'ottawa'"),
        (["add", "farmland", "."], "nothing to add"),
        (["add", "ottawa", "nowhere.zip"], "nowhere.zip does not exist"),
        (["download", "ottawa"], "Ottawa_dataset.zip and run `pdseg data add ottawa PATH`"),
    ],
)
def test_bad_input(monkeypatch, arguments, cause):
    monkeypatch.delenv("PDSEG_DATA", raising=False)
    with pytest.raises(InputError, match=cause):
        data(*arguments)


def test_imports_are_light():
    code = """
import sys, pdseg.cli.data
assert "numpy" not in sys.modules
from pdseg.data_scripts.catalogue import load
load("farmland")
assert not {"torch", "scipy", "rasterio", "h5py"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
