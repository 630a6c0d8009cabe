"""The text formats: Markdown, LaTeX, JSON, best.toml and trials.csv."""

import csv
import html
import io
import json
import re
import shutil
import subprocess
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt

from dropscout.analysis.findings import analyse
from dropscout.analysis.reading import read_table
from dropscout.dashboards.formats.best_study import best_study
from dropscout.dashboards.formats.latex import latex
from dropscout.dashboards.formats.markdown import markdown
from dropscout.dashboards.formats.report_json import report_json
from dropscout.dashboards.formats.trials_csv import trials_csv
from dropscout.dashboards.report.outline import document
from dropscout.spaces.loading import load_study
from tests.analysis.studies import a_helps, analysed, flat, grid, table, with_confirmation

SITE = "</script><b>&_%"
SETTING = r"=cmd()|\input{x}#$"
VALUE = "@SUM(A1) *b* `c` [d](e) ~^ é"
BILSTM = {"data": {"synthetic": 100}, "model": {"name": "bilstm"}, "search": {"budget": 99}}


@pytest.fixture(scope="module")
def hostile():
    def truth(a, b, choice):
        return a_helps(a, b) + 0.01 * (choice == VALUE)

    frame = grid(truth, rates=(0.1, 0.2), space={"choice": [VALUE, "-1+\N{SNOWMAN}"]})
    frame = frame.rename(columns={"dropout.a": f"dropout.{SITE}", "choice": SETTING})
    frame.loc[0, ["state", "error"]] = "failed", f"+{SITE}"
    return analysed(frame.fillna({"state": "complete"}), name=f"={SITE}")


def sections(analysis):
    return {section.key: section for section in document(analysis).sections}


def test_markdown_renders_names_as_text(hostile):
    page = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render(markdown(document(hostile)))
    )
    assert set(re.findall(r"<(\w+)", page)) == {
        *("h1", "h2", "p", "strong", "ul", "li", "pre", "code"),
        *("table", "thead", "tbody", "tr", "th", "td"),
    }
    cells = {html.unescape(cell) for cell in re.findall(r"<td[^>]*>(?:<strong>)?([^<]*)", page)}
    assert {SITE, SETTING, VALUE} <= cells


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_sets_names_as_text(hostile, tmp_path):
    source = latex(document(hostile))
    # TeX's log spells out each page that it ships, a line for each character.
    traced = source.replace(r"\begin{document}", r"\begin{document}\showoutput")
    (tmp_path / "report.tex").write_text(traced, encoding="utf-8")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "report"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    log = (tmp_path / "report.log").read_text("latin-1")
    assert finished.returncode == 0, log[-2000:]
    assert r"\toprule" in source
    assert r"Overfull \hbox" not in log
    shipped = "".join(re.findall(r"^\.+\\T1/\S+ (.)$", log, re.MULTILINE))
    for name in (SITE, SETTING, "@SUM(A1)*b*", "[d](e)~^", "(U+2603)"):
        assert name in shipped


def test_json_keeps_its_contract(hostile):
    report = json.loads(report_json(hostile))
    found, best = report["recommendation"], report["best_observed"]
    assert report["format"] == 1
    assert (list(best["dropout"]), best["params"]) == ([SITE], {SETTING: VALUE})
    assert best["value"] == pytest.approx(0.84, abs=0.005)
    assert (found["verdict"], list(found["dropout"])) == ("use_dropout", [SITE])
    assert found["params"] == {SETTING: VALUE}
    assert 0 < found["gain"]["low"] < found["gain"]["estimate"] < found["gain"]["high"] < 0.04
    questions = [finding["question"] for finding in report["findings"]]
    assert questions == ["single_site", "multi_site", "rate_range", "model_size"]
    assert all({"status", "text", "evidence"} <= set(finding) for finding in report["findings"])


def test_an_unbounded_interval_is_null_in_json():
    report = json.loads(report_json(analysed(grid(a_helps, seeds=1))))
    assert report["recommendation"]["gain"]["low"] is None


def test_best_toml_holds_names_as_they_are(hostile):
    study = tomllib.loads(best_study(hostile))
    assert study["space"] == {SETTING: VALUE}
    assert study["dropout"]["placements"] == [hostile.recommendation.configuration.dropout]


