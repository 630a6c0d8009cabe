import itertools
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pypdfium2
import pytest

import dropscout
from dropscout.dashboards.figures import charts
from dropscout.dashboards.figures.text import label
from tests import commands
from tests.dashboards.studies import HOSTILE, many_sites, stored_ablation


def two_sites(metric, sign):
    """`good` improves the metric by a tenth of its rate, and `bad` harms it as much."""
    rows = [
        (good, bad, seed, 0.5 + sign * (good - bad) / 10 + (seed * (1 + good + 2 * bad)) / 10_000)
        for good, bad in [(0, 0), (0.1, 0), (0.3, 0), (0, 0.1), (0, 0.3)]
        for seed in range(3)
    ]
    return pd.DataFrame(rows, columns=["dropout.good", "dropout.bad", "seed", metric])


def is_blue(colour):
    red, _, blue = bytes.fromhex(colour[1:])
    return blue > red


@pytest.mark.parametrize(("metric", "sign"), [("accuracy", 1), ("loss", -1)])
def test_better_is_blue_and_to_the_right_whichever_way_the_metric_points(metric, sign):
    figures = dropscout.report(two_sites(metric, sign), metric=metric, minimize=sign < 0).figures
    scale = 100 if metric == "accuracy" else 1
    assert list(map(is_blue, figures["model"].data[0].marker.color)) == [True, False]
    assert figures["gain"].data[0].x[0] == pytest.approx(0.03 * scale, rel=0.02)
    expected = [[0.01 * scale, 0.03 * scale], [-0.01 * scale, -0.03 * scale]]
    for row, leads in zip(figures["placements"].data[0].z, expected, strict=True):
        assert list(row) == pytest.approx(leads, rel=0.02)
    (good,) = (trace for trace in figures["rates"].data if trace.name == "good")
    assert list(good.y) == pytest.approx([(0.5 + sign * d) * scale for d in (0.01, 0.03)], rel=1e-3)
    titles = figures["gain"].layout.xaxis.title.text, figures["rates"].layout.yaxis.title.text
    assert (
        titles
        == {
            "accuracy": ("gain in accuracy (points)", "accuracy (%)"),
            "loss": ("reduction in loss", "loss (lower is better)"),
        }[metric]
    )


def test_a_winner_with_a_rate_per_site_is_in_the_heat_map_and_the_diagram():
    rows = [
        (a, b, seed, 0.8 + 0.01 * (a == 0.2) - 0.02 * (a == 0.5) + 0.03 * b + noise)
        for a, b in itertools.product([0, 0.2, 0.5], repeat=2)
        for seed, noise in enumerate(np.random.default_rng(int(90 * a + 10 * b)).normal(0, 5e-4, 3))
    ]
    report = dropscout.report(
        pd.DataFrame(rows, columns=["dropout.a", "dropout.b", "seed", "accuracy"])
    )
    assert report.figures["placements"].layout.yaxis.ticktext[0] == "a at 0.2 + b at 0.5"
    worth = report.units.gain(report.ablation.sites[1].in_best)
    assert f"in the best placement: {worth}" in report.figures["model"].data[0].hovertext[
        1
    ].replace("<br>", " ")


def test_the_diagram_names_the_rate_at_which_a_gain_was_measured():
    scores = {(0, 0): 80, (0.2, 0): 81, (0.3, 0): 83, (0, 0.2): 81, (0.2, 0.2): 86}
    rows = [(*at, seed, score + seed / 50) for at, score in scores.items() for seed in range(3)]
    frame = pd.DataFrame(rows, columns=["dropout.a", "dropout.b", "seed", "accuracy"])
    notes = dropscout.report(frame).figures["model"].layout.annotations
    name, worth = (re.sub("<.*?>", " ", note.text).split() for note in notes[:2])
    assert (name, worth[0]) == (["a", "at", "0.2"], "+5.00")
    notes = dropscout.report(frame[frame["accuracy"] < 85]).figures["model"].layout.annotations
    assert "at 0.3" in notes[0].text
    assert re.search(r"alone at 0.2.*\+1\.0", notes[3].text)


def test_captions_say_which_scores_come_from_one_training():
    frame = two_sites("accuracy", 1)
    for rows, once in [(frame, False), (frame.drop([4, 5]), True)]:
        drawn = charts([dropscout.report(rows)])
        assert ("<i>" in drawn["placements"].data[0]["text"][0][0]) == once
        assert {"on one seed" in drawn[name].caption for name in ("placements", "rates")} == {once}


def test_two_files_of_one_name_are_told_apart_on_one_colour_scale(tmp_path):
    paths = [tmp_path / name / "results.csv" for name in ("small", "large")]
    for path, size in zip(paths, (1, 3), strict=True):
        path.parent.mkdir()
        two_sites("accuracy", size).to_csv(path, index=False)
    figures = dropscout.report(*paths, out=tmp_path / "out").figures
    small, large = figures["studies"].layout.yaxis.ticktext
    assert ("small" in small, "large" in large) == (True, True)
    (scale,) = {(at.zmin, at.zmax) for n in (1, 2) for at in figures[f"placements_{n}"].data}
    assert scale == pytest.approx((-9, 9), rel=0.02)
    for name in ("report.html", "report.md", "report.tex"):
        assert "large/" in (tmp_path / "out" / name).read_text(), name


