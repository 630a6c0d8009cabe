import shutil

import pytest

from tests.dashboards.browsing import PATIENCE_MS, Tab
from tests.dashboards.studies import HOSTILE, stored_grid


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("the browser tests need chromium on PATH")
    return path


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        no_other_host = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        # Emulating a GPU costs more than drawing without one.
        arguments = [no_other_host, "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)


@pytest.fixture
def tab(browser):
    """Fails the test if the page complains in its console or asks for anything from outside."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        opened = Tab(context)
        yield opened
    assert (opened.complaints, opened.outside) == ([], [])


@pytest.fixture(scope="session")
def grid_run(tmp_path_factory):
    """A folder's name cannot hold the slash."""
    return stored_grid(tmp_path_factory.mktemp("runs") / HOSTILE.replace("/", ""), HOSTILE)
