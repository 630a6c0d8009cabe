import os
from pathlib import Path

import psutil
import pytest
from optuna.study import StudyDirection

from dropscout import InputError
from dropscout.search.record import Location
from tests.commands import dropscout, rows, start, wait_until, write
from tests.postgres import PASSWORD, postgres_server

MAXIMIZE = StudyDirection.MAXIMIZE
FILES = {
    "study.toml": """
        [model]
        objective = "objective.py:train"
        [dropout]
        sites = ["a", "b"]
        [search]
        confirm_seeds = 0
        budget = 6
        [resources]
        cpus = 1
    """,
    "objective.py": """
        import os, time

        def train(trial):
            print(os.environ)
            open("started", "w").close()
            while os.path.exists("hold"):
                time.sleep(0.05)
            return trial.dropout["a"]
    """,
}


@pytest.fixture
def postgres():
    with postgres_server() as url:
        yield url


def files_with_password(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    return [path for path in files if PASSWORD.encode() in path.read_bytes()]


def test_postgres_holds_the_study_and_its_password_reaches_no_file(postgres, tmp_path):
    write(tmp_path, FILES | {"hold": ""})
    process = start("run", "study.toml", "--storage", postgres, cwd=tmp_path)
    wait_until((tmp_path / "started").exists, process)
    driver = psutil.Process(process.pid)
    raylet = next(child for child in driver.children() if child.name() == "raylet")
    assert PASSWORD not in " ".join(driver.cmdline())
    assert files_with_password(raylet.environ()["HOME"]) == []
    elsewhere = ["run", "study.toml", "--out", "other/study", "--storage", postgres]
    assert "is being run on" in dropscout(*elsewhere, cwd=tmp_path, status=2).stderr
    (tmp_path / "hold").unlink()
    output, _ = process.communicate()

    folder = tmp_path / "runs" / "study"
    assert process.returncode == 0, output
    assert len(rows(folder)) == 6
    assert not (folder / "study.db").exists()
    assert PASSWORD not in output
    assert files_with_password(tmp_path) == []
    assert "6 of 6" in dropscout("status", folder, env=os.environ | {"PGPASSWORD": PASSWORD}).stdout
    wrong = postgres.replace(PASSWORD, f"{PASSWORD}2")
    refused = dropscout("status", folder, "--storage", wrong, status=2).stderr
    assert "password authentication failed" in refused
    assert PASSWORD not in refused


def test_a_journal_resumes_after_half_a_line(tmp_path):
    journal, folder = tmp_path / "journal.log", tmp_path / "run"
    Location.of(folder, str(journal)).open(writing=True).create_new_study([MAXIMIZE], "first")
    with journal.open("a") as file:
        file.write('{"op_code":4,"wor')
    Location.of(folder).open(writing=True).create_new_study([MAXIMIZE], "second")
    studies = Location.of(folder).open().get_all_studies()
    assert [study.study_name for study in studies] == ["first", "second"]
    with pytest.raises(InputError, match="keeps its study in"):
        Location.of(folder, str(tmp_path / "other.log"))
    with pytest.raises(InputError, match="not an Optuna journal"):
        Location.of(tmp_path / "new", __file__).open()
