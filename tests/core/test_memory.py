from types import SimpleNamespace

import psutil
import pytest
import torch

from pdseg.core import memory
from pdseg.core.memory import cgroup_limits, fits, total_memory


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/\n", {"memory.max": "5\n"}, [5]),
        ("0::/job/step\n", {"job/step/memory.max": "max\n", "job/memory.max": "7\n"}, [7]),
        ("4:memory:/docker/a\n3:cpu:/\n", {"memory/memory.limit_in_bytes": "9\n"}, [9]),
        ("0::/\n", {}, []),
    ],
)
def test_cgroup_limits(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cgroup_limits(tmp_path) == expected


def test_a_system_without_cgroups_has_no_limit(tmp_path):
    assert cgroup_limits(tmp_path) == []


def test_the_total_is_at_most_the_machines():
    assert 0 < total_memory(torch.device("cpu")) <= psutil.virtual_memory().total


@pytest.mark.parametrize(
    ("free", "cached", "expected"), [(900, 0, True), (100, 0, False), (100, 700, True)]
)
def test_on_a_gpu_only_free_and_cached_memory_is_room(monkeypatch, free, cached, expected):
    cuda = SimpleNamespace(
        mem_get_info=lambda device: (free, 1000),
        memory_reserved=lambda device: 100 + cached,
        memory_allocated=lambda device: 100,
    )
    monkeypatch.setattr(memory, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(memory, "total_memory", lambda device: 1000)
    assert fits(300, torch.device("cuda", 0)) == expected
