"""The dashboard in a real browser."""

import re

from playwright.sync_api import expect

import dropscout
from tests import commands
from tests.commands import wait_until
from tests.dashboards.browsing import MARKS, PHONE, figure, figures_on
from tests.dashboards.live.asking import listed, params, states, study
from tests.dashboards.studies import GRID_FIGURES, HOSTILE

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


def text_of(page, selector):
    return page.text_content(selector).replace(JOINER, "")


def test_every_view_agrees_with_the_report(tab, grid_run, tmp_path):
    page, found = tab.page, dropscout.report(grid_run, out=tmp_path).recommendation
    with dropscout.dashboard(grid_run, port=0) as served:
        page.goto(served.url)
        expect(page.locator("#verdict h2")).to_have_text(f"Use dropout: {HOSTILE} at 0.3")
        wait_until(lambda: figures_on(page) == GRID_FIGURES)
        assert page.locator("#verdict").bounding_box()["y"] < 250
        assert grid_run.name in text_of(page, "header")
        assert "read-only" in page.inner_text("#dropscout-status")
        expect(page.locator("#graph-intermediate-values .trace .js-line")).to_have_count(48)
        expect(page.locator("#graph-timeline").locator(MARKS)).to_have_count(48)
        assert not re.search("Best Trial|Importance", page.inner_text("main"))

        page.click("[title=Analytics] a")
        wait_until(lambda: figures_on(page) == {"slice", "pair", "sites", "settings"})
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


def test_a_folder_of_runs_on_a_phone(tab, grid_run):
    page = tab.page
    page.set_viewport_size(PHONE)
    with dropscout.dashboard(grid_run.parent, port=0) as served:
        page.goto(served.url)
        page.get_by_role("link", name=grid_run.name).click()
        wait_until(lambda: "placements" in figures_on(page))
        assert not tab.scrolls_sideways()
        assert figure(page, "model").bounding_box()["width"] > 0.7 * PHONE["width"]
        page.close()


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
            wait_until(lambda: {"model", "rates", "curves"} <= figures_on(page), search, 60)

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
