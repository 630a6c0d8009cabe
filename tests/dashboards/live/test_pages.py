"""The dashboard in a real browser."""

import itertools
import re
import shutil
from urllib.parse import urlsplit

from optuna.trial import TrialState
from playwright.sync_api import expect

import dropscout
from dropscout.search.record import Heartbeat
from dropscout.training.protocol import Evaluation
from tests import commands
from tests.commands import wait_until
from tests.dashboards.browsing import MARKS, PHONE, contrast, figure, wait_for_figures
from tests.dashboards.live.asking import listed, params, states, study
from tests.dashboards.studies import GRID_FIGURES, HOSTILE, Recorder, stored_ablation
from tests.postgres import PASSWORD, postgres_server

JOINER = "\N{WORD JOINER}"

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


def open_run(page, url, name):
    page.goto(f"{url}dashboard/studies/{listed(url)[name]}")
    expect(page.locator("#dropscout-status")).to_contain_text("read-only")


def forget_refusals(tab):
    """Optuna's page asks for its old study until ours has noticed."""
    expected = re.compile("status (of|code) 40[49]|ERR_CONNECTION|Network Error|Failed to fetch")
    tab.complaints[:] = [text for text in tab.complaints if not expected.search(text)]


def text_of(page, selector):
    return page.text_content(selector).replace(JOINER, "")


def test_every_view_agrees_with_the_report(tab, grid_run, tmp_path):
    page, found = tab.page, dropscout.report(grid_run, out=tmp_path).recommendation
    with dropscout.dashboard(grid_run, port=0) as served:
        page.goto(served.url)
        expect(page.locator("#verdict h2")).to_have_text(f"Use dropout: {HOSTILE} at 0.3")
        assert wait_for_figures(page, "progress") == GRID_FIGURES
        assert page.locator("#verdict").bounding_box()["y"] < 250
        assert grid_run.name in text_of(page, "header")
        assert "read-only" in page.inner_text("#dropscout-status")
        expect(page.locator("#graph-intermediate-values .trace .js-line")).to_have_count(48)
        expect(page.locator("#graph-timeline").locator(MARKS)).to_have_count(48)
        assert not re.search("Best Trial|Importance", page.inner_text("main"))

        page.click("[title=Analytics] a")
        assert wait_for_figures(page, "slice") == {"slice", "pair", "sites", "settings"}
        assert not re.search("Contour|Rank", page.inner_text("main"))
        # Every rate of 0 is there, and the scores are the means that the report has.
        cells = figure(page, "pair").locator(".heatmap-label").all_text_contents()
        assert len(cells) == 6
        assert {f"{100 * at.value:.2f}" for at in (found.leader, found.baseline)} < set(cells)
        page.select_option("select[name=x]", "hidden_size")
        expect(figure(page, "slice").locator(".xtick")).to_have_text(["8", "16"])

        page.click("[title=Note] a")
        expect(page.locator("main h2").first).to_have_text(f"Use dropout: {HOSTILE} at 0.3")
        page.click('[title="Trials (List)"] a')
        expect(page.locator("main")).to_contain_text("Intermediate Values")
        assert f"dropout.{HOSTILE}" in text_of(page, "main")
        assert page.locator("b").count() == 0

        page.click("text=Open the full report")
        page.wait_for_selector("body[data-drawn]")
        assert page.title() == f"Dropout study: {grid_run.name}"


def test_the_list_starts_empty_and_has_each_runs_state_and_verdict(tab, grid_run, tmp_path):
    page = tab.page
    with dropscout.dashboard(tmp_path, port=0) as served:
        page.goto(served.url)
        expect(page.get_by_text("There is no run here yet")).to_be_visible()
        assert "read-only" in page.inner_text("header")
        commands.write(tmp_path / "broken", {"study.db": "not a database, though long " * 9})
        shutil.copytree(grid_run, tmp_path / "grid")
        Recorder(tmp_path / "new", ["a"], storage=str(tmp_path / "journal")).start({})
        rows = page.locator("article")
        expect(rows).to_contain_text(["not a database", "Finished.", "Interrupted."])
        expect(rows).to_contain_text([f"Use dropout: {HOSTILE} at 0.3", "No verdict yet"])
        shutil.rmtree(tmp_path / "broken")
        expect(rows).to_have_count(2)
        page.close()


def test_an_ablation_with_lists_and_a_conditional_key_on_a_phone_and_in_the_dark(tab, tmp_path):
    page = tab.page
    page.set_viewport_size(PHONE)
    with dropscout.dashboard(stored_ablation(tmp_path / "ablation"), port=0) as served:
        trials = list(map(params, study(served.url)["trials"]))
        assert trials[0] == {"norm": "None", "layers": "[64]", "optimizer": "adam"}
        assert 0 < float(trials[1]["momentum"]) < 0.9
        page.goto(served.url)
        assert wait_for_figures(page, "progress") == {"gain", "settings", "curves", "progress"}
        assert not tab.scrolls_sideways()
        assert figure(page, "gain").bounding_box()["width"] > 0.7 * PHONE["width"]
        factors = figure(page, "gain").locator(".ytick").all_text_contents()
        assert factors == ["norm layer", "layers [64, 64]"]
        assert "None (control)" in figure(page, "settings").text_content()
        assert "dropout" not in " ".join(page.locator("main figure").all_inner_texts())

        page.click("[title=Analytics] a")
        page.select_option("select[name=x]", "momentum")
        expect(figure(page, "slice")).to_contain_text("momentum")
        assert figure(page, "slice").locator(".scatterlayer .point").count() == 16
        assert figure(page, "pair").locator(".xtick").last.text_content() == "does notapply"
        page.click('[title="Dark Mode"]')
        title = figure(page, "slice").locator(".xtitle")
        expect(title).to_have_css("fill", "rgb(163, 173, 187)")
        found = contrast(title)
        assert found["ground"] < 50 < 100 < found["spread"]
        page.close()


