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
    assert rows[0].split()[0] == f"{frame['accuracy'].max():.2%}"
    assert rows[-1].endswith("  no dropout")
    assert {row.index("%") for row in rows} == {len("accuracy") - 1}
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
