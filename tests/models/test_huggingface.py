import pickle
import shutil
import sys

import numpy as np
import pytest
import torch
import transformers

from dropscout.data.pairs import Pairs
from dropscout.data.summary import DataSummary, SplitSummary
from dropscout.errors import InputError
from dropscout.models.goal import Wishes
from dropscout.models.huggingface import HuggingFaceTask
from dropscout.models.sites import find_sites
from dropscout.spaces.configuration import Configuration
from dropscout.spaces.recipe import settle_recipe
from dropscout.spaces.user_models import HUGGINGFACE
from dropscout.training.protocol import Regime
from dropscout.training.trainer import LoopTrainer
from tests.bilstm_support import train

PARAMS = settle_recipe({**HUGGINGFACE.defaults, "learning_rate": 0.01, "batch_size": 12})
WORDS = ["yes", "no", "maybe"]
PAIRS = Pairs(["a " * (1 + n) for n in range(24)], WORDS * 8, np.arange(24) % 3)
SUMMARY = DataSummary(dict.fromkeys(["train", "validation"], SplitSummary(24)), {}, tuple(WORDS))
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", *WORDS]
    transformers.BertTokenizer(vocab={w: i for i, w in enumerate(words)}).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=26,
        initializer_range=0.2,
        num_labels=3,
    )
    torch.manual_seed(0)
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    return folder


def load(folder):
    return HuggingFaceTask(str(folder), dict.fromkeys(SUMMARY.splits, PAIRS), SUMMARY, PARAMS)


@pytest.fixture(scope="module")
def task(folder):
    return load(folder)


def test_batches_are_the_tokenizers_own(task, folder):
    inputs, _ = task.batch("train", np.array([9, 0, 23]), PARAMS, CPU)
    texts = [[side[n] for n in (9, 0, 23)] for side in (PAIRS.premises, PAIRS.hypotheses)]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    expected = tokenizer(*texts, padding=True, truncation=True, max_length=26, return_tensors="pt")
    torch.testing.assert_close(inputs, dict(expected))
    assert "train: 3 pair(s) reach the limit of 26 tokens" in task.summary.notices[0]


def test_a_single_text_gets_no_empty_partner(folder):
    texts = Pairs(PAIRS.premises, [""] * len(PAIRS), PAIRS.labels)
    task = HuggingFaceTask(str(folder), dict.fromkeys(SUMMARY.splits, texts), SUMMARY, PARAMS)
    inputs, _ = task.batch("train", np.array([1]), PARAMS, CPU)
    assert inputs["input_ids"].tolist() == [[2, 5, 5, 3]]


def test_a_pair_scores_the_same_alone_and_beside_a_long_one(task):
    module = task.new_module(PARAMS).eval()
    alone, beside = (
        task.forward(module, task.batch("train", np.array(rows), PARAMS, CPU)[0])[0]
        for rows in ([0], [0, 20])
    )
    torch.testing.assert_close(alone, beside)


def test_the_model_is_the_users_own_with_a_new_head(task, folder):
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    ours = task.new_module(PARAMS)
    torch.testing.assert_close(ours.bert.state_dict(), theirs.bert.state_dict())
    assert not torch.equal(ours.classifier.weight, theirs.classifier.weight)
    assert list(task.survey([PARAMS]).sites) == find_sites(theirs, task.example(PARAMS))


def test_a_worker_fine_tunes_without_the_models_files(folder, tmp_path):
    shipped = pickle.dumps(load(shutil.copytree(folder, tmp_path / "gone")))
    shutil.rmtree(tmp_path / "gone")
    configuration = Configuration({"bert.encoder.layer.*.output.dropout": 0.1}, PARAMS)
    outcome = train(LoopTrainer(pickle.loads(shipped), Regime(25)), configuration).outcomes[0]
    assert outcome.scores["validation"] > 0.9


def test_lora_trains_adapters_whose_weights_load_without_peft(folder):
    pairs = dict.fromkeys(SUMMARY.splits, PAIRS)
    task = HuggingFaceTask(str(folder), pairs, SUMMARY, PARAMS, Wishes(metric="f1"), {"r": 2})
    outcome = train(LoopTrainer(task, Regime(2)), Configuration({}, PARAMS)).outcomes[0]
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    before = {name: tensor.numpy().copy() for name, tensor in theirs.state_dict().items()}
    theirs.load_state_dict({name: torch.tensor(a) for name, a in outcome.weights.items()})
    changed = [name for name, array in before.items() if (array != outcome.weights[name]).any()]
    assert {name.split(".")[-2] for name in changed} == {"query", "value", "classifier"}


def saved_beside_the_tokenizer(model, folder, tmp_path):
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(tmp_path)
    model.save_pretrained(tmp_path)
    return load(tmp_path)


def test_xlnet_has_no_length_limit_and_is_blind_to_padding(folder, tmp_path):
    config = transformers.XLNetConfig(
        vocab_size=9, d_model=8, n_layer=1, n_head=2, d_inner=8, pad_token_id=0
    )
    task = saved_beside_the_tokenizer(transformers.XLNetModel(config), folder, tmp_path)
    assert not task.summary.notices
    test_a_pair_scores_the_same_alone_and_beside_a_long_one(task)


def test_modernbert_keeps_its_pretrained_head(folder, tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    tokens = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    config = transformers.ModernBertConfig(vocab_size=9, num_hidden_layers=1, **sizes, **tokens)
    pretrained = transformers.ModernBertForMaskedLM(config)
    ours = saved_beside_the_tokenizer(pretrained, folder, tmp_path).new_module(PARAMS)
    torch.testing.assert_close(ours.head.state_dict(), pretrained.head.state_dict())


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot load hf:"):
        load(tmp_path)


def test_a_model_without_its_tokenizer_is_refused(folder, tmp_path):
    with pytest.raises(InputError, match="tokenizer"):
        load(shutil.copytree(folder, tmp_path / "bare", ignore=shutil.ignore_patterns("tok*")))


def test_the_error_without_transformers_names_the_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match="the hf extra"):
        load(folder)
