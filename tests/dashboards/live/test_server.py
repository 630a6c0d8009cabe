"""`dropscout dashboard`, over HTTP and in a real browser."""

import http.client
import json
import re
import shutil
import signal
import socket
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

import dropscout
from dropscout.dashboards.figures.gallery import NEEDS
from dropscout.search.record import Heartbeat
from tests import commands
from tests.commands import wait_until
from tests.dashboards.browsing import MARKS, PHONE, drawn
from tests.dashboards.studies import HOSTILE, Recorder

OURS = '[id^="user-defined-plot:"]'
JOINER = "\N{WORD JOINER}"
PATIENCE_MS = 60_000

GATED = {
    "study.toml": """
        [model]
        objective = "model.py:train"
        [dropout]
        sites = ["a"]
        rates = [0.1, 0.3]
        [search]
        sampler = "grid"
        seeds = 2
        confirm_seeds = 0
    """,
    "model.py": """
        import os, time

        def train(trial):
            score = 0.5 + trial.dropout["a"] + trial.seed % 7 * trial.dropout["a"] / 1000
            trial.report(1, validation=score / 2)
            while trial.dropout["a"] == 0.3 and trial.seed and not os.path.exists("go"):
                time.sleep(0.05)
            trial.report(2, validation=score)
            return score
    """,
}