def test_no_value_is_marked_for_a_key_that_does_not_apply_to_the_recommendation(tmp_path):
    drawn = charts([dropscout.report(stored_ablation(tmp_path / "run"))])["settings"]
    rows = dict(zip(*map(drawn.layout["yaxis"].get, ("tickvals", "ticktext")), strict=True))
    assert "<b>momentum</b>" in rows.values()
    assert [rows[at] for at in drawn.data[0]["y"]] == ["layer", "[64] (control)", "adam"]


def test_the_curves_are_those_of_the_winner_and_the_baseline(grid_run, tmp_path):
    report = dropscout.report(grid_run, out=tmp_path)
    ends = {trace.name: trace.y[-1] for trace in report.figures["curves"].data if trace.name}
    winner = label(f"{HOSTILE} at 0.3")
    assert ends == pytest.approx(
        {
            f"validation: {winner}": 80,
            f"training: {winner}": 100,
            "validation: no dropout": 70,
            "training: no dropout": 100,
        },
        abs=0.5,
    )


def test_the_best_score_so_far_of_a_loss_only_falls():
    frame = two_sites("loss", -1).iloc[::-1].assign(trial=range(15), seconds=60.0)
    figure = dropscout.report(frame, metric="loss", minimize=True).figures["progress"]
    best = figure.data[-1]
    assert list(best.y) == sorted(best.y, reverse=True)
    assert (best.x[-1], best.y[-1]) == (15, frame["loss"].min())
    assert "minutes" in figure.layout.xaxis.title.text


def test_a_heat_map_of_hundreds_of_placements_keeps_the_best_and_says_so(tmp_path):
    frame = many_sites()
    cells = dropscout.report(frame, out=tmp_path).figures["placements"].data[0]
    assert len(cells.z) == 32
    assert any(f"<i>{100 * frame['accuracy'].max():.2f}</i>" in row for row in cells.text)
    assert re.search(r"32 of \d+ placements are drawn", (tmp_path / "report.html").read_text())


def test_a_restyled_figure_is_saved_as_changed(chromium, tmp_path):
    report = dropscout.report(two_sites("accuracy", 1))
    for name in set(report.figures) - {"rates"}:
        del report.figures[name]
    report.figures["rates"].update_layout(xaxis_title_text="my own title", width=333)
    (path,) = report.save_figures(tmp_path / "new")
    assert path == tmp_path / "new" / "rates.svg"
    assert "my own title" in path.read_text()
    assert 'width="333"' in path.read_text()
    assert report.save_figures(tmp_path, "png")[0].read_bytes().startswith(b"\x89PNG")


def test_the_command_saves_figures_and_refuses_other_formats_first(chromium, tmp_path):
    two_sites("accuracy", 1).to_csv(tmp_path / "t.csv", index=False)
    refused = commands.dropscout("report", "t.csv", "--figures", "jpg", cwd=tmp_path, status=2)
    assert "svg, pdf, png" in refused.stderr
    assert not (tmp_path / "t-report").exists()
    done = commands.dropscout("report", "t.csv", "--figures", "pdf", cwd=tmp_path)
    assert "t-report/figures/gain.pdf" in done.stdout
    lowest_labels = {
        "gain": "gain in accuracy (points)",
        "model": "bad",
        "sites": "gain in accuracy (points)",
        "placements": "bad",
        "rates": "no dropout",
    }
    assert {path.stem for path in (tmp_path / "t-report/figures").iterdir()} == set(lowest_labels)
    for name, lowest in lowest_labels.items():
        (sheet,) = pypdfium2.PdfDocument(tmp_path / f"t-report/figures/{name}.pdf")
        text, pixels = sheet.get_textpage(), sheet.render(scale=2, grayscale=True).to_numpy()
        assert lowest in text.get_text_bounded(), name
        # Every letter has its ink, and none touches the sheet's foot.
        for at in range(text.count_chars()):
            if text.get_text_range(at, 1).isalpha():
                left, bottom, right, _ = (2 * side for side in text.get_charbox(at))
                foot = len(pixels) - round(bottom)
                assert bottom > 0, name
                assert pixels[foot - 3 : foot + 1, int(left) : int(right) + 1].min() < 200, name


def test_writing_the_page_does_not_load_plotlys_classes(tmp_path):
    two_sites("accuracy", 1).to_csv(tmp_path / "t.csv", index=False)
    code = "import dropscout, sys; dropscout.report('t.csv', out='out'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert "dropscout.dashboards.formats.html" in loaded
    assert "plotly.basedatatypes" not in loaded


def test_each_table_takes_its_own_number_of_examples():
    frames = [two_sites("accuracy", 1)] * 2
    tables = dropscout.report(*frames, examples=[100, 900]).tables
    assert [table.examples["accuracy"] for table in tables] == [100, 900]
    with pytest.raises(dropscout.InputError, match="one for each table"):
        dropscout.report(*frames, examples=[1, 2, 3])
