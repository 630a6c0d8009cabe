"""Reports on other choices than dropout: ablations, plain tuning, and lists and None as values."""

import json
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dropscout
from benchmarks.simulation import ACCURACY, SimulatedStudy
from dropscout.analysis.findings import analyse
from dropscout.dashboards.formats import export
from dropscout.dashboards.formats.latex import latex
from dropscout.dashboards.formats.markdown import markdown
from dropscout.dashboards.formats.trials_csv import trials_csv
from dropscout.dashboards.report import document, summary
from dropscout.dashboards.report.ablation_table import ablation_table
from dropscout.spaces.factors import Factor
from tests.analysis.studies import a_helps, analysed, finding, grid, table

FACTORS = (Factor("norm", False), Factor("smoothing", 0.0))
SWITCHES = {"norm": [False, True], "smoothing": [0.0, 0.1]}


def columns(found):
    return dict(zip(found.header, zip(*found.rows, strict=True), strict=True))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_ablation_table_removes_each_factor_from_the_full_model(sign):
    def truth(norm, smoothing, lr):
        return 0.5 + sign * (0.04 * norm + 0.2 * smoothing - 0.05 * (lr != (2 if norm else 1)))

    frame = grid(truth, sites=(), space=SWITCHES | {"lr": [1, 2]}, noise=0.001)
    analysis = analysed(frame, ablated=FACTORS, metric="score", maximize=sign > 0)
    found = columns(ablation_table(analysis))
    assert found["Model"] == ("full model", "without norm (lr 1)", "without smoothing")
    assert found["Verdict"] == ("", "norm helps", "smoothing helps")
    changes = [float(cell.split()[0]) for cell in found["Difference"][1:]]
    assert changes == pytest.approx([-0.04 * sign, -0.02 * sign], abs=0.003)
    assert all(found["SD"])
    for written in (markdown, latex):
        assert "without norm (lr 1)" in written(summary(analysis))


