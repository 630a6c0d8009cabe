import os
import tempfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent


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
