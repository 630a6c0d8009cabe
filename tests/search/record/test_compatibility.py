import shutil
from pathlib import Path

import pytest

import dropscout
from dropscout import InputError
from dropscout.search.prepare import MATHEMATICS
from dropscout.search.record import Store
from dropscout.spaces.loading import load_study
from dropscout.spaces.own_dropout import OWN_DROPOUT
from dropscout.spaces.paths import from_folder, moved, with_paths
from tests.commands import write
from tests.search.record.opening import opened

FILES = {
    "study.toml": """
        [model]
        objective = "train.py:train"
        metric = "accuracy"
        [dropout]
        sites = ["a"]
        rates = [0.1]
        [search]
        budget = 30
    """,
    "train.py": """
        SETTINGS = {"offset": 0.0}
        # SET-UP
        def train(trial):
            return 0.5 + SETTINGS["offset"] + 0 * trial.dropout["a"]
    """,
}
STUDY, RUN = Path("project/study.toml"), Path("project/runs/study")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    write(tmp_path / "project", FILES)
    monkeypatch.chdir(tmp_path)


def edit(name, old, new):
    file = Path("project", name)
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_an_edit_is_refused_with_its_lines_until_it_is_accepted():
    opened(STUDY, RUN).train()
    edit("train.py", "# SET-UP", "SETTINGS.update(offset=0.09)")
    shown = r"(?s)train.py:\n +\+ SETTINGS.update\(offset=0.09\).*--accept-changes"
    with pytest.raises(InputError, match=shown):
        dropscout.run(STUDY, RUN, overrides={"dropout.sites": ["a", "b"]})
    with pytest.raises(InputError, match=shown):
        dropscout.rerun(RUN, 0)
    with pytest.raises(InputError, match=r"training\.epochs"):
        opened(STUDY, RUN, {"training.epochs": 2}, accept_changes=True)

    assert opened(STUDY, RUN, accept_changes=True).trainings == 2
    assert [found.first_trial for found in opened(STUDY, RUN).store.header.edits] == [2]
    assert "edited before trial 2" in " ".join(dropscout.report(RUN).table.notices)
    assert "the code was edited after this training" in dropscout.rerun(RUN, 0).changes


def test_a_rerun_keeps_what_an_objective_saves_and_never_resumes_from_it():
    saving = "open(trial.folder / 'model.pt', 'x').close(); return"
    edit("train.py", "return", saving)
    opened(STUDY, RUN).train()
    for _ in range(2):
        repeated = dropscout.rerun(RUN, "best")
    assert [path.name for path in repeated.weights.iterdir()] == ["model.pt"]
    assert list((RUN / "weights").iterdir()) == [repeated.weights]
    with pytest.raises(InputError, match='number or "best"'):
        dropscout.rerun(RUN, "worst")


def test_a_built_in_models_new_mathematics_is_a_change(monkeypatch):
    tiny = {"data.synthetic": 100, "dropout.placements": [[]]}
    opened("quickstart", RUN, tiny).train()
    monkeypatch.setitem(MATHEMATICS, "bilstm", MATHEMATICS["bilstm"] + 1)
    with pytest.raises(InputError, match="the mathematics of dropscout's bilstm"):
        opened("quickstart", RUN, tiny)
    assert opened("quickstart", RUN, tiny, accept_changes=True).store.header.edits


def test_others_must_be_shared_and_a_timeout_need_not():
    opened(STUDY, RUN).train()
    assert opened(STUDY, RUN, {"training.timeout": "1h"}).trainings == 2
    with pytest.raises(InputError, match=r"dropout.others \(was keep, now off\)"):
        opened(STUDY, RUN, {"dropout.others": "off"})


@pytest.mark.parametrize(
    ("name", "old", "new", "accept_changes"),
    [
        ("train.py", "0 *", "1 *", False),
        ("train.py", "0 *", "1 *", True),
        ("study.toml", '["a"]', '["b"]', False),
    ],
)
def test_a_refused_study_that_is_mended_starts_afresh_and_is_kept(name, old, new, accept_changes):
    first = opened(STUDY, RUN).train()
    dropscout.report(RUN)
    first.store.update_header(refused=True)
    (RUN / "notes.txt").write_text("the user's")
    assert opened(STUDY, RUN, {"search.budget": 40}).trainings == 2

    edit(name, old, new)
    mended = opened(STUDY, RUN, accept_changes=accept_changes)
    assert (mended.trainings, mended.store.header.refused) == (0, False)
    assert f"kept in {RUN / 'replaced-1'}" in mended.notices
    assert len(Store.existing(RUN / "replaced-1").read()[1]) == 2
    assert (RUN / "replaced-1" / "trials.csv").is_file()
    assert {path.name for path in RUN.iterdir()} == {"study.db", "notes.txt", "replaced-1"}


def test_a_refused_study_goes_on_once_its_guard_is_allowed():
    opened(STUDY, RUN).train().store.update_header(refused=True)
    edit("study.toml", "budget = 30", 'budget = 30\nallow = ["fixed_seed"]')
    edit("study.toml", "[0.1]", "[0.1, 0.2]")
    assert opened(STUDY, RUN).trainings == 2


