import pytest

from neverreal import cores


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, [1.5]),
        ("0::/", {"cpu.max": "max 100000\n"}, []),
        ("0::/a/b", {"a/b/cpu.max": "400000 100000", "a/cpu.max": "200000 100000"}, [4, 2]),
        ("3:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "50000"}, [0.5]),
        ("3:cpu,cpuacct:/\n2:memory:/", {"cpu/cpu.cfs_quota_us": "-1"}, []),
    ],
)
def test_quotas_of_both_cgroup_versions(tmp_path, membership, files, expected):
    for name, text in {"self": membership, "cpu/cpu.cfs_period_us": "100000", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cores.cgroup_quotas(tmp_path, tmp_path / "self")) == expected


def test_a_fraction_of_a_core_counts_as_one(monkeypatch):
    monkeypatch.setattr(cores, "cgroup_quotas", lambda *_: [0.5])
    assert cores.available_cores() == 1
