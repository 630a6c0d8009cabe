import json
import os
import subprocess
import sys
import tomllib

import pandas as pd

import dropscout
from dropscout.dashboards.terminal.summaries import print_analysis
from tests.dashboards.studies import many_sites


def printed(frame, folder, capsys):
    print_analysis(dropscout.report(frame, out=folder), folder)
    return capsys.readouterr().out


def test_a_log_gets_the_verdict_a_line_per_contender_and_the_paths(tmp_path, capsys):
    frame = many_sites()
    lines = printed(frame, tmp_path, capsys).splitlines()
    heading = next(at for at, line in enumerate(lines) if line.endswith("configuration"))
    rows = lines[heading + 1 : lines.index("", heading)]
    assert any(line.startswith("Use dropout: encoder") for line in lines[:heading])
    assert rows[0].split()[1] == f"{frame['accuracy'].max():.2%}"
    assert rows[-1].endswith("  no dropout")
    assert {row.index("%") for row in rows} == {len("trainings  77.17")}
    assert max(map(len, rows)) > 80
    assert all(line == line.rstrip() for line in lines)
    assert str(tmp_path / "report.html") in lines[-1]


def test_a_name_cannot_drive_the_terminal(tmp_path, capsys):
    frame = pd.DataFrame(
        {"dropout.a\x1b[2Jb": [0, 0, 0.1, 0.1], "accuracy": [0.1, 0.11, 0.9, 0.91]}
    )
    output = printed(frame, tmp_path, capsys)
    assert "[2Jb at 0.1" in output
    assert "\x1b" not in output


def test_the_command_reads_any_names_under_an_ascii_locale_and_exports_no_control_character(
    tmp_path,
):
    setting = "é\x1b[2J\x07\x7f\x9b\N{RIGHT-TO-LEFT OVERRIDE}"
    table = f"p,{setting},value\n0.1,a{setting},1\n0.2,b{setting},2\n"
    (tmp_path / "résultats.csv").write_text(table, encoding="utf-8")
    command = ["report", "résultats.csv", "--rate", "p=mlp", "--maximize", "--out", "out"]
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output(
        [sys.executable, "-m", "dropscout", *command], cwd=tmp_path, env=os.environ | ascii_only
    ).decode("ascii")
    assert output.startswith("Read as a plain table. Rates: p (as mlp). Score: value, where higher")
    assert "Best observed: 2.000 with mlp at 0.2" in output
    exports = {path.name: path.read_text("utf-8") for path in (tmp_path / "out").iterdir()}
    assert {"report.html", "report.md", "report.tex", "settle.toml"} < exports.keys()
    for text in (output, *exports.values()):
        assert {*text}.isdisjoint("\x1b\x07\x7f\x9b\N{RIGHT-TO-LEFT OVERRIDE}")
    params = json.loads(exports["report.json"])["best_observed"]["params"]
    assert params == tomllib.loads(exports["best.toml"])["space"] == {setting: f"b{setting}"}
