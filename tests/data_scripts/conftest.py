import pytest

from pdseg.data_scripts.datasets import store
from tests.data_scripts import samples


@pytest.fixture
def cache():
    return store.cache_folder()


@pytest.fixture
def server(monkeypatch):
    with samples.serving(monkeypatch) as server:
        yield server
