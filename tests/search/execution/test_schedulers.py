"""The manual's batch script and job, on two hosts. Each is skipped where its tool is missing."""

import os
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.commands import rows, write
from tests.search.execution.hosts import ADDRESSES, PROJECT, can_make_hosts, two_hosts

PAGE = (Path(__file__).parents[3] / "docs" / "clusters.md").read_text()
FILES = PROJECT | {
    "loop.py": """
        import os, socket, time

        def train(trial):
            with open(os.environ["LOG"], "a") as file:
                print(socket.gethostname(), file=file)
            while len(set(open(os.environ["LOG"]))) < 2:
                time.sleep(0.05)
            return float(open("weight.txt").read()) * trial.dropout["a"]
    """,
}
SLURM = """
    ClusterName=test
    SlurmctldHost=first
    AuthType=auth/none
    CredType=cred/none
    ProctrackType=proctrack/linuxproc
    MailProg=/bin/true
    StateSaveLocation=/mnt/state
    SlurmdSpoolDir=/mnt/spool
    SlurmctldPidFile=/mnt/slurmctld.pid
    SlurmdPidFile=/mnt/slurmd.pid
    SlurmdParameters=config_overrides
    NodeName=first,second CPUs=1
    PartitionName=all Nodes=ALL Default=YES
"""

pytestmark = pytest.mark.skipif(not can_make_hosts(), reason="needs network namespaces")


def block(first_words):
    return re.search(rf"^```\w+\n({re.escape(first_words)}.*?)^```", PAGE, re.S | re.M)[1]


@pytest.mark.skipif(not shutil.which("slurmd") or os.geteuid(), reason="needs Slurm and root")
def test_the_batch_script_trains_on_both_nodes(tmp_path):
    script = block("#!/bin/bash").replace("/tmp/", "/mnt/")
    script = script.replace("--cpus-per-task=16 --gpus-per-node=4", "--cpus-per-task=1")
    names = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
    variables = {"SLURM_CONF": "/mnt/slurm.conf", "LOG": str(tmp_path / "log")}
    with two_hosts(as_real_root=True) as (first, second):
        for host, daemons in ((first, "slurmctld && slurmd"), (second, "slurmd")):
            write(host.project.parent, {"slurm.conf": SLURM, "hosts": names})
            host.run(f"mount --bind /mnt/hosts /etc/hosts && {daemons}", **variables)
        write(first.project, FILES | {"job.sh": script})
        first.run("sbatch --wait -o out job.sh || { cat out; false; }", **variables)
        assert [row["state"] for row in rows(first.project / "runs/study")] == ["complete"] * 6


@pytest.mark.skipif(not find_spec("aiohttp_cors"), reason="needs ray[default]")
def test_a_submitted_job_trains_on_both_nodes(tmp_path):
    log, one_core = str(tmp_path / "log"), "{} --num-cpus 1".format
    with two_hosts() as (first, second):
        printed = first.run(one_core(block("# On the first").strip()), LOG=log)
        token = re.search(r"^\w{32,}$", printed, re.M)[0]
        second.run(one_core(block("# On each other").strip()), LOG=log, TOKEN=token)
        write(first.project, FILES)
        first.run(block("ray job submit").replace("/data/", "/mnt/"))
        assert [row["state"] for row in rows(first.project.with_name("run"))] == ["complete"] * 6