def ask(url, path, method="GET", **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        content = response.read().decode()
    is_json = "json" in response.getheader("Content-Type", "")
    return response.status, json.loads(content) if is_json else content


def study(url, number=0):
    return ask(url, f"/api/studies/{number}")[1]


def states(url, number=0):
    return [trial["state"] for trial in study(url, number)["trials"]]


def attributes(url):
    return {entry["key"]: entry["value"] for entry in study(url)["user_attrs"]}


def listed(url):
    summaries = ask(url, "/api/studies")[1]["study_summaries"]
    return {summary["study_name"]: summary["study_id"] for summary in summaries}


def our_figures(page):
    return {name.partition(":")[2] for name in drawn(page, OURS, "id")}


def text_of(page, selector):
    return page.text_content(selector).replace(JOINER, "")


def test_it_shows_our_figures_the_verdict_and_right_importances(tab, grid_run):
    page = tab.page
    with dropscout.dashboard(grid_run, port=0) as served:
        page.goto(served.url)
        page.wait_for_selector("#graph-hyperparameter-importances .point")
        wait_until(lambda: our_figures(page) == {*NEEDS, "settings"} - {"gain"}, seconds=60)
        assert page.inner_text("#dropscout-verdict h2") == f"Use dropout: {HOSTILE} at 0.3"
        assert page.locator("#dropscout-verdict").bounding_box()["y"] < 100
        assert grid_run.name in text_of(page, "header")
        assert HOSTILE in text_of(page, '[id="user-defined-plot:model"]')

        # `late` sets the worst trainings apart, and would lead if the score were taken for a loss.
        bars = page.locator("#graph-hyperparameter-importances .ytick").all()
        top = min(bars, key=lambda bar: bar.bounding_box()["y"])
        assert top.text_content().replace(JOINER, "") == f"dropout.{HOSTILE}"
        assert page.locator("#graph-intermediate-values .trace .js-line").count() == 48
        assert page.locator("#graph-timeline").locator(MARKS).count() == 48

        page.click("[title=Analytics] a")
        for plot in ("#plot-slice", "#graph-contour", "#graph-rank"):
            expect(page.locator(f"{plot} .point")).to_have_count(48, timeout=PATIENCE_MS)
            assert f"dropout.{HOSTILE}" in text_of(page, plot)
        page.click("[title=Note] a")
        expect(page.locator("main h2").first).to_have_text(f"Use dropout: {HOSTILE} at 0.3")
        page.click('[title="Trials (List)"] a')
        expect(page.locator("main")).to_contain_text("Intermediate Values")
        assert f"dropout.{HOSTILE}" in text_of(page, "main")
        assert page.locator("b").count() == 0

        page.click("[title=History] a")
        page.click("text=Open the full report")
        page.wait_for_selector("body[data-drawn]")
        assert page.title() == f"Dropout study: {grid_run.name}"


def test_a_folder_of_runs_on_a_phone(tab, grid_run):
    page = tab.page
    page.set_viewport_size(PHONE)
    with dropscout.dashboard(grid_run.parent, port=0) as served:
        page.goto(served.url)
        card = page.locator('main a[href="/dashboard/studies/0"]')
        assert grid_run.name in card.inner_text().replace(JOINER, "")
        assert (
            page.get_by_role("button", name=re.compile("delete|rename|create", re.I)).count() == 0
        )
        card.click()
        wait_until(lambda: "placements" in our_figures(page), seconds=60)
        assert not tab.scrolls_sideways()
        assert page.locator(OURS).first.bounding_box()["width"] > 0.7 * PHONE["width"]


def test_it_follows_a_real_search(tab, tmp_path):
    commands.write(tmp_path, GATED)
    folder, page = tmp_path / "runs" / "study", tab.page
    search = commands.start("run", "study.toml", cwd=tmp_path)

    def serve():
        try:
            return dropscout.dashboard(folder, port=0)
        except dropscout.InputError:
            return None

    def one_is_held():
        trials = study(served.url)["trials"]
        held = [t for t in trials if t["state"] == "Running" and t["intermediate_values"]]
        return len(held) == 1 and [t["state"] for t in trials].count("Complete") == 5 and held[0]

    try:
        with wait_until(serve, search) as served:
            held = wait_until(one_is_held, search)
            assert [point["step"] for point in held["intermediate_values"]] == [1]
            assert [param["name"] for param in held["params"]] == ["dropout.a"]
            page.goto(served.url)
            banner = page.locator("#dropscout-verdict")
            expect(banner).to_contain_text("running after 5 trainings", timeout=PATIENCE_MS)
            wait_until(lambda: {"model", "rates", "curves"} <= our_figures(page), search, 60)

            (tmp_path / "go").touch()
            output = search.communicate()[0]
            assert search.returncode == 0, output
            expect(banner).not_to_contain_text("may change", timeout=PATIENCE_MS)
            expect(banner).to_contain_text("Use dropout: a at 0.3")
            wait_until(lambda: states(served.url) == ["Complete"] * 6, seconds=60)
            assert "Use dropout: a at 0.3" in output
            assert "runs/study/report.html" in output.splitlines()[-1]
            page.close()
    finally:
        if search.poll() is None:
            commands.kill(search)


def test_no_request_changes_a_run(grid_run):
    before = {path: path.read_bytes() for path in grid_run.iterdir()}
    with dropscout.dashboard(grid_run, port=0) as served:
        for method, path in [
            ("DELETE", "/api/studies/0"),
            ("POST", "/api/studies"),
            ("POST", "/api/studies/0/rename"),
            ("POST", "/api/trials/0/tell"),
            ("PUT", "/api/studies/0/note"),
        ]:
            assert ask(served.url, path, method) == (
                403,
                {"reason": "This dashboard is read-only."},
            )
        assert states(served.url) == ["Complete"] * 48
        assert len(ask(served.url, "/csv/0")[1].splitlines()) == 49
        assert len(ask(served.url, "/api/studies/0/plot/timeline")[1]["data"][0]["x"]) == 48
        assert ask(served.url, "/api/studies", Host="localhost:1")[0] == 200
        assert ask(served.url, "/api/studies", Host="elsewhere.invalid")[0] == 403
    assert {path: path.read_bytes() for path in grid_run.iterdir()} == before


def test_states_are_right_and_a_dead_drivers_trainings_are_waiting(tmp_path):
    fixed = {"batch_size": 8}
    recorder = Recorder(tmp_path / "run", ["a"], fixed)
    recorder.store.beat(Heartbeat())
    recorder.start({"a": 0.4}, fixed)
    with dropscout.dashboard(tmp_path / "run", port=0) as served:
        assert states(served.url) == ["Running"]
        assert attributes(served.url)["verdict"].startswith("None yet")
        assert ask(served.url, "/report/0")[0] == 404
        for rate, state in {0: "complete", 0.1: "pruned", 0.2: "failed"}.items():
            recorder.train({"a": rate}, fixed, score=0.5, state=state)
        recorder.store.beat(1, running=False)
        wait_until(
            lambda: states(served.url) == ["Waiting", "Complete", "Pruned", "Fail"], seconds=30
        )
        assert attributes(served.url)["state"] == "interrupted"
        assert [param["name"] for param in study(served.url)["union_search_space"]] == ["dropout.a"]


def test_a_folders_runs_come_and_go_and_a_broken_one_is_skipped(tmp_path, caplog):
    runs = tmp_path / "runs"
    Recorder(runs / "first", ["a"]).train({}, score=0.5)
    commands.write(runs / "broken", {"study.db": "not a database, though long enough " * 9})
    with dropscout.dashboard(runs, port=0) as served:
        assert (listed(served.url), states(served.url)) == ({"first": 0}, ["Complete"])
        journaled = Recorder(runs / "second", ["a"], storage=str(tmp_path / "journal"))
        journaled.train({}, score=0.5, state="pruned")
        assert listed(served.url) == {"first": 0, "second": 1}
        assert states(served.url, 1) == ["Pruned"]

        shutil.rmtree(runs / "second")
        shutil.rmtree(runs / "first")
        again = Recorder(runs / "first", ["b"])
        again.train({"b": 0.1}, score=0.9)
        wait_until(lambda: ask(served.url, "/api/studies/0")[0] == 404, seconds=30)
        assert listed(served.url) == {"first": 2}
        assert study(served.url, 2)["best_trials"][0]["values"] == [0.9]
    assert ["broken" in message for message in caplog.messages] == [True]


def test_the_command_prints_its_address_listens_on_loopback_and_names_a_busy_port(grid_run):
    server = commands.start("dashboard", grid_run, "--port", 0)
    try:
        url = re.search(r"http://\S+", server.stdout.readline())[0]
        port = urlsplit(url).port
        sockets = psutil.Process(server.pid).net_connections()
        assert [tuple(found.laddr) for found in sockets] == [("127.0.0.1", port)]
        assert len(states(url)) == 48
        with pytest.raises(dropscout.InputError, match=f"port {port} is in use.*--port"):
            dropscout.dashboard(grid_run, port=port)
    finally:
        server.send_signal(signal.SIGINT)
        output = server.communicate()[0]
    assert server.returncode == 130
    assert "Traceback" not in output
    assert "GET" not in output


def test_closing_frees_the_port(grid_run):
    with dropscout.dashboard(grid_run, port=0) as served:
        assert listed(served.url)
    socket.create_server(("127.0.0.1", urlsplit(served.url).port)).close()


def test_bad_input_is_named_and_nothing_is_made(grid_run, tmp_path):
    for folder in (tmp_path, tmp_path / "missing"):
        with pytest.raises(dropscout.InputError, match="holds no study"):
            dropscout.dashboard(folder, port=0)
    with pytest.raises(dropscout.InputError, match="between 0 and 65535"):
        dropscout.dashboard(grid_run, port=70_000)
    assert not list(tmp_path.iterdir())