def test_listing_a_site_that_kept_its_own_rate_is_refused_and_harms_nothing():
    opened(STUDY, RUN).train({OWN_DROPOUT: {"replaced": ["a"], "kept": {"head.drop": 0.1}}})
    for sites, place in [(["a", "head.*"], "head.drop"), (["b"], "a")]:
        with pytest.raises(InputError, match=f"whether dropout.sites lists {place}, where"):
            opened(STUDY, RUN, {"dropout.sites": sites})
    assert opened(STUDY, RUN).store.header.sites == ["a"]
    assert opened(STUDY, RUN, {"dropout.sites": ["a", "b"]}).trainings == 2


def test_a_checkpoint_is_kept_when_a_study_without_results_changes():
    opened(STUDY, RUN)
    assert "afresh" not in opened(STUDY, RUN, {"training.epochs": 2}).notices
    write(RUN / "checkpoints", {"0-ab.ckpt": "hours of work"})
    assert "afresh" in opened(STUDY, RUN, {"training.epochs": 3}).notices
    assert (RUN / "replaced-1" / "checkpoints" / "0-ab.ckpt").is_file()


@pytest.mark.parametrize("content", [b"", b"SQLite format 3\0 cut short", None])
def test_a_lost_database_does_not_cost_the_last_table(content):
    write(RUN, {"trials.csv": "results"})
    if content is not None:
        (RUN / "study.db").write_bytes(content)
    with pytest.raises(InputError, match=r"study\.db is missing, empty or unreadable"):
        dropscout.run(STUDY, RUN)
    assert (RUN / "trials.csv").read_text() == "results"


def test_a_database_that_a_kill_left_empty_is_begun_again():
    write(RUN, {"study.db": ""})
    assert opened(STUDY, RUN).store.has_study


def test_a_file_that_is_no_journal_is_left_alone():
    with pytest.raises(InputError, match="not an Optuna journal"):
        opened(STUDY, RUN, storage="project/train.py")


def test_a_plain_run_keeps_what_extended_the_study_until_it_is_undone():
    wider = {"dropout.rates": [0.1, 0.2], "dropout.sites": ["a", "b"], "search.budget": 50}
    opened(STUDY, RUN).train()
    opened(STUDY, RUN, wider | {"resources.cpus": 1}).train()
    for _ in range(2):
        plain = opened(STUDY, RUN)
        study = plain.experiment.study
        assert [study.dropout.rates, study.dropout.sites, study.search.budget] == [*wider.values()]
        assert study.resources.cpus is None
        assert "keeps --set search.budget=50" in plain.notices
        assert "give --set search.budget=30" in plain.notices

    edit("study.toml", "budget = 30", "budget = 40")
    opened(STUDY, RUN, {"dropout.rates": [0.1]})
    narrowed = opened(STUDY, RUN)
    study = narrowed.experiment.study
    assert [study.dropout.rates, study.dropout.sites] == [[0.1], ["a", "b"]]
    assert study.search.budget == 40
    assert "leaves out 3 of its 9 trainings" in narrowed.notices


def test_a_quick_try_with_set_does_not_hold_the_study_back():
    opened(STUDY, RUN, {"search.budget": 20, "dropout.rates": [0.3]}).train()
    plain = opened(STUDY, RUN)
    assert (plain.experiment.study.search.budget, plain.experiment.study.dropout.rates) == (
        30,
        [0.1],
    )
    assert "leaves out 1 of its 2 trainings" in plain.notices


@pytest.mark.parametrize("storage", [None, "project/journal.log"])
@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_project_uses_its_own_files(move, storage):
    opened(STUDY, RUN, storage=storage).train()
    dropscout.report(RUN)
    move("project", "elsewhere")
    folder = Path("elsewhere/runs/study")
    best = load_study(folder / "best.toml")
    assert best.model.objective == f"{Path.cwd()}/elsewhere/train.py:train"
    store = Store.existing(folder)
    assert store.header.study["model"]["objective"] == f"{Path.cwd()}/elsewhere/train.py:train"
    assert "project" not in str(store.location).removeprefix(str(Path.cwd()))
    assert dropscout.rerun(folder, 1).identical
    assert opened("elsewhere/study.toml", folder).trainings == 2


def test_what_did_not_move_with_a_run_is_found_where_it_was():
    file = str(STUDY.absolute())
    assert moved(file, str(RUN.absolute()), Path("backup/runs/study")) == file


def test_paths_within_a_project_can_be_written_from_a_runs_folder():
    project = Path("project").resolve()
    tables = {
        "model": {"name": f"hf:{project}/bert"},
        "data": {"train": f"{project}/snli.zip#a/b.txt", "embeddings": "/data/glove.txt"},
    }
    assert with_paths(tables, lambda path: from_folder(path, RUN)) == {
        "model": {"name": "hf:../../bert"},
        "data": {"train": "../../snli.zip#a/b.txt", "embeddings": "/data/glove.txt"},
    }


def test_a_new_study_does_not_find_the_checkpoints_of_an_earlier_one():
    write(RUN / "trials" / "0", {"last.pt": "weights"})
    write(RUN / "trials", {"notes.txt": "the user's"})
    opened(STUDY, RUN)
    assert [path.name for path in (RUN / "trials").iterdir()] == ["notes.txt"]
    assert (RUN / "replaced-1/trials/0/last.pt").is_file()