def test_failures_can_be_read_and_the_page_follows_a_fresh_start(tab, tmp_path):
    page, folder = tab.page, tmp_path / "failed"
    lines = [f'  File "/a/{"long/" * 40}model.py", line {n}, in forward' for n in range(12)]
    recorder = Recorder(folder, ["a"])
    for rate in (0.1, 0.2):
        recorder.fail({"a": rate}, "\n".join([f"KeyError: {HOSTILE}", *lines]))
    with dropscout.dashboard(folder, port=0) as served:
        open_run(page, served.url, "failed")
        assert "every training that has ended has failed" in page.inner_text("#dropscout-status")
        assert page.inner_text("#dropscout-failures summary") == f"2 failed: KeyError: {HOSTILE}"
        assert page.locator("#dropscout-failures pre").bounding_box()["height"] > 12 * 15
        page.wait_for_selector("#graph-timeline .point")
        assert page.locator(".js-plotly-plot:visible").count() == 1

        page.click('[title="Trials (List)"] a')
        traceback = page.locator("main > :not(.dropscout)").get_by_text("in forward").bounding_box()
        assert traceback["height"] > 12 * 15
        assert traceback["x"] + traceback["width"] <= page.viewport_size["width"]

        again = Recorder(folder, ["b"], metric="loss")
        again.train({"b": 0.3}, score=0.2)
        again.train({}, score=0.9)
        expect(page.locator("#dropscout-status")).to_contain_text("Trainings: 2 complete.")
        expect(page.locator("main")).to_contain_text("dropout.b")
        assert not re.search("KeyError|not found", page.inner_text("body"))
        found = study(served.url)
        assert (found["directions"], found["best_trials"][0]["values"]) == (["minimize"], [0.2])
        page.close()
    forget_refusals(tab)


def test_a_page_follows_a_pack_in_postgres_and_stays_with_it_over_restarts(tab, tmp_path):
    page, status = tab.page, tab.page.locator("#dropscout-status")
    with postgres_server() as storage:
        recorder = Recorder(tmp_path / "mine", ["a"], storage=storage)
        recorder.store.beat(Heartbeat())
        pack, queued = recorder.start_pack({}, {"a": 0.1}, {"a": 0.2}), recorder.start({"a": 0.35})
        recorder.store.set_state([queued], TrialState.WAITING)
        with dropscout.dashboard(tmp_path, storage=storage, port=0) as served:
            open_run(page, served.url, "mine")
            assert "Trainings: 3 running, 1 waiting." in status.inner_text()
            for number, step in itertools.product(pack, (1, 2)):
                recorder.store.report(number, Evaluation(step, step * (1 + number) / 10))
            expect(page.locator("#graph-intermediate-values .trace .js-line")).to_have_count(3)
            page.click('[title="Trials (List)"] a')
            page.click(f"text=Trial {queued}")
            expect(page.locator("main")).to_contain_text(re.compile(r"dropout\.a\W+0\.35"))
            assert PASSWORD not in page.content()
        expect(status).to_contain_text("does not answer")

        port = urlsplit(served.url).port
        Recorder(tmp_path / "another", ["b"]).train({"b": 0.2}, score=0.9)
        with dropscout.dashboard(tmp_path / "another", port=port):
            expect(status).to_contain_text("not served here")
            assert "dropout." not in page.inner_text("main")
        with dropscout.dashboard(tmp_path, storage=storage, port=port):
            expect(status).to_contain_text("Trainings: 3 running, 1 waiting.")
            assert "dropout.a" in page.inner_text("main")
            page.close()
        recorder.store.disconnect()
    forget_refusals(tab)


def test_it_follows_a_real_search(tab, tmp_path):
    commands.write(tmp_path, GATED)
    folder, page = tmp_path / "runs" / "study", tab.page
    search = commands.start("run", "study.toml", cwd=tmp_path)

    def serve():
        return folder.is_dir() and dropscout.dashboard(folder, port=0)

    def one_is_held():
        trials = study(served.url)["trials"] if listed(served.url) else []
        held = [t for t in trials if t["state"] == "Running" and t["intermediate_values"]]
        return len(held) == 1 and [t["state"] for t in trials].count("Complete") == 5 and held[0]

    try:
        with wait_until(serve, search) as served:
            held = wait_until(one_is_held, search)
            assert [point["step"] for point in held["intermediate_values"]] == [1]
            assert params(held) == {"dropout.a": "0.3"}
            page.goto(served.url)
            banner = page.locator("#dropscout-status")
            expect(banner).to_contain_text("Running. Trainings: 5 complete, 1 running")
            expect(banner).to_contain_text("The verdict may still change.")
            wait_for_figures(page, "model", "rates", "curves")

            (tmp_path / "go").touch()
            output = search.communicate()[0]
            assert search.returncode == 0, output
            expect(banner).to_contain_text("Finished. Trainings: 6 complete.")
            expect(page.locator("#verdict h2")).to_have_text("Use dropout: a at 0.3")
            wait_until(lambda: states(served.url) == ["Complete"] * 6, seconds=60)
            assert "Use dropout: a at 0.3" in output
            assert "runs/study/report.html" in output.splitlines()[-1]
            page.close()
    finally:
        if search.poll() is None:
            commands.kill(search)
