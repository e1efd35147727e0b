import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from bayesdecide.inputs import cgroups
from bayesdecide.inputs.limits import require_memory


def test_more_than_the_machine_has_is_refused_with_the_remedy():
    require_memory(50e6, "the draws", "ask for fewer")
    with pytest.raises(MemoryError, match=r"The draws would take 1,000,000.00 GB.*Ask for fewer\.$"):
        require_memory(1e15, "the draws", "ask for fewer")


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced address-space limit")
def test_a_memory_cap_is_respected():
    code = """
import resource
from bayesdecide.inputs.limits import require_memory
resource.setrlimit(resource.RLIMIT_AS, (400_000_000, 400_000_000))
require_memory(100e6, "the first", "")
require_memory(399e6, "the second", "")
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MemoryError: The second would take 0.40 GB" in result.stderr


V1, V2, UNLIMITED = "memory.limit_in_bytes", "memory.max", 2**63 - 4096
# The process's groups, the group at the top of what is mounted, the files there, and the gigabytes allowed of 64.
SYSTEMS = {
    "version 2 container": ("0::/", "/", {f"two/{V2}": 2 * 10**9}, 2),
    "version 2 without a limit": ("0::/job", "/", {f"two/job/{V2}": "max"}, 64),
    "a parent's lower limit": (
        "0::/pod/job/step",
        "/",
        {f"two/pod/{V2}": 3 * 10**9, f"two/pod/job/{V2}": 5 * 10**9, f"two/pod/job/step/{V2}": "max"},
        3,
    ),
    "another group's limit": ("0::/job", "/", {f"two/other/{V2}": 10**9}, 64),
    "version 1 job": (
        "5:cpu,cpuacct:/other\n4:memory:/job\n0::/",
        "/",
        {f"one/{V1}": UNLIMITED, f"one/job/{V1}": 4 * 10**9, f"one/other/{V1}": 10**9},
        4,
    ),
    "version 1 container": ("4:memory:/docker/ab12", "/docker/ab12", {f"one/{V1}": 2 * 10**9}, 2),
    "a group inside a container": (
        "4:memory:/docker/ab12/job",
        "/docker/ab12",
        {f"one/{V1}": 8 * 10**9, f"one/job/{V1}": 6 * 10**9},
        6,
    ),
    "version 1 without a limit": ("4:memory:/", "/", {f"one/{V1}": UNLIMITED}, 64),
    "unreadable groups": ("nonsense", "/", {}, 64),
    "no groups": (None, "/", {}, 64),
}


@pytest.mark.parametrize(("groups", "top", "files", "allowed"), SYSTEMS.values(), ids=SYSTEMS)
def test_the_limit_is_the_containers(groups, top, files, allowed, tmp_path, monkeypatch):
    mounts = (
        "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
        f"40 22 0:36 {top} {tmp_path}/one rw,relatime master:9 - cgroup cgroup rw,memory\n"
        f"46 22 0:42 {top} {tmp_path}/two rw,relatime - cgroup2 cgroup2 rw"
    )
    for name, content in (files | ({"cgroup": groups, "mountinfo": mounts} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * 10**9))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=10**9, vms=10**9))
    require_memory((allowed - 1.01) * 1e9, "the draws", "ask for fewer")
    with pytest.raises(MemoryError, match=f"can have {allowed - 1}.00 GB more"):
        require_memory((allowed - 0.99) * 1e9, "the draws", "ask for fewer")
