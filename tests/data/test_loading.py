import json
import subprocess
import sys

import numpy as np
import pytest

from dropscout.data.loading import load_corpus, load_pairs
from dropscout.data.summary import SplitSummary
from dropscout.errors import InputError
from dropscout.spaces.data_section import DataSection

PARSED = {
    "sentence1": "Cats nap (often).",
    "sentence1_parse": "(ROOT (S (NP (NNS Cats)) (VP (VBP nap) (-LRB- -LRB-) (RB often))))",
    "sentence2": "Cats rest",
    "sentence2_parse": "(ROOT (S (NP (NNS Cats)) (VP (VBP rest))))",
}


def sentence(corpus, index):
    words = corpus.vocabulary()
    return [words[at] for at in corpus.tokens[corpus.offsets[index] : corpus.offsets[index + 1]]]


@pytest.fixture
def parsed(write):
    lines = [json.dumps({**PARSED, "gold_label": label}) for label in ("neutral", "entailment")]
    return write("parsed.jsonl", "\n".join(lines))


def test_each_distinct_sentence_is_stored_once_in_lower_case(parsed, contacted):
    corpus, summary = load_corpus(DataSection(train=parsed, validation=parsed))
    train = corpus.splits["train"]
    assert len(corpus.offsets) == 3
    assert sentence(corpus, train.premises[1]) == ["cats", "nap", "(", "often", ")", "."]
    assert sentence(corpus, train.hypotheses[1]) == ["cats", "rest"]
    assert train.labels.tolist() == [1, 0]
    assert corpus.tags is None and corpus.vectors is None
    assert summary == load_pairs(DataSection(train=parsed, validation=parsed))[1]
    assert not contacted


def test_tags_and_tokens_come_from_the_parses(parsed):
    section = DataSection(train=parsed, validation=parsed)
    corpus, _ = load_corpus(section, keep_case=True, with_tags=True)
    assert sentence(corpus, 0) == ["Cats", "nap", "-LRB-", "often"]
    tags = [corpus.tag_names[tag] for tag in corpus.tags]
    assert tags == ["NNS", "VBP", "-LRB-", "RB", "NNS", "VBP"]


def test_tags_are_off_unless_every_split_has_parses(parsed, rows, write):
    section = DataSection(train=parsed, validation=write("plain.jsonl", rows[:2]))
    corpus, _ = load_corpus(section, keep_case=True, with_tags=True)
    assert sentence(corpus, 0) == ["Cats", "nap", "(", "often", ")", "."]
    assert corpus.tags is None


@pytest.mark.parametrize("parse", ["Cats nap", ["Cats", "nap"]])
def test_a_parse_that_is_none_is_refused(parse, parsed, write):
    bad = write("bad.jsonl", json.dumps({**PARSED, "sentence1_parse": parse, "label": "neutral"}))
    with pytest.raises(InputError, match=r"data\.validation: .*line 1: not a Penn Treebank parse"):
        load_corpus(DataSection(train=parsed, validation=bad), with_tags=True)


def test_vectors_line_up_with_the_vocabulary_and_are_hashed_as_read(parsed, write):
    def load(name, content):
        embeddings = write(name, content)
        return load_corpus(DataSection(train=parsed, validation=parsed, embeddings=embeddings))

    corpus, summary = load("a.txt", "rest 1 2\nCats 3 4\n")
    vectors = dict(zip(corpus.vocabulary(), corpus.vectors.tolist(), strict=True))
    assert (vectors["rest"], vectors["cats"], vectors["nap"]) == ([1, 2], [3, 4], [0, 0])
    assert corpus.has_vector.sum() == 2
    assert "cover 2 of 7 words, and 37.5% of the tokens" in summary.notices[-1]
    assert load("b.vec", "2 2\r\nrest 1.0 2.0\r\nCats 3 4\r\n")[1].hashes == summary.hashes
    assert load("a.txt", "rest 1 2\nCats 3 5\n")[1].hashes != summary.hashes


def test_synthetic_data_is_seeded_balanced_and_declared():
    splits, summary = load_pairs(DataSection(synthetic=300))
    _, larger = load_pairs(DataSection(synthetic=400))
    assert [len(pairs) for pairs in splits.values()] == [300, 2000, 1000]
    assert np.bincount(splits["validation"].labels).min() > 600
    assert larger.hashes["test"] == summary.hashes["test"]
    assert larger.hashes["train"] != summary.hashes["train"]
    assert len(summary.notices) == 1 and "synthetic" in summary.notices[0]


def test_synthetic_pairs_and_vectors_never_change():
    """Stored studies can grow only on the same data."""
    plain = load_corpus(DataSection(synthetic=300))[1].hashes
    corpus, summary = load_corpus(DataSection(synthetic=300, synthetic_vectors=True))
    assert {name: text[:8] for name, text in summary.hashes.items()} == {
        "train": "940ca52c",
        "validation": "acf4ea60",
        "test": "6af53c8f",
        "embeddings": "61ce7b0f",
    }
    assert plain == {split: summary.hashes[split] for split in corpus.splits}
    assert corpus.has_vector.all()


def test_the_corpus_types_need_only_numpy_and_loading_no_heavy_library():
    script = """
import sys
import dropscout.data.corpus, dropscout.data.summary
assert not {"pydantic", "filelock", "platformdirs"} & set(sys.modules)
import dropscout.data.loading
assert not {"datasets", "pandas", "pyarrow", "pooch", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("train", "validation", "counts", "classes"),
    [
        ("formats/snli_1.0_train.head200.jsonl", "snli/snli_1.0_dev.jsonl.gz", (9842, 158), 3),
        ("scitail/scitail_train_fewshot.tsv", "scitail/scitail_test.tsv", (2126, 0), 2),
        ("sick/SICK_train.txt", "sick/SICK_test_annotated.txt", (4927, 0), 3),
    ],
)
def test_published_corpora_have_their_published_sizes(
    train, validation, counts, classes, real_data
):
    corpus, summary = load_corpus(
        DataSection(
            train=str(real_data / train),
            validation=str(real_data / validation),
            embeddings=str(real_data / "glove" / "glove.6B.50d.nli-vocab.txt.gz"),
        )
    )
    assert summary.splits["validation"] == SplitSummary(*counts)
    assert corpus.labels == ("entailment", "neutral", "contradiction")[:classes]
    assert corpus.has_vector[corpus.tokens].mean() > 0.98
    assert np.diff(corpus.offsets).min() > 0


@pytest.mark.parametrize("name", ["SNLI_train", "SNLI_dev", "MNLI_dev_matched"])
def test_published_glue_files_are_read_with_their_parses(name, real_data):
    path = real_data / "formats" / f"glue_{name}.tsv"
    corpus, _ = load_corpus(
        DataSection(
            train=str(real_data / "formats" / "snli_1.0_train.head200.jsonl"),
            validation=str(path),
            embeddings=str(real_data / "formats" / "glove.840B.300d_top256.txt"),
        ),
        with_tags=True,
    )
    gold = [line.split("\t")[-1] for line in path.read_text().splitlines()[1:]]
    assert [corpus.labels[label] for label in corpus.splits["validation"].labels] == gold
    assert len(corpus.tags) == len(corpus.tokens)
    assert corpus.vectors.shape[1] == 300
