"""Joining a cluster: the manual's own commands, on two hosts that share no project folder."""

import json
import os
import re
import socket
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from dropscout import InputError
from dropscout.search.execution.cluster import connect
from dropscout.search.execution.joining import runtime_environment
from tests.commands import rows, wait_until, write
from tests.search.execution.hosts import PROJECT, can_make_hosts, two_hosts

PAGE = Path(__file__).parents[3] / "docs" / "clusters.md"
FILES = PROJECT | {
    "helper.py": "def weight():\n    return float(open('weight.txt').read())",
    "loop.py": """
        import os, socket, time
        import dropscout

        def train(trial):
            import helper
            assert "runtime_resources" in dropscout.__file__
            host, log = socket.gethostname(), os.environ["LOG"]
            with open(log, "a") as file:
                print(host, trial.folder, file=file)
            # The second host hangs in its second training, and the first waits for that.
            while (open(log).read().count("second ") >= 2) == (host == "second"):
                time.sleep(0.05)
            return helper.weight() * trial.dropout["a"]
    """,
}


def test_the_manuals_commands_use_a_late_node_and_outlive_it(tmp_path):
    if not can_make_hosts():
        pytest.skip("needs network namespaces")
    head, other, study = re.findall(r"^```sh\n(# On .*?)^```", PAGE.read_text(), re.S | re.M)
    log = tmp_path / "log"
    log.touch()
    # As a scheduler's limit would; Ray still offers every core of the machine.
    one_core = "taskset -pc {} $$ > /dev/null\n".format
    cores = sorted(os.sched_getaffinity(0))
    with two_hosts() as (first, second):
        write(first.project, FILES)
        printed = first.run(one_core(cores[0]) + head, LOG=str(log))
        token = re.search(r"^\w{32,}$", printed, re.M)[0]
        # This folder has the name of one of our packages, which must still be uploaded.
        process = first.start(f"{one_core(cores[0])}{study.strip()} --out search")
        wait_until(log.read_text, process)
        second.run(one_core(cores[-1]) + other, TOKEN=token, LOG=str(log))
        wait_until(lambda: log.read_text().count("second ") == 2, process)
        assert list(second.project.iterdir()) == []
        for daemon in second.init.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                daemon.kill()
        output, _ = process.communicate()

        assert process.returncode == 0, output
        out = first.project / "search"
        assert [row["state"] for row in rows(out)] == ["complete"] * 6
        assert json.loads((out / "report.json").read_text())["best_observed"]["value"] == 1.0
    lines = log.read_text().splitlines()
    assert lines[0] == "first /mnt/project/search/trials/0"
    # So the first host had one worker.
    assert re.fullmatch(r"second /mnt/cache/trials/\w+/1", lines[1])
    assert "first /mnt/project/search/trials/2" in lines


def join(address, folder):
    with connect(address, None, folder, None):
        pass


def test_an_address_where_nothing_listens_is_refused(tmp_path):
    with socket.socket() as unused, pytest.raises(InputError, match="no Ray answers"):
        unused.bind(("127.0.0.1", 0))
        join(f"127.0.0.1:{unused.getsockname()[1]}", tmp_path)


def test_ray_client_is_refused_however_it_is_asked_for(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"--address .*Ray Client"):
        join("ray://127.0.0.1:1", tmp_path)
    monkeypatch.setenv("RAY_ADDRESS", "ray://127.0.0.1:1")
    with pytest.raises(InputError, match=r"RAY_ADDRESS.*Ray Client"):
        join("auto", tmp_path)
    # A real connection needs `ray[client]`.
    monkeypatch.setattr("ray.util.client.RayAPIStub.is_connected", lambda _: True)
    with pytest.raises(InputError, match="Ray Client"):
        join(None, tmp_path)


def test_a_submitted_jobs_upload_is_used_and_its_modules_are_kept(tmp_path, monkeypatch):
    job = {"working_dir": "gcs://project.zip", "py_modules": ["gcs://theirs.zip"]}
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps({"runtime_env": job}))
    (tmp_path / "job").mkdir()
    monkeypatch.chdir(tmp_path / "job")
    inside = runtime_environment(Path("runs"), tmp_path / "job" / "src")
    assert "working_dir" not in inside
    assert inside["py_modules"][1:] == job["py_modules"]
    assert runtime_environment(Path("runs"), tmp_path)["working_dir"] == str(tmp_path)
