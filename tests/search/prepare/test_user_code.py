from functools import partial
from pathlib import Path

import pytest

from dropscout import InputError
from dropscout.search.prepare.user_code import UserCode

UNGUARDED = """
import dropscout

def train(trial):
    return 7

study = dropscout.Study(model={"objective": __file__ + ":train"}, dropout={"sites": ["a"]})
print(dropscout.VERB.anything)
"""


@pytest.mark.parametrize(
    ("reference", "expected"),
    [("my.py:trian", "did you mean 'train'"), ("no.py:train", "no such file"), ("my", "file.py")],
)
def test_a_wrong_reference_is_named(tmp_path, reference, expected):
    (tmp_path / "my.py").write_text("def train(trial): ...")
    with pytest.raises(InputError, match=expected):
        UserCode().load("model.objective", str(tmp_path / reference))


@pytest.mark.parametrize("verb", ["run(study)", "plan(study)"])
def test_loading_a_script_without_a_main_guard_starts_no_study(tmp_path, monkeypatch, verb):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.py").write_text(UNGUARDED.replace("VERB", verb))
    assert UserCode().load("model.objective", f"{tmp_path / 'my.py'}:train")(None) == 7
    assert not (tmp_path / "runs").exists()


def test_the_codes_folder_is_the_one_from_which_its_package_is_imported():
    from tests.commands import rows

    for function in (rows, partial(rows)):
        code = UserCode()
        code.load("model.objective", function)
        assert code.folder() == Path(__file__).parents[3]
