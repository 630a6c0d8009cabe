from pathlib import Path

import pytest

from dropscout import InputError, Study
from dropscout.search.prepare.experiment import prepare
from dropscout.spaces.loading import format_override, load_study, parse_overrides
from dropscout.spaces.presets import presets

STUDY = '[data]\ntrain = "pairs/train.jsonl"\n[model]\nname = "bilstm"\n'


def write(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "my étude.toml"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("[serach]\nbudget = 3", "unknown table 'serach' (did you mean 'search'?); valid: model,"),
        ("[search]\nbudgte = 3", "search.budgte: unknown key 'budgte' (did you mean 'budget'?)"),
        ("[search]\nbudget = 0", "search.budget: must be greater than or equal to 1, not 0"),
        ("[search]\nbudget = true", "search.budget: must be a valid integer"),
        ('[search]\nsampler = "tep"', "valid: auto, grid, tpe, gp, random, qmc"),
        ('[search]\ntime = "soon"', "search.time: expected a duration"),
        ("[search]\nconfirm_seeds = 1", "one confirmation seed gives no interval"),
        ('[training]\noptimizer = "sgd"', "go in [space]"),
        ('[dropout]\nsites = ["embeding"]', "dropout.sites: unknown site 'embeding' (did you"),
        ('[dropout]\nplacements = [["mpl"]]', "valid: embedding, recurrent, intra_attention,"),
        ('[dropout]\nplacements = ["mlp"]', "dropout.placements: 'mlp' is no list of sites"),
        ("[dropout]\nplacements = [{mlp = 1.0}]", "dropout.placements.mlp: a rate is"),
        ("[dropout]\nrates = [0.5, 1]", "dropout.rates: a rate is the probability of dropping"),
        ("[dropout]\nrates = {low = 0.1, high = 1.0}", "in [0, 1); not 1"),
        ("[dropout]\nrates = [nan]", "dropout.rates: nan is not a finite number"),
        ("[dropout]\nkeep_prob = 0.8", "dropout.keep_prob: unknown key"),
        ('[dropout]\nkinds = ["loked"]', "did you mean 'locked'?"),
        ('[dropout]\nkinds = {mlp = "word"}', "dropout.kinds.mlp: unknown value 'word'"),
        ("[space]\nkeep_prob = 0.8", "rates go in dropout.rates"),
        ("[space]\nhiden_size = 50", "space.hiden_size: unknown key 'hiden_size' (did you mean"),
        ("[space]\nhidden_size = 1.5", "space.hidden_size: expected a whole number"),
        ("[space]\nbatch_size = []", "space.batch_size: give between 1 and"),
        ("[space]\nl2 = -1", "space.l2: -1 is below the least valid value, 0"),
        ("[space]\nl2 = {low = 0, high = 1, log = true}", "a log range needs low above 0"),
        ("[space]\nl2 = {low = 0, high = 1, step = 1e-9}", "at most 10,000 values"),
        ('[space]\noptimizer = ["adam", "adma"]', "unknown optimizer 'adma'"),
        ('[space]\nevaluate_faster = "0.8"', "space: the steps in evaluate_faster"),
        ("[space]\nhidden_size = 1_000_000", "above the greatest valid value, 4,096"),
        ("[space]\nembedding_size = [8, 1e9]", "space.embedding_size: 1000000000.0 is above"),
        ("[space]\nbatch_size = 1_000_001", "above the greatest valid value, 1,000,000"),
        ("[space]\nl2_ramp = 1e300", "space.l2_ramp: a whole number must be below"),
        ("[space]\nl2 = {low = 0, high = 1, step = true}", "space.l2.step: expected a step"),
        ("[training]\nepochs = 100_001", "training.epochs: must be less than or equal to 100000"),
        ("[search]\nmargin = true", "search.margin: must be a valid number"),
        ("[self]\na = 1", "unknown table 'self'"),
        ("[space\n", "not valid TOML"),
        ("", "data.train"),
    ],
)
def test_a_mistake_gives_one_line_that_names_it(tmp_path, extra, expected):
    with pytest.raises(InputError) as raised:
        prepare(load_study(write(tmp_path, STUDY + extra)))
    assert expected in str(raised.value)
    assert "\n" not in str(raised.value)


