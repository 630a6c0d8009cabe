"""What a machine offers, from the files and variables that each kind of system has."""

import pytest

from dropscout.search.workers.gpus import Gpu, gpu_device, gpu_maker
from dropscout.search.workers.limits import cgroup_cores, cgroup_memory, slurm_limits
from dropscout.search.workers.machine import Node, with_freest_cards

GIB = 2**30


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(text).format(root=root) + "\n")


def test_an_ancestors_limit_holds_in_version_2(tmp_path):
    files = {
        "cgroup": "0::/slurm/job_7/step_0",
        "mountinfo": "30 23 0:26 / {root}/fs rw,nosuid shared:4 - cgroup2 cgroup2 rw",
        "fs/slurm/job_7/cpu.max": "450000 100000",
        "fs/slurm/job_7/memory.max": 8 * GIB,
        "fs/slurm/job_7/memory.current": 5 * GIB,
        "fs/slurm/job_7/memory.stat": f"anon {GIB}\ninactive_file {3 * GIB}\nactive_file {GIB}",
        "fs/slurm/job_7/step_0/cpu.max": "max 100000",
        "fs/slurm/job_7/step_0/memory.max": "max",
    }
    lay_out(tmp_path, files)
    assert (list(cgroup_cores(tmp_path)), list(cgroup_memory(tmp_path))) == ([4], [7 * GIB])


def test_a_container_sees_its_own_part_of_version_1(tmp_path):
    files = {
        "cgroup": "4:memory:/docker/abc/job\n3:cpu,cpuacct:/docker/abc\n2:cpuset:/other",
        "mountinfo": "1 2 0:3 /docker/abc {root}/memory ro - cgroup cgroup rw,memory\n"
        "1 2 0:4 /docker/abc {root}/cpu ro master:9 - cgroup cgroup rw,cpu,cpuacct",
        "cpu/cpu.cfs_quota_us": 50_000,
        "cpu/cpu.cfs_period_us": 100_000,
        "memory/job/memory.limit_in_bytes": 3 * GIB,
        "memory/job/memory.usage_in_bytes": GIB,
        "memory/job/memory.stat": "total_inactive_file 0",
    }
    lay_out(tmp_path, files)
    assert (list(cgroup_cores(tmp_path)), list(cgroup_memory(tmp_path))) == ([1], [2 * GIB])
    assert list(cgroup_cores(tmp_path / "a system without /proc")) == []


@pytest.mark.parametrize(
    ("variables", "limits"),
    [
        ({"MEM_PER_NODE": 4096}, (0, 0)),
        ({"CPUS_ON_NODE": 8, "MEM_PER_NODE": 0}, (8, 0)),
        ({"CPUS_ON_NODE": 8, "CPUS_PER_TASK": 4, "MEM_PER_NODE": 4096}, (8, 4 * GIB)),
        ({"CPUS_ON_NODE": 8, "CPUS_PER_TASK": 4, "STEP_ID": 0, "MEM_PER_CPU": 512}, (4, 2 * GIB)),
    ],
)
def test_slurms_grant_is_read(variables, limits):
    assert slurm_limits({f"SLURM_{name}": str(n) for name, n in variables.items()}) == limits


@pytest.mark.parametrize(
    ("system", "processor", "present", "maker", "device"),
    [
        ("linux", "x86_64", [], None, "cuda"),
        ("linux", "aarch64", ["/dev/nvidiactl", "/dev/kfd"], "NVIDIA", "cuda"),
        ("linux", "x86_64", ["/dev/kfd"], "AMD", "cuda"),
        ("win32", "AMD64", ["nvidia-smi"], "NVIDIA", "cuda"),
        ("darwin", "arm64", [], "Apple", "mps"),
        ("darwin", "x86_64", [], None, "mps"),
    ],
)
def test_each_systems_gpus_are_looked_for(system, processor, present, maker, device):
    assert gpu_maker(system, processor, present.__contains__) == maker
    assert gpu_device(system) == device


def test_cards_that_others_occupy_are_left_to_them():
    cards = [Gpu("4", 2, 80), Gpu("5", 50, 80), Gpu("6", 60, 80, True), Gpu("7", 80, 80, True)]
    node = Node(8, 4, GIB, cards, "NVIDIA")
    chosen = with_freest_cards(node, None)
    assert ([card.id for card in chosen.cards], chosen.gpus, chosen.gpu_memory) == (
        ["5", "7"],
        2,
        50,
    )
    assert "GPU 4, 6" in chosen.notices[0]
    assert with_freest_cards(node, 1).cards == [cards[3]]
    assert with_freest_cards(Node(8, 1, GIB, cards[:1]), None).gpus == 1
