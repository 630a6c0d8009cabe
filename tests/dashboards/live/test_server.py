"""`dropscout dashboard` over HTTP."""

import re
import shutil
import signal
import socket
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest

import dropscout
from dropscout.search.record import Heartbeat
from tests import commands
from tests.commands import wait_until
from tests.dashboards.live.asking import ask, attributes, listed, params, states, study
from tests.dashboards.studies import Recorder


def test_no_request_changes_a_run(grid_run):
    before = {path: path.read_bytes() for path in grid_run.iterdir()}
    with dropscout.dashboard(grid_run, port=0) as served:
        (number,) = listed(served.url).values()
        for method, path in [
            ("DELETE", f"/api/studies/{number}"),
            ("POST", "/api/studies"),
            ("POST", f"/api/studies/{number}/rename"),
            ("POST", "/api/trials/0/tell"),
            ("PUT", f"/api/studies/{number}/note"),
        ]:
            refusal = (403, {"reason": "This dashboard is read-only."})
            assert ask(served.url, path, method) == refusal
        assert states(served.url) == ["Complete"] * 48
        assert len(ask(served.url, f"/csv/{number}")[1].splitlines()) == 49
        assert ask(served.url, "/api/studies", Host="localhost:1")[0] == 200
        assert ask(served.url, "/api/studies", Host="elsewhere.invalid")[0] == 403
    assert {path: path.read_bytes() for path in grid_run.iterdir()} == before


def test_a_database_that_its_run_is_still_setting_up_is_left_alone(tmp_path):
    Recorder(tmp_path / "run", ["a"]).store.disconnect()
    path = tmp_path / "run" / "study.db"
    with closing(sqlite3.connect(path, autocommit=True)) as database:
        database.execute("DELETE FROM alembic_version")
    before = path.read_bytes()
    with dropscout.dashboard(tmp_path, port=0) as served:
        assert listed(served.url) == {}
    assert path.read_bytes() == before


def test_a_page_that_polls_a_deleted_run_gets_no_error(tmp_path):
    Recorder(tmp_path / "run", ["a"]).store.disconnect()
    with dropscout.dashboard(tmp_path, port=0) as served:
        row = f"/dropscout/runs/{listed(served.url)['run']}/row"
        assert ask(served.url, row)[1]["name"] == "run"
        shutil.rmtree(tmp_path / "run")
        assert ask(served.url, row) == (200, {})


def test_states_are_right_and_a_dead_drivers_trainings_are_waiting(tmp_path):
    fixed = {"batch_size": 8}
    recorder = Recorder(tmp_path / "run", ["a"], fixed)
    recorder.store.beat(Heartbeat())
    recorder.start({"a": 0.4}, fixed)
    with dropscout.dashboard(tmp_path / "run", port=0) as served:
        assert states(served.url) == ["Running"]
        assert attributes(served.url)["verdict"].startswith("No verdict yet")
        assert ask(served.url, f"/report/{listed(served.url)['run']}")[0] == 404
        for rate, state in {0: "complete", 0.1: "pruned"}.items():
            recorder.train({"a": rate}, fixed, score=0.5, state=state)
        recorder.fail({"a": 0.2}, "ValueError: no", fixed)
        recorder.store.beat(Heartbeat(), running=False)
        expected = ["Waiting", "Complete", "Pruned", "Fail"]
        wait_until(lambda: states(served.url) == expected, seconds=30)
        headline = dropscout.report(tmp_path / "run").recommendation.headline
        assert attributes(served.url) == {"state": "interrupted", "verdict": headline}
        assert [param["name"] for param in study(served.url)["union_search_space"]] == ["dropout.a"]


def test_an_extended_study_has_one_column_for_each_setting_and_site(tmp_path):
    folder = tmp_path / "run"
    Recorder(folder, ["a"], {"lr": [0.1, 0.2]}).train({"a": 0.1}, {"lr": 0.1}, score=0.5)
    extended = Recorder(folder, ["a", "b"], {"lr": [0.001, 0.1, 0.2]})
    extended.train({"b": 0.3}, {"lr": 0.001}, score=0.6)
    assert "lr (2)" in commands.stock_trials(folder)[1].params
    with dropscout.dashboard(folder, port=0) as served:
        assert list(map(params, study(served.url)["trials"])) == [
            {"dropout.a": "0.1", "dropout.b": "0.0", "lr": "0.1"},
            {"dropout.a": "0.0", "dropout.b": "0.3", "lr": "0.001"},
        ]


def test_the_best_trial_is_of_the_recommended_configuration_and_not_the_luckiest(tmp_path):
    recorder = Recorder(tmp_path / "run", ["a"])
    scores = {0: [0.5, 0.51, 0.49], 0.1: [0.8, 0.81, 0.79], 0.3: [0.82, 0.6, 0.6]}
    for rate, own in scores.items():
        for seed, score in enumerate(own):
            recorder.train({"a": rate}, score=score, seed=seed)
    with dropscout.dashboard(tmp_path / "run", port=0) as served:
        (best,) = study(served.url)["best_trials"]
    assert (params(best), best["values"]) == ({"dropout.a": "0.1"}, [0.8])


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
    with pytest.raises(dropscout.InputError, match="holds no study"):
        dropscout.dashboard(tmp_path / "missing", port=0)
    with pytest.raises(dropscout.InputError, match="between 0 and 65535"):
        dropscout.dashboard(grid_run, port=70_000)
    assert not list(tmp_path.iterdir())
