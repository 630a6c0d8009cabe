"""Two hosts in Linux namespaces, joined by one cable and with no route to anywhere else."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

# Each test adds its own loop.py.
PROJECT = {
    "study.toml": """
        [model]
        objective = "loop.py:train"
        [dropout]
        sites = ["a"]
        [search]
        confirm_seeds = 0
    """,
    "weight.txt": "2",
}
ADDRESSES = {"first": "10.9.0.1", "second": "10.9.0.2"}
OWN = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Each host's disk is its own /mnt. The empty file keeps Ray from asking where in a cloud it runs.
BOOT = """
    mount -t tmpfs disk /mnt && mount -t tmpfs shm /dev/shm && mkdir /mnt/home /mnt/project
    echo {} > /mnt/home/ray_bootstrap_config.yaml
    hostname $0 && ip link set lo up && echo up && read _
"""
# In cluster mode, Ray's daemons look for a route to a public address. Only its command needs that
# mode, and this stand-in for the installed script switches it on there.
RAY = f"""#!{sys.executable}
import ray._private.ray_constants, ray.scripts.scripts
ray._private.ray_constants.ENABLE_RAY_CLUSTER = True
ray.scripts.scripts.main()
"""
VARIABLES = {
    "HOME": "/mnt/home",
    "RAY_TMPDIR": "/mnt/tmp",
    "DROPSCOUT_CACHE": "/mnt/cache",
    "PATH": f"/mnt:{Path(sys.executable).parent}:{os.environ['PATH']}",
    "FIRST": ADDRESSES["first"],
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # A dead node is noticed sooner.
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "300",
}


def can_make_hosts():
    cable = ["unshare", "--map-root-user", *OWN, "ip", "link", "add", "cable", "type", "veth"]
    try:
        return not subprocess.run(cable, capture_output=True).returncode
    except OSError:
        return False


class Host:
    """It lives until its first process reads the end of its input."""

    def __init__(self, name, launcher, user):
        self.address = ADDRESSES[name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.machine = subprocess.Popen([*launcher, *OWN, "sh", "-c", BOOT, name], **pipes)
        assert self.machine.stdout.readline() == b"up\n"
        (self.init,) = psutil.Process(self.machine.pid).children()
        self.enter = ["nsenter", f"--target={self.init.pid}", *user]
        self.project = Path(f"/proc/{self.init.pid}/root/mnt/project")
        self.project.with_name("ray").write_text(RAY)
        self.project.with_name("ray").chmod(0o755)

    def start(self, script, **variables):
        return subprocess.Popen(
            [*self.enter, "-n", "-m", "-u", "-p", "bash", "-ec", f"cd /mnt/project\n{script}"],
            env=os.environ | VARIABLES | {"THIS": self.address} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, script, **variables):
        process = self.start(script, **variables)
        output = process.communicate()[0]
        assert process.returncode == 0, output
        return output


@contextmanager
def two_hosts(as_real_root=False):
    user = [] if as_real_root else ["--user", "--preserve-credentials"]
    with ExitStack() as stack:
        first = Host("first", ["unshare", *(["--map-root-user"] if user else [])], user)
        stack.enter_context(first.machine)
        second = Host("second", [*first.enter, "unshare"], user)
        stack.enter_context(second.machine)
        cable = f"ip link add cable type veth peer name cable netns {second.init.pid}"
        subprocess.run([*first.enter, "--net", *cable.split()], check=True)
        for host in (first, second):
            host.run("ip address add $THIS/24 dev cable && ip link set cable up")
        yield first, second
