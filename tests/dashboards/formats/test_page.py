"""report.html in a real browser."""

import re
import shutil
from collections import Counter

import pandas as pd
import pypdfium2
import pytest

import dropscout
from dropscout.dashboards.terminal.summaries import print_analysis
from tests.commands import wait_until
from tests.dashboards.browsing import MARKS, PHONE, collisions, contrast, figure, figures_on
from tests.dashboards.firefox import firefox
from tests.dashboards.studies import GRID_FIGURES, HOSTILE, long_paths, many_sites

NUMBER = r"\d+(?:[.,]\d+)+"


@pytest.fixture(scope="module")
def grid_report(grid_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return dropscout.report(grid_run, out=folder), folder


def column(page, name):
    position = page.locator("#trainings th").all_inner_texts().index(name) + 1
    return page.locator(f"#trainings td:nth-child({position})").all_inner_texts()


def test_every_figure_draws_and_the_first_screen_holds_the_verdict(tab, grid_report):
    report, folder = grid_report
    page = tab.open_report(folder)
    assert figures_on(page) == GRID_FIGURES
    assert page.locator(".missing").count() == 0
    assert page.inner_text("#verdict h2") == f"Use dropout: {HOSTILE} at 0.3"
    gain = report.recommendation.gain
    for number in (gain.estimate, gain.low, gain.high):
        assert f"{100 * number:+.2f}" in page.inner_text("#verdict p")
    for part in (page.locator("#verdict ul"), figure(page, "gain"), figure(page, "model")):
        box = part.bounding_box()
        assert box["y"] + box["height"] < page.viewport_size["height"]


def test_the_trainings_sort_and_filter(tab, grid_report):
    page = tab.open_report(grid_report[1], unfolded=False)
    page.click("#trainings summary")
    scores = column(page, "validation")
    assert scores == sorted(scores, reverse=True)
    page.click("text=Show more")
    for expected in (range(47, -1, -1), range(48)):
        page.click("#trainings th >> text=trial")
        assert column(page, "trial") == list(map(str, expected))
    page.fill("#trainings input", "400")
    assert column(page, "train_size") == ["400"] * 24
    page.fill("#trainings input", "late")
    assert ["late" in placement for placement in column(page, "dropout")] == [True] * 24


def test_labels_are_legible_in_a_dark_theme_and_a_forced_one(tab, grid_report):
    page = tab.open_report(grid_report[1], unfolded=False)
    labels = [
        page.locator("#verdict td").first,
        figure(page, "gain").locator(".xtick").first,
        figure(page, "model").locator(".annotation-text").first,
    ]
    forcing = page.context.new_cdp_session(page)
    for scheme, forced in [("dark", False), ("dark", True), ("light", True)]:
        page.emulate_media(color_scheme=scheme)
        forcing.send("Emulation.setAutoDarkModeOverride", {"enabled": forced})
        page.evaluate("dispatchEvent(new Event('resize'))")
        found = [contrast(label) for label in labels]
        assert min(each["spread"] for each in found) > 100, (scheme, forced)
        assert len({each["ground"] < 128 for each in found}) == 1, (scheme, forced)
        assert forced or found[0]["ground"] < 128


def test_long_names_and_large_scores_are_whole_on_a_phone_and_on_paper(tab, tmp_path):
    paths, frame = long_paths()
    report = dropscout.report(frame, metric="rmse", out=tmp_path)
    tab.page.set_viewport_size(PHONE)
    page = tab.open_report(tmp_path)
    assert not tab.scrolls_sideways()
    for table in page.locator("table:not(#trainings table)").all():
        assert table.bounding_box()["width"] < PHONE["width"]
    assert page.locator(".modebar-btn").count() == 0
    for name in report.figures:
        assert collisions(figure(page, name)) == [], name
    assert not re.search(r"…|\de\+\d|\dk\b", page.text_content("main"))
    for name in ("model", "sites"):
        assert all(path in figure(page, name).text_content() for path in paths)
    assert (
        f"{report.ablation.baseline.best.value:,.0f}" in figure(page, "placements").text_content()
    )

    cells = page.locator("main td").all_text_contents()
    printed = "".join(sheet.get_textpage().get_text_bounded() for sheet in on_paper(page))
    printed, wanted = (Counter(re.findall(NUMBER, text)) for text in (printed, " ".join(cells)))
    assert len(wanted) > 30
    assert wanted - printed == {}


def on_paper(page):
    margin = dict.fromkeys(("left", "right", "top", "bottom"), "1cm")
    return pypdfium2.PdfDocument(page.pdf(format="A4", margin=margin))


def test_firefox_draws_every_figure_and_the_trainings(grid_report, tmp_path):
    path = shutil.which("firefox-esr") or pytest.skip("needs firefox-esr on PATH")
    with firefox(path, tmp_path) as send:

        def count(selector):
            script = "return document.querySelectorAll(arguments[0]).length"
            return send("ExecuteScript", script=script, args=[selector])

        send("Navigate", url=(grid_report[1] / "report.html").as_uri())
        wait_until(lambda: count("body[data-drawn]"))
        send("ExecuteScript", script="document.getElementById('unfold').click()", args=[])
        wait_until(lambda: count(f"[data-figure]:has({MARKS})") == len(GRID_FIGURES))
        assert count("#trainings tbody tr") == 15


def test_names_of_sites_studies_and_columns_stay_text(tab, tmp_path):
    rows = [
        (rate, f"{HOSTILE}{kind}", 1 + rate + kind / 10 + seed / 1000)
        for rate in (0, 0.1, 0.3)
        for kind in (1, 2)
        for seed in (1, 2)
    ]
    site, setting, metric, name = (f"{HOSTILE}{end}" for end in ("p", "s", "m", "n"))
    frame = pd.DataFrame(rows, columns=[f"dropout.{site}", setting, metric])
    name = name.replace("/", "")
    frame.to_csv(tmp_path / f"{name}.csv", index=False)
    dropscout.report(frame, tmp_path / f"{name}.csv", metric=metric, maximize=True, out=tmp_path)

    page = tab.open_report(tmp_path)
    assert page.locator("main b:not(.sideways), header b").count() == 0
    assert page.locator("script").count() == 4
    for where, texts in {
        "#verdict h2": [site],
        "#studies table": [name, metric],
        "#studies h4 >> nth=-1": [name],
        "#trainings table": [site, setting, metric, f"{HOSTILE}1"],
        "[data-figure=model]": [site],
        "[data-figure=sites]": [site, metric],
        "[data-figure=placements]": [site],
        "[data-figure=rates]": [site, metric],
        "[data-figure=settings]": [setting, f"{HOSTILE}1"],
    }.items():
        assert [text for text in texts if text not in page.text_content(where)] == [], where
    figure(page, "model").locator(".point").hover(force=True)
    assert site in page.text_content(".hovertext")


def test_the_papers_tables_are_compared_and_fit_a_phone(tab, real_data, tmp_path):
    tables = [real_data / "tables" / f"gajbhiye2018_{name}.csv" for name in ("snli", "scitail")]
    dropscout.report(*tables, examples=[9824, 2126], out=tmp_path)
    tab.page.set_viewport_size(PHONE)
    page = tab.open_report(tmp_path)
    assert not tab.scrolls_sideways()
    assert figures_on(page) >= {"studies", "placements_1", "placements_2", "data_size"}
    compared = page.inner_text("#studies table")
    assert re.search(r"_snli.*84.45%.*86.14%.*_scitail.*74.18%.*77.05%", compared, re.DOTALL)
    heat_map = figure(page, "placements")
    published = [f"{accuracy:.2f}" for accuracy in pd.read_csv(tables[0])["accuracy"]]
    assert sorted(heat_map.locator(".heatmap-label").all_text_contents()) == sorted(published[1:])
    assert f"no dropout: {published[0]}" in heat_map.text_content()
    assert collisions(heat_map) == []
    assert heat_map.bounding_box()["width"] < PHONE["width"]
    missing = page.locator(".missing").all_inner_texts()
    assert [need.partition(":")[0] for need in missing] == [
        "No figure of model size",
        "No learning curves",
        "No figure of compute",
    ]


def test_thirty_sites_stay_legible_on_a_phone(tab, tmp_path):
    report = dropscout.report(many_sites(), out=tmp_path)
    tab.page.set_viewport_size(PHONE)
    page = tab.open_report(tmp_path)
    assert not tab.scrolls_sideways()
    for name in ("model", "sites", "placements", "interactions"):
        assert collisions(figure(page, name)) == [], name
    for name in ("model", "sites"):
        assert all(site in figure(page, name).text_content() for site in report.table.sites)


def test_a_report_displays_itself_in_a_notebook(tab, grid_report):
    report, _ = grid_report
    tab.page.set_content(f"<h2>The notebook's own</h2>{report._repr_html_()}")
    frame = tab.page.frame_locator("iframe")
    frame.locator("body[data-drawn]").wait_for()
    assert figures_on(frame) == {"gain", "model"}
    assert tab.page.evaluate("typeof Plotly") == "undefined"
    frame.locator("summary >> text=More figures").click()
    figure(frame, "curves").locator(".js-line").first.wait_for()


@pytest.mark.parametrize("rates", [[0.0], [0.0, 0.0], [0.2], [0.2, 0.4], [0.0, 0.2]])
def test_the_least_of_studies_makes_a_page_that_says_what_to_run(rates, tmp_path, capsys):
    report = dropscout.report(pd.DataFrame({"dropout.a": rates, "accuracy": 0.5}), out=tmp_path)
    text = (tmp_path / "report.html").read_text()
    assert sorted(re.findall(r'data-figure="(\w+)"', text)) == sorted(report.figures)
    assert text.count("aside missing") == len(GRID_FIGURES - {"settings", *report.figures})
    print_analysis(report, tmp_path)
    assert report.recommendation.headline in capsys.readouterr().out