def test_paths_are_relative_to_the_file_and_overrides_to_the_working_directory(tmp_path):
    study = load_study(write(tmp_path, STUDY), {"data.test": "test.jsonl"})
    assert study.data.train == str(tmp_path / "pairs" / "train.jsonl")
    assert study.data.test == str(Path.cwd() / "test.jsonl")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    clean = load_study(write(tmp_path, STUDY))
    assert load_study(write(tmp_path, STUDY.replace("\n", "\r\n"), "utf-8-sig")) == clean
    with pytest.raises(InputError, match="save it as UTF-8"):
        load_study(write(tmp_path, STUDY, "utf-16"))
    with pytest.raises(InputError, match="single quotes"):
        load_study(write(tmp_path, STUDY.replace("pairs/", "C:\\Users\\")))


@pytest.mark.parametrize("name", presets())
def test_every_preset_can_be_pointed_at_local_files(name):
    study = load_study(name, {"data.train": "/corpus/train.tsv", "data.embeddings": None})
    assert study.data.train == "/corpus/train.tsv"
    assert (study.data.hub, study.data.synthetic, study.data.embeddings) == (None, None, None)


def test_setting_sites_replaces_a_presets_placements():
    dropout = load_study("paper-snli", {"dropout.sites": ["mlp"]}).dropout
    assert (dropout.sites, dropout.placements) == (["mlp"], None)
    both = {"dropout.placements": [["mlp"]], "dropout.sites": ["mlp", "embedding"]}
    assert load_study("paper-snli", both).dropout.placements == [["mlp"]]


def test_a_new_source_of_data_keeps_only_the_keys_that_suit_it(tmp_path):
    path = write(tmp_path, STUDY.replace("[model]", 'test = "/t.csv"\nembeddings = "/v"\n[model]'))
    assert load_study(path, {"data.train": "/other.csv"}).data.test == "/t.csv"
    given = load_study(path, {"data.synthetic": 100}).given()
    assert given["data"] == {"synthetic": 100, "embeddings": "/v"}


def test_removing_a_key_that_is_absent_changes_nothing(tmp_path):
    path = write(tmp_path, STUDY)
    assert load_study(path, {"space.l2": None}).space is None
    with pytest.raises(InputError, match="did you mean 'embeddings'"):
        load_study("snli-small", {"data.embedings": None})
    with pytest.raises(InputError, match="did you mean 'data'"):
        load_study("snli-small", {"dta.embeddings": None})


def test_an_unknown_study_lists_the_presets():
    with pytest.raises(InputError, match="did you mean 'quickstart'"):
        load_study("quickstrat")


@pytest.mark.parametrize(
    "value",
    [
        3,
        "3",
        "true",
        "[a]",
        1e-4,
        True,
        "tpe",
        "a b/é.tsv",
        None,
        [[], ["a"]],
        {"low": 0.1, "high": 0.5},
    ],
)
def test_an_override_reads_back_as_it_was_written(value):
    assert parse_overrides([format_override("a.b", value)]) == {"a.b": value}


def test_durations_are_read_in_seconds():
    study = Study(model={"objective": "my.py:train"}, search={"time": "1h 30m"})
    assert study.search.time == 5400


def test_python_gets_the_same_errors_as_a_file():
    with pytest.raises(InputError, match=r"model\.name: unknown model 'bilsmt'"):
        Study(model={"name": "bilsmt"})
    with pytest.raises(InputError, match="data: bilstm needs sentence pairs"):
        Study(model={"name": "bilstm"})