def test_a_factor_that_changes_sign_is_told_in_a_sentence_and_each_verdict_is_in_json(tmp_path):
    def truth(norm, smoothing):
        return 0.8 + 0.06 * norm + (smoothing > 0) * (-0.02 if norm else 0.02)

    analysis = analysed(grid(truth, sites=(), space=SWITCHES), ablated=FACTORS)
    assert "smoothing helps without norm but hurts with norm" in markdown(summary(analysis))
    names = ("best model (without smoothing)", "without norm (smoothing 0.1)", "with smoothing 0.1")
    assert columns(ablation_table(analysis))["Model"] == names
    export(analysis, tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["recommendation"]["verdict"] is None
    assert report["recommendation"]["params"] == {"norm": True, "smoothing": 0}
    keys = ("factor", "control", "best", "verdict")
    assert [[each[key] for key in keys] for each in report["verdicts"]] == [
        ["norm", False, True, "helps"],
        ["smoothing", 0, 0.1, "no_gain"],
    ]
    assert report["verdicts"][0]["gain"]["estimate"] == pytest.approx(0.04, abs=0.005)
    text = markdown(document(analysis)).replace("dropscout", "")
    assert not [word for word in ("dropout", "site", "placement") if word in text.lower()]


def test_factors_that_only_move_the_same_setting_do_not_interact():
    def truth(norm, smoothing, lr):
        return 0.8 - 0.02 * (lr - norm - (smoothing > 0)) ** 2

    frame = grid(truth, sites=(), space=SWITCHES | {"lr": [0, 1, 2]})
    assert finding(analysed(frame, ablated=FACTORS), "interplay").answer != "yes"


@pytest.fixture(scope="module")
def tuned():
    def objective(configuration, seed):
        params = configuration.params
        level = 0.9 - 0.05 * (np.log10(params["lr"]) + 2.5) ** 2 - 0.03 * (params["layers"] == [8])
        level -= 0.02 * (params["optimizer"] == "adam") + 0.05 * (params.get("steps") == 1)
        return level + np.random.default_rng([seed, len(configuration.key)]).normal(0, 0.001)

    space = {
        "lr": {"low": 1e-4, "high": 0.1, "log": True},
        "layers": [[8], [8, 8]],
        "optimizer": ["adam", "sgd"],
        "steps": {"values": [1, 5], "when": {"optimizer": "sgd"}},
        "schedule": [None, {"kind": "cos", "warm": 5}],
    }
    return analyse([SimulatedStudy(objective, [], space, {}, metric=ACCURACY).run()])


def test_plain_tuning_says_which_settings_mattered_and_which_tie(tuned):
    evidence = finding(tuned, "settings").evidence
    assert set(evidence["mattered"]) == {"lr", "layers", "optimizer", "steps"}
    assert evidence["tied"] == ["schedule"]
    (steps,) = (each for each in tuned.ablation.settings if each.name == "steps")
    assert [level.value for level in steps.levels] == [1, 5]


def test_lists_tables_and_none_are_values_in_every_format_and_in_trials_csv(tuned, tmp_path):
    params = tuned.recommendation.configuration.params
    assert (params["layers"], repr(params["steps"])) == ([8, 8], "5")
    export(tuned, tmp_path)
    assert json.loads((tmp_path / "report.json").read_text())["recommendation"]["params"] == params
    assert tomllib.loads((tmp_path / "best.toml").read_text())["space"]["layers"] == [[8, 8]]
    assert r"layers \[8, 8\]" in (tmp_path / "summary.md").read_text()
    assert "layers {[}8, 8{]}" in (tmp_path / "summary.tex").read_text()
    assert "layers [8, 8]" in (tmp_path / "report.html").read_text()
    (tmp_path / "again.csv").write_text(trials_csv(tuned.table))
    assert dropscout.report(tmp_path / "again.csv").recommendation.configuration.params == params


def test_a_range_that_applies_only_under_another_key_is_still_a_curve():
    random = np.random.default_rng(0)
    momentum = np.where(np.arange(40) % 2, random.uniform(0.1, 0.9, 40), np.nan)
    score = np.nan_to_num(0.85 - 0.3 * (momentum - 0.7) ** 2, nan=0.8) + random.normal(0, 0.002, 40)
    frame = pd.DataFrame({"sgd": momentum > 0, "momentum": momentum, "validation": score})
    curve = analysed(frame).ablation.settings[1]
    assert (curve.binned, curve.levels[0].standing) == (True, "harmful")
    assert curve.reference == pytest.approx(0.7, abs=0.1)


@pytest.mark.parametrize("saved", [False, True])
def test_settle_toml_keeps_lists_none_and_conditions(tmp_path, saved):
    sweep = pd.DataFrame(
        {
            "dropout": [0.1, 0.2, 0.3, 0.1, 0.2, 0.3],
            "momentum": [0.9, 0.9, np.nan, np.nan, 0.5, np.nan],
            "optimizer": ["sgd", "sgd", "adam", "adam", "sgd", "adam"],
            "layers": [(8, 8), (8,), (8, 8), (4,), (4,), (8,)],
            "depth": pd.Series([None, 3, None, 3, None, 3], dtype=object),
            "val_loss": [0.30, 0.31, 0.32, 0.5, 0.6, 0.7],
        }
    )
    sweep.to_csv(tmp_path / "sweep.csv", index=False)
    source = tmp_path / "sweep.csv" if saved else sweep
    found = dropscout.report(source, out=tmp_path, ablate={"layers": "[4]"})
    assert found.recommendation.configuration.params["layers"] == [8, 8]
    written = (tmp_path / "settle.toml").read_text()
    study = tomllib.loads(written)
    assert study["ablation"] == {"layers": [4]}
    assert study["space"]["layers"] == [[4], [8, 8], [8]]
    assert repr(study["space"]["depth"]) == "[{'none': True}, 3]"
    assert study["space"]["momentum"]["when"] == {"optimizer": ["sgd"]}
    (tmp_path / "train.py").write_text("def objective(trial):\n    return 0.0\n")
    assert dropscout.plan(tmp_path / "settle.toml").trainings


def test_a_summary_compares_studies_and_the_full_report_does_so_once():
    first = table(grid(a_helps))
    analysis = analyse([first, replace(first, name="other")])
    assert markdown(summary(analysis)).count("|other (accuracy)") == 1
    assert markdown(document(analysis)).count("|other (accuracy)") == 1


def test_printed_means_subtract_to_the_printed_gain_or_the_caption_says_why():
    def text(high):
        scores = np.array([0.74614, high] * 3) + np.repeat([-1e-3, 0, 1e-3], 2)
        frame = pd.DataFrame({"dropout.a": [0, 0.2] * 3, "validation": scores})
        return markdown(summary(analysed(frame)))

    assert "before rounding" in text(0.75996)
    assert "before rounding" not in text(0.76004)


@pytest.mark.parametrize(
    ("scores", "shown"),
    [
        ([0.4, 0.43], ("0.4000", "+0.0300")),
        ([31_200, 35_000], ("31,200", "+3,800")),
        ([1000.01, 1000.05], ("1,000.010", "+0.040")),
        ([3.12e-5, 1e-4], ("0.00003120", "+0.00006880")),
    ],
)
def test_a_studys_numbers_share_their_decimals(scores, shown):
    frame = pd.DataFrame({"x": [1, 2], "validation": scores})
    units = analysed(frame, metric="loss", maximize=False).units
    assert (units.score(scores[0]), units.signed(scores[1] - scores[0])) == shown
