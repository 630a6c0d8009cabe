import gzip
import re

import optuna
import pandas as pd
import pytest

import dropscout
from dropscout.analysis.findings import analyse
from dropscout.analysis.reading import read_table
from dropscout.errors import InputError
from tests.analysis.studies import diagnostics

CLEAN = """\
run,dropout.embedding,dropout.mlp,optimizer,hidden_size,seed,accuracy
a1,0,0,adam,1024,1,84.45
a2,0,0,adam,1024,2,84.125
a3,0.1,0,adam,300,1,85.5
a4,0.25,0.25,sgd,300,2,83
a5,0,0.5,adam,2048,1,82.75
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
GERMAN = re.sub(r"(\d)\.(\d)", r"\1,\2", CLEAN.replace(",", ";"))


@pytest.fixture
def read(tmp_path):
    def read(content, name="results.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


def content(table):
    names = [*(f"dropout.{site}" for site in table.sites), *table.params, "seed", table.column]
    rows = [[(type(v), v) for v in row] for row in table.frame[names].itertuples(index=False)]
    return [name.lower() for name in names], rows, table.metric, table.maximize


@pytest.mark.parametrize(
    ("values", "typed", "control"),
    [
        (("0", "0.1"), "0", 0.0),
        (("FALSE", "TRUE"), "false", False),
        (("None", "layer"), "none", None),
        (("none", "layer"), "None", "none"),
        (("", "True"), "true", True),
        (("", "1.5"), "none", None),
        (("1e-4", "0.01"), "0.0001", 1e-4),
    ],
)
def test_a_control_is_found_however_it_is_spelt(read, values, typed, control):
    rows = "".join(f"{value},{seed},0.8{seed}\n" for value in values for seed in (1, 2))
    table = read(f"My sweep\nDrop Path,seed,acc\n{rows}", ablate={"drop_path": typed})
    (factor,) = table.factors
    assert (factor.name, factor.control, type(factor.control)) == (
        "Drop Path",
        control,
        type(control),
    )


def test_a_table_without_rates_is_plain_tuning_and_says_how_to_name_one(read):
    table = read("Results\n" + GERMAN.replace("dropout.", "p_"))
    assert (table.sites, table.params[:2]) == ((), ("p_embedding", "p_mlp"))
    assert content(table) == content(read(CLEAN.replace("dropout.", "p_")))
    assert "name it with --rate COLUMN" in " ".join(table.notices)


def test_a_clean_table(read):
    table = read(CLEAN)
    assert (table.sites, table.params) == (("embedding", "mlp"), ("optimizer", "hidden_size"))
    assert (table.name, table.column, table.maximize) == ("results", "accuracy", True)
    assert table.frame["accuracy"].tolist() == [84.45, 84.125, 85.5, 83, 82.75]
    assert table.frame["hidden_size"].tolist() == [1024, 1024, 300, 300, 2048]


SAVED = {
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas in quotes": re.sub(r"[^;\n]+", r'"\g<0>"', GERMAN).replace(";", ","),
    "separator hint": "sep=;\n" + GERMAN,
    "thousands with commas": CLEAN.replace("1024", '"1,024"'),
    "thousands with points": GERMAN.replace("1024", "1.024"),
    "thousands with spaces": GERMAN.replace("1024", "1\N{NO-BREAK SPACE}024"),
    "whole numbers with a point": CLEAN.replace("300", "300.0"),
    "upper-case header": HEADER.upper() + "".join(ROWS),
    "title": "Dropout results, March\n\n" + CLEAN,
    "blank rows": HEADER + ",,,,,,\n" + "\n".join(ROWS) + " \n",
    "padding columns": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "percent scores": HEADER + "".join(ROWS).replace("\n", "%\n"),
    "percent rates": CLEAN.replace("0.25", "25%").replace("0.1", "10 %"),
    "blank for off": CLEAN.replace(",0,", ",,").replace(",0,", ",,"),
    "dash for off": CLEAN.replace(",0,", ",-,"),
    "one capital": CLEAN.replace("adam,300", "Adam,300"),
    "units row": HEADER + ",-,-,,units,,%\n" + "".join(ROWS),
    "markdown fence": f"```csv\n{CLEAN}```\n",
    "mean row": CLEAN + "Mean,0.07,0.15,,,,83.97\n",
    "total row and a remark": CLEAN + "Total,0.35,0.75,,4696,7,419.8\n\nExported on Monday\n",
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_tables_as_people_save_them(read, saved):
    assert content(read(saved)) == content(read(CLEAN))


def test_a_compressed_file_and_a_data_frame(read, tmp_path):
    expected = content(read(CLEAN))
    assert content(read_table(pd.read_csv(tmp_path / "results.csv"))) == expected
    assert content(read(gzip.compress(CLEAN.encode()), "results.csv.gz")) == expected


@pytest.mark.parametrize(
    ("saved", "notice"),
    [
        (CLEAN, "Not treated as settings: run"),
        (CLEAN, "Give --examples"),
        (SAVED["mean row"], "Skipped, as no result of a training: line 7"),
        (SAVED["one capital"], "read Adam as adam"),
        (CLEAN.replace("85.5", ""), "No accuracy in line 4: counted as failed"),
        (CLEAN.replace("accuracy", "val_loss"), "val_loss, where lower is better"),
    ],
)
def test_nothing_is_dropped_merged_or_assumed_silently(read, saved, notice):
    assert notice in " ".join(read(saved).notices)


@pytest.mark.parametrize(
    ("saved", "options", "message"),
    [
        ("", {}, "is empty"),
        (CLEAN, {"ablate": {"optimizer": "lion"}}, "no row .* has optimizer lion; found adam, sgd"),
        (CLEAN, {"ablate": {"optimiser": "sgd"}}, "--ablate: .*did you mean 'optimizer'"),
        (CLEAN.replace("sgd", "adam"), {"ablate": {"optimizer": "adam"}}, "every row"),
        (CLEAN, {"ablate": {"seed": "1"}}, "seed cannot be a setting"),
        (CLEAN, {"ablate": {"dropout.mlp": "0.5"}}, "whose control is 0"),
        (HEADER, {}, "has no rows"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        (gzip.compress(CLEAN.encode())[:12] + b"\xff" * 30, {"name": "r.csv.gz"}, "cannot read"),
        ("Title\n" + CLEAN.replace("85.5", "#DIV/0!"), {}, "line 5: accuracy '#DIV/0!' is not a"),
        (CLEAN.replace("0.5,adam", "50,adam"), {}, "line 6: dropout.mlp is 50, but a rate"),
        (CLEAN.replace("85.5", "85,5"), {}, "Expected 7 fields in line 4, saw 8"),
        (CLEAN.replace("a3,0.1,0,", "a3,0.1,"), {}, "line 4: dropout.mlp 'adam' is not a number"),
        (CLEAN.replace("a3", '"a3'), {}, "results.csv: EOF inside string"),
        (CLEAN.replace("85.5", "0.855"), {}, r"mixes percentages \(84.45\) and fractions \(0.855"),
        (CLEAN.replace("seed", "hidden_size"), {}, "2 columns named 'hidden_size'"),
        (CLEAN.replace("run", "state"), {}, "line 2: unknown state 'a1'"),
        (CLEAN.replace("seed", "f1"), {}, "name the score with --metric; found f1, accuracy"),
        (CLEAN.replace("accuracy", "test_accuracy"), {}, "name the score with --metric"),
        (CLEAN, {"metric": "acuracy"}, "did you mean 'accuracy'"),
        (CLEAN, {"metric": "dropout.mlp"}, "describes dropout"),
        (CLEAN, {"ignore": ["size"]}, "--ignore: unknown column 'size'"),
        (CLEAN, {"examples": 0}, "at least 1"),
        (CLEAN, {"examples": 100, "maximize": False}, "--examples is for an accuracy"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(read, saved, options, message):
    with pytest.raises(InputError, match=message):
        read(saved, **options)


def test_a_list_of_sizes_is_no_decimal_number(read):
    assert read(CLEAN.replace("300", '"64,32"')).frame["hidden_size"][2] == "64,32"


def test_an_ignored_setting_makes_replicates(read):
    table = read(CLEAN.replace("1024,2", "512,2"), ignore=["Hidden_Size"])
    assert analyse([table]).recommendation.baseline.trainings == 2


def test_a_score_named_error(read):
    analysis = analyse([read("dropout.a,error\n0,0.2\n0.1,0.1\n0.2,\n")])
    assert analysis.best_observed.value == 0.1
    assert "1 failed" in diagnostics(analysis)["lost"]


def test_logs_of_every_epoch_become_trainings_with_curves(read):
    rows = [
        f"{name},{rate},{epoch},{1 / epoch},{low + (epoch - best) ** 2 / 100}\n"
        for epoch in (1, 2, 3, 4)
        for name, rate, low, best in (("x", 0, 0.5, 2), ("y", 0, 0.6, 1), ("z", 0.1, 0.4, 4))
    ]
    table = read("run,dropout.a,epoch,train_loss,val_loss\n" + "".join(rows))
    assert sorted(table.frame[["val_loss", "best_step"]].values.tolist()) == [
        [0.4, 4],
        [0.5, 2],
        [0.6, 1],
    ]
    found = diagnostics(analyse([table]))
    assert "With a at 0.1, 1 of 1" in found["cut_short"]
    assert "0.2500 against 0.4000" in found["overfitting"]


def test_the_epoch_at_which_each_training_stopped_is_no_curve(read):
    rows = [f"{rate},{epoch + 10 * rate},0.{epoch}\n" for rate in (0, 0.1) for epoch in (5, 7, 8)]
    table = read("dropout.a,epoch,accuracy\n" + "".join(rows))
    assert (len(table.frame), table.curves) == (6, None)


def test_an_optuna_study_with_its_parameters_mapped_to_sites():
    def objective(trial):
        rate = trial.suggest_categorical("p_hidden", [0.0, 0.2, 0.5])
        lr = trial.suggest_float("lr", 1e-4, 1e-2, log=True)
        if trial.number == 3:
            raise optuna.TrialPruned
        return {0.0: 0.5, 0.2: 0.3, 0.5: 0.6}[rate] + lr

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    study.optimize(objective, n_trials=30)
    report = dropscout.report(study, sites={"p_hidden": "hidden"})
    assert report.recommendation.verdict == "use_dropout"
    assert report.recommendation.configuration.dropout == {"hidden": 0.2}
    assert report.counts == {"complete": 29, "pruned": 1, "failed": 0}
