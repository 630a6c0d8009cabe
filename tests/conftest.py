import os
import tempfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent
SLOW_FIXTURES = {"shared_ray", "tab"}

# Tests run side by side, and a library's idle threads spin on the cores that the others need.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")


def pytest_collection_modifyitems(items):
    """Files that start Ray, a browser or commands go first, so that short ones fill the end."""
    slow = {item.path for item in items if SLOW_FIXTURES.intersection(item.fixturenames)}
    files = {item.path for item in items}
    slow |= {file for file in files if b"tests.commands" in file.read_bytes()}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public corpora and tables, which are not part of the repository."""
    folder = Path(os.environ.get("DROPSCOUT_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set DROPSCOUT_TEST_DATA to run the tests on real data")
    return folder.resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DROPSCOUT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def shared_ray():
    """One real Ray for a module's studies, which saves starting one for each."""
    from dropscout.search.execution.cluster import connect
    from dropscout.search.resources.allocation import Node

    with (
        tempfile.TemporaryDirectory() as folder,
        connect(None, lambda: Node(2, 0, 0), Path(folder), None),
    ):
        yield
