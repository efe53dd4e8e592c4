"""Memory limits."""

import pytest

from mne_cumulative import _resources
from mne_cumulative._resources import check_memory

MB = 2**20


@pytest.mark.parametrize(
    "line, folder, files, prefix",
    [
        ("0::/job/step", "job", ("max", "current"), ""),
        ("0::/outside/the/container", "", ("max", "current"), ""),
        ("4:memory:/job", "memory/job", ("limit_in_bytes", "usage_in_bytes"), "total_"),
    ],
)
def test_control_groups(monkeypatch, tmp_path, line, folder, files, prefix):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "memory/job").mkdir(parents=True)
    for name, text in dict(max="max\n", current="1\n", stat="").items():
        (tmp_path / f"job/step/memory.{name}").write_text(text)
    texts = 100 * MB, 70 * MB, f"anon 5\n{prefix}inactive_file {20 * MB}"
    for name, text in zip((*files, "stat"), texts, strict=True):
        (tmp_path / folder / f"memory.{name}").write_text(f"{text}\n")
    (tmp_path / "own").write_text(f"2:cpu,cpuacct:/\n{line}\n")
    monkeypatch.setattr(_resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(_resources, "_OWN_CGROUPS", tmp_path / "own")
    assert _resources.free_memory() == 50 * MB
    with pytest.raises(MemoryError, match="Use less"):
        check_memory(51 * MB, "This", "Use less.")


@pytest.mark.parametrize(
    "variables",
    [dict(MEM_PER_NODE="20"), dict(MEM_PER_CPU="10", CPUS_ON_NODE="2")],
)
def test_slurm_limits(monkeypatch, variables):
    check_memory(21 * MB, "This", "")
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    with pytest.raises(MemoryError):
        check_memory(21 * MB, "This", "")
