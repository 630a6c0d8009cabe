import pytest

from dropscout import InputError
from dropscout.search.user_code import UserCode, fingerprint

SCRIPT = """
import time
EPOCHS = 3
STARTED = time.time()
BUDGET = 10

class Net:
    width = 8

def train(trial):
    return Net.width * EPOCHS + STARTED
"""


def fingerprint_of(tmp_path, script):
    (tmp_path / "my script.py").write_text(script)
    return fingerprint(UserCode().load("model.objective", f"{tmp_path / 'my script.py'}:train"))


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("BUDGET = 10", "BUDGET = 20", True),
        ("def train(trial):", "def train( trial ):  # tidied", True),
        ("EPOCHS = 3", "EPOCHS = 4", False),
        ("width = 8", "width = 9", False),
        ("* EPOCHS", "+ EPOCHS", False),
    ],
)
def test_only_code_that_the_function_reaches_counts_as_a_change(tmp_path, old, new, same):
    before = fingerprint_of(tmp_path, SCRIPT)
    assert (fingerprint_of(tmp_path, SCRIPT.replace(old, new)) == before) == same


@pytest.mark.parametrize(
    ("reference", "expected"),
    [("my.py:trian", "did you mean 'train'"), ("no.py:train", "no such file"), ("my", "file.py")],
)
def test_a_wrong_reference_is_named(tmp_path, reference, expected):
    (tmp_path / "my.py").write_text(SCRIPT)
    with pytest.raises(InputError, match=expected):
        UserCode().load("model.objective", str(tmp_path / reference))
