import json
from pathlib import Path

import datasets
import pytest

from dropscout.data.loading import load_corpus
from dropscout.errors import InputError
from dropscout.spaces.data_section import DataSection

NAMES = ["contradiction", "entailment", "neutral"]
CARD = """---
configs:
- config_name: first
  data_files:
  - {split: train, path: full.parquet}
  - {split: validation_matched, path: part.parquet}
  - {split: extra, path: full.parquet}
  - {split: test, path: hidden.parquet}
- config_name: second
  data_files:
  - {split: fit, path: part.parquet}
---
"""


@pytest.fixture(autouse=True)
def private_hub(tmp_path, monkeypatch, server, hub_server):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", server.url)
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", True)
    monkeypatch.setattr(datasets.config, "S3_DATASETS_BUCKET_PREFIX", server.url)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)


def dataset(rows):
    text = datasets.Value("string")
    features = {"premise": text, "hypothesis": text, "label": datasets.ClassLabel(names=NAMES)}
    records = [
        {"premise": p, "hypothesis": h, "label": NAMES.index(label) if label else -1}
        for p, h, label in rows
    ]
    return datasets.Dataset.from_list(records, features=datasets.Features(features))


@pytest.fixture
def folder(rows, write):
    folder = Path(write("corpus/README.md", CARD)).parent
    dataset([*rows, ("P", "H", None)]).to_parquet(folder / "full.parquet")
    dataset(rows[:2]).to_parquet(folder / "part.parquet")
    dataset([("P", "H", None)]).to_parquet(folder / "hidden.parquet")
    return folder


def test_a_folder_is_read_with_its_class_names_and_no_network(folder, rows, load, contacted):
    result = load(hub=str(folder), config="first")
    assert (result.train, result.validation) == (rows, rows[:2])
    assert result.summary.labels == tuple(NAMES)
    assert result.summary.splits["train"].dropped == 1
    for notice in ("split 'validation_matched'", "also has 'extra'", "test split has no labels"):
        assert notice in result.notices
    assert not contacted


def test_an_exported_parquet_file_keeps_its_class_names(folder, rows, load):
    assert load(str(folder / "full.parquet")).train == rows


def test_splits_can_be_renamed_or_replaced_by_files(folder, rows, load, write):
    own = write("own.jsonl", [("Mine.", "Too.", "ENTAILS")])
    result = load(hub=str(folder), config="second", splits={"train": "fit"}, validation=own)
    assert (result.train, result.validation) == (rows[:2], [("Mine.", "Too.", "entailment")])
    assert load(hub=str(folder), config="first", test=own).test == result.validation


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, r"data\.hub: .*'first', 'second'.*data\.config"),
        ({"config": "third"}, r"data\.hub: .*'first', 'second'"),
        ({"config": "second"}, r"data\.splits\.train: unknown split 'train'; valid: fit"),
    ],
)
def test_a_wrong_config_or_split_lists_the_right_ones(keys, message, folder, load):
    with pytest.raises(InputError, match=message):
        load(hub=str(folder), **keys)


def test_a_saved_dataset_is_read(rows, load, tmp_path):
    datasets.DatasetDict(train=dataset(rows), dev=dataset(rows[:1])).save_to_disk(tmp_path / "d")
    result = load(hub=str(tmp_path / "d"))
    assert (result.train, result.validation) == (rows, rows[:1])


def test_a_folder_of_tsv_files_keeps_every_row_as_typed_and_is_cached_by_content(write, load):
    text = 'premise\thypothesis\tlabel\n"Open\tn/a\tyes\nShut\t007\tno\n'
    for name in ("train-1", "train-2", "validation"):
        folder = str(Path(write(f"corpus/{name}.tsv", text)).parent)
    assert load(hub=folder).train == [('"Open', "n/a", "yes"), ("Shut", "007", "no")] * 2
    assert "ajar" not in load_corpus(DataSection(hub=folder))[0].vocabulary()
    write("corpus/train-2.tsv", text.replace("Shut", "Ajar"))
    assert "ajar" in load_corpus(DataSection(hub=folder))[0].vocabulary()


def test_a_hub_dataset_is_fetched_once(folder, server, capsys):
    sizes = "dataset_info:\n- {config_name: first, download_size: 20400000}\nconfigs:"
    (folder / "README.md").write_text(CARD.replace("configs:", sizes))
    commit, api = "a" * 40, "/api/datasets/someone/corpus"
    listing = [
        {"type": "file", "path": file.name, "size": file.stat().st_size, "oid": "0"}
        for file in folder.iterdir()
    ]
    about = json.dumps({"id": "someone/corpus", "sha": commit}).encode()
    server.files[f"{api}/revision/{commit}"] = about
    server.files[f"{api}/tree/{commit}"] = json.dumps(listing).encode()
    for file in folder.iterdir():
        for revision in ("main", commit):
            path = f"/datasets/someone/corpus/resolve/{revision}/{file.name}"
            server.files[path] = file.read_bytes()
    section = DataSection(hub="someone/corpus", config="first")
    fetched = load_corpus(section)[1]
    assert "Downloading 20 MB from someone/corpus for data.hub" in capsys.readouterr().err
    assert fetched == load_corpus(DataSection(hub=str(folder), config="first"))[1]
    assert "Downloading" not in capsys.readouterr().err
    server.requests.clear()
    assert load_corpus(section)[1] == fetched
    assert not server.requests


@pytest.mark.parametrize("offline", [False, True])
def test_a_hub_that_fails_says_what_to_do_in_one_line(offline, load, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", offline)
    with pytest.raises(InputError, match=r"^data\.hub: .*'someone/absent'.*at local files$"):
        load(hub="someone/absent")
