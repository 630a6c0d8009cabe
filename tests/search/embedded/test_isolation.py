"""One script, run as a user would: what reaches its trainings, and what leaves the machine."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.commands import rows, write

FILES = {
    "zoo.py": """
        MODELS = {}
        WIDTH = 8
        UNSET = object()

        class Config:
            depth = 1

        def register(function):
            MODELS[function.__name__] = function
            return function

        def build(name, seed=UNSET):
            assert seed is UNSET
            return MODELS[name](), WIDTH, Config.depth
    """,
    "plugin.py": "import zoo\n\n@zoo.register\ndef imported():\n    return 'imported'",
    "hook.py": "def add(_):\n    return {'env_vars': {'FOR_CLUSTERS': '1'}}",
    "script.py": """
        import os, site, sys
        import ray  # A notebook may have imported Ray before we can configure it.
        import torch
        import dropscout, plugin, zoo

        with open("top_level_runs", "a") as file:
            file.write("x")
        torch.set_default_dtype(torch.float64)
        torch.set_float32_matmul_precision("medium")
        os.environ["FROM_SCRIPT"] = "yes"
        places = os.environ["HOME"], site.getuserbase()
        zoo.WIDTH, zoo.Config.depth = 64, 3

        @zoo.register
        def local():
            return "local"

        def ones(self):
            torch.nn.init.ones_(self.weight)

        torch.nn.Linear.reset_parameters = ones

        def train(trial):
            # The second is where `pip install --user` puts packages.
            assert (os.environ["HOME"], site.getuserbase()) == places
            logs = os.listdir(ray._private.worker._global_node.get_logs_dir_path())
            # So the process that was warmed is the one that trains.
            assert sum(name.startswith("python-core-worker") for name in logs) == 1
            daemons = "monitor", "dashboard", "log_monitor", "runtime_env_agent"
            assert not {f"{name}.log" for name in daemons} & set(logs)
            assert torch.zeros(1).dtype == torch.float64
            assert torch.get_float32_matmul_precision() == "medium"
            assert torch.backends.cudnn.deterministic
            assert (os.environ["FROM_SCRIPT"], sys.argv[1:]) == ("yes", ["--fast"])
            assert zoo.build("imported") == ("imported", 64, 3)
            assert zoo.build("local") == ("local", 64, 3)
            assert torch.nn.Linear(2, 2).weight.sum() == 4
            torch.set_default_dtype(torch.float16)
            return trial.dropout["a"]

        if __name__ == "__main__":
            torch.backends.cudnn.deterministic = True
            tables = {"search": {"confirm_seeds": 0}, "resources": {"cpus": 1}}
            dropout = {"sites": ["a"], "rates": [0.1, 0.2]}
            dropscout.run(dropscout.Study(model={"objective": train}, dropout=dropout, **tables))
    """,
}
# Where it can be had, a network of loopback alone, so that a failure of this test leaks nothing.
NO_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "--"]


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    write(folder, FILES)
    (folder / "home").mkdir()
    calls = "trace=connect,bind,listen,sendto,sendmsg,sendmmsg"
    traced = [*NO_NETWORK, "strace", "-f", "--seccomp-bpf", "-yy", "-s0", "-e", calls, "-o"]
    can_trace = shutil.which("unshare") and not subprocess.call([*traced, os.devnull, "true"])
    command = [*([*traced, "trace"] if can_trace else []), sys.executable, "script.py", "--fast"]
    variables = os.environ | {"HOME": str(folder / "home"), "RAY_RUNTIME_ENV_HOOK": "hook.add"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def test_a_scripts_set_up_reaches_each_training_and_is_run_once(ran):
    folder, printed = ran
    assert [row["state"] for row in rows(folder / "runs" / "study")] == ["complete"] * 3
    assert (folder / "top_level_runs").read_text() == "x"
    assert printed.count("Reports: ") == 1


def test_the_embedded_ray_stays_on_loopback_and_out_of_the_users_home(ran):
    home, trace = ran[0] / "home", ran[0] / "trace"
    if not trace.exists():
        pytest.skip("needs strace and network namespaces")
    lines = trace.read_text().splitlines()
    address = r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"'
    contacted = [
        found for line in lines if "bind(" not in line for found in re.findall(address, line)
    ]
    listening = [
        m[1] for line in lines if (m := re.search(r"listen\(\d+<TCP\w*:\[\[?(.+?)\]?:\d+\]", line))
    ]
    assert len(listening) >= 3
    assert contacted
    assert [found for found in {*contacted, *listening} if not is_loopback(found)] == []
    assert not any("htons(53)" in line for line in lines)
    assert list(home.iterdir()) == []
