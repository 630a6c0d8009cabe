import traceback

import pytest

import dropscout
from dropscout import InputError
from dropscout.search.record import Location

MISTYPED = [
    "host=localhost user=me password=s3cret dbname=runs",
    "password = 's3cret' host=localhost",
    "Server=localhost;Uid=me;Pwd=s3cret",
    "postgresql:/me:s3cret@localhost/runs",
    "postgresql//me:s3cret@localhost/runs",
    "postgresql:me;s3cret@localhost/runs",
    "me:s3cret@localhost/runs",
    "//me:s3cret@localhost/runs",
    "jdbc:postgresql://localhost/runs?password=s3cret",
    "postgresql:///me:s3cret@localhost/runs",
    "postgresql://me:s3cret/runs",
    "postgresql://me:p@s3cret@localhost/runs",
    "postgresql://me:p@s3cret/x@localhost/runs",
    "postgresql://me:p@s3cret?x@localhost/runs",
    "postgresql://localhost/runs&password=s3cret",
    "sqlite:///me:s3cret@localhost",
]


@pytest.mark.parametrize("storage", MISTYPED)
def test_a_mistyped_address_is_refused_without_its_password(storage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="--storage: expected") as refused:
        Location.of(tmp_path / "run", storage)
    assert "s3cret" not in "".join(traceback.format_exception(refused.value))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "storage",
    [
        "postgresql://me:s3cret@localhost/runs",
        "postgresql://me;s3cret@localhost/runs",
        "postgresql://me@server:s3cret@localhost/runs",
        "postgresql://localhost/runs?pasword=s3cret",
    ],
)
def test_a_url_is_shown_without_its_user_and_options(storage, tmp_path):
    assert str(Location.of(tmp_path, storage)) == "postgresql://localhost/runs"


@pytest.mark.parametrize("path", ["lr=0.1/journal.log", "me@corp/journal.log", "postgres.log"])
def test_an_odd_path_is_still_a_journal(path, tmp_path):
    assert Location.of(tmp_path, path).external.endswith(path)


def test_an_address_in_place_of_a_folder_is_neither_made_nor_echoed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    address = "postgresql://me:s3cret@localhost/runs"
    for verb in (
        dropscout.status,
        dropscout.dashboard,
        lambda out: dropscout.run("quickstart", out),
    ):
        with pytest.raises(InputError, match="goes in --storage") as refused:
            verb(address)
        assert "s3cret" not in str(refused.value)
    assert list(tmp_path.iterdir()) == []
