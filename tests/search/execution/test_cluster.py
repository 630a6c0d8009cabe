"""A real two-node cluster on loopback, with a logical GPU on each node."""

import json
import socket
import tempfile
from pathlib import Path

import pytest
from ray.cluster_utils import Cluster

from dropscout.search.execution.sealing import sealed_ray
from tests.commands import dropscout, rows, start, wait_until, write

FILES = {
    "study.toml": """
        [model]
        objective = "code.py:train"
        [dropout]
        sites = ["a", "b"]
        [search]
        confirm_seeds = 0
    """,
    "weight.txt": "2",
    "helper.py": "def weight():\n    return float(open('weight.txt').read())",
    "code.py": """
        import os, time, ray

        def train(trial):
            import helper
            node = ray.get_runtime_context().get_node_id()
            with open(trial.params["log"], "a") as file:
                print(node, ray.get_gpu_ids(), trial.device, file=file)
            # Until the slower node has started, the other must not finish the study alone.
            while len(set(open(trial.params["log"]))) < 2:
                time.sleep(0.1)
            time.sleep(0.5)
            return helper.weight() * trial.dropout["a"]
    """,
}


@pytest.fixture
def cluster(monkeypatch):
    with tempfile.TemporaryDirectory(prefix="ds", dir="/tmp") as home, sealed_ray(Path(home)):
        head = {"num_cpus": 1, "num_gpus": 1, "include_dashboard": False}
        monkeypatch.setenv("RAY_TMPDIR", home)
        cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            yield cluster, cluster.add_node(num_cpus=1, num_gpus=1)
        finally:
            cluster.shutdown()


def test_a_study_uses_both_nodes_and_outlives_one(cluster, tmp_path):
    cluster, second = cluster
    project, log, out = tmp_path / "project", tmp_path / "log", tmp_path / "out"
    write(project, FILES)
    command = ["run", project / "study.toml", "--address", cluster.address, "--out", out]
    command += ["--set", f"space.log={log}"]
    refused = dropscout(*command, "--set", "resources.gpus=3", status=2)
    assert "resources.gpus: 3 asked for, and the cluster has 2" in refused.stderr

    process = start(*command)
    wait_until(lambda: (out / "study.db").exists() and log.exists(), process)
    # From here on the nodes can have the user's files only by way of Ray.
    project.rename(tmp_path / "gone")
    wait_until(lambda: log.read_text().count(second.node_id) >= 2, process)
    cluster.remove_node(second, allow_graceful=False)
    output, _ = process.communicate()

    assert process.returncode == 0, output
    assert [row["state"] for row in rows(out)] == ["complete"] * 16
    nodes = (cluster.head_node, second)
    assert set(log.read_text().splitlines()) == {f"{node.node_id} [0] cuda" for node in nodes}
    assert json.loads((out / "report.json").read_text())["best_observed"]["value"] == 1.0


def test_an_address_where_nothing_listens_is_refused(tmp_path):
    write(tmp_path, FILES)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        done = dropscout("run", "study.toml", "--address", address, cwd=tmp_path, status=2)
    assert "no Ray answers" in done.stderr
