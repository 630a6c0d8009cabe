import ipaddress
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.commands import write

SCRIPT = """
    import os, site
    import ray  # A notebook may have imported Ray before we can configure it.
    import dropscout

    def train(trial):
        assert os.environ["HOME"] == home
        assert site.getuserbase() == user_base  # where `pip install --user` puts packages
        return trial.dropout["a"]

    home, user_base = os.environ["HOME"], site.getuserbase()
    study = dropscout.Study(
        model={"objective": train}, dropout={"sites": ["a"]}, search={"confirm_seeds": 0}
    )
    assert dropscout.run(study, storage="journal.log").counts["complete"] == 6
"""
# Where it can be had, a network of loopback alone, so that a failure of this test leaks nothing.
NO_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "--"]


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_embedded_ray_stays_on_loopback_and_out_of_the_users_home(tmp_path):
    if subprocess.run([*NO_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("needs network namespaces")
    write(tmp_path, {"script.py": SCRIPT})
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    calls = "trace=connect,bind,listen,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-yy", "-s0", "-e", calls, "-o", str(trace)]
    done = subprocess.run(
        [*NO_NETWORK, *strace, sys.executable, "script.py"],
        cwd=tmp_path,
        env=os.environ | {"HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Reports: " in done.stdout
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