@pytest.mark.parametrize(("gain", "placement"), [(0.1, {"embedding": 0.2}), (-0.1, [])])
def test_best_toml_is_a_study_of_the_one_recommended_configuration(tmp_path, gain, placement):
    def truth(embedding, hidden_size):
        return 0.7 + gain * embedding + hidden_size / 1000

    frame = grid(truth, sites=["embedding"], space={"hidden_size": [50, 100]})
    (tmp_path / "best.toml").write_text(best_study(analysed(frame, study=BILSTM)))
    study = load_study(tmp_path / "best.toml")
    assert (study.dropout.placements, study.space) == ([placement], {"hidden_size": 100})
    assert (study.search.budget, study.search.baseline) == (None, False)


def test_no_cell_of_trials_csv_is_a_formula_and_reading_it_restores_the_names(hostile, tmp_path):
    text = trials_csv(hostile.table)
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    (tmp_path / "trials.csv").write_text(text, encoding="utf-8")
    again = analyse([read_table(tmp_path / "trials.csv")])
    assert (again.table.name, again.diagnostics) == (hostile.table.name, hostile.diagnostics)
    assert again.recommendation == hostile.recommendation


@pytest.mark.parametrize("confirm", [True, False])
def test_trials_csv_alone_rebuilds_an_interval_that_paired_examples(tmp_path, confirm):
    frame, column = grid(a_helps, seeds=5), "reserved" if confirm else "validation"
    frame = with_confirmation(grid(a_helps, seeds=1), frame) if confirm else frame
    random = np.random.default_rng(0)
    difficulty = random.random(1000)
    scores = {
        trial: difficulty + 0.02 * random.normal(size=1000) < score
        for trial, score in enumerate(frame["validation"])
    }
    run = table(frame, examples={column: 1000}, example_scores={column: scores})
    (tmp_path / "trials.csv").write_text(trials_csv(run))
    before = analyse([run]).recommendation
    after = analyse([read_table(tmp_path / "trials.csv")]).recommendation
    assert after.verdict == before.verdict == "use_dropout"
    assert (after.gain.low, after.gain.high) == pytest.approx((before.gain.low, before.gain.high))
    assert analyse([replace(run, example_scores={})]).recommendation.verdict == "inconclusive"


def test_a_report_ends_with_code_that_puts_the_recommendation_into_the_model():
    from torch import nn

    frame = grid(a_helps).rename(columns={"dropout.a": "dropout.1", "dropout.b": "dropout.3"})
    analysis = analysed(frame, study={"model": {"factory": "my.py:build"}}, original={"3": 0.2})
    model = nn.Sequential(nn.Linear(2, 2), nn.Dropout(0.0), nn.Linear(2, 2), nn.Dropout(0.2))
    exec(document(analysis).sections[-1].blocks[-1].text, {"model": model})
    assert (model[1].p, model[3].p) == (0.2, 0)
    assert "own placement (3 at 0.2) should change" in markdown(document(analysis))


def test_a_built_in_model_is_trained_from_best_toml_and_a_guess_is_called_one():
    advice, code = sections(analysed(grid(flat, noise=0.03), study=BILSTM))["apply"].blocks
    assert "best guess" in advice.text
    assert code.text == "dropscout run best.toml"


def test_the_record_shows_settings_and_how_the_leader_really_ran():
    ran = {
        "sites": {"a": {"measured_rate": 0.1993}},
        "optimizers": [{"name": "sgd", "from_step": 70}],
    }
    record = {
        "settings": {"space": {"l2": 0.0, "learning_rate": 3e-4}},
        "model": {"parameters": {"encoder": 9600}},
        "data": None,
        "trainings": [{"trial": trial, "as_run": ran if trial == 8 else {}} for trial in range(16)],
    }
    (bullets,) = sections(analysed(grid(a_helps), record=record))["record"].blocks
    lines = {item.label: item.text for item in bullets.items}
    assert lines["settings.space:"] == "l2 0; learning_rate 0.0003"
    assert lines["model.parameters:"] == "encoder 9600"
    leader = lines["trial 8 as it ran (a at 0.2):"]
    assert "measured_rate 0.1993" in leader
    assert "name sgd; from_step 70" in leader
    assert "record" not in sections(analysed(grid(a_helps)))
