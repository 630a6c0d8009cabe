import pytest
from pydantic import ValidationError

from dropscout.data.summary import SplitSummary
from dropscout.errors import InputError
from dropscout.spaces.data_section import DataSection

NLI = ("entailment", "neutral", "contradiction")


def labelled(*labels):
    return [(f"Premise {number}.", "Claim.", label) for number, label in enumerate(labels)]


@pytest.mark.parametrize("label", ["-", "#N/A", "", None])
def test_pairs_without_a_gold_label_are_dropped_and_counted(label, rows, write, load):
    result = load(write("a.jsonl", [*rows, ("P", "H", label)]))
    assert result.train == rows
    assert result.summary.splits["train"] == SplitSummary(3, dropped=1)
    assert "train: dropped 1 pair(s) without a gold label, first at line 4" in result.notices


@pytest.mark.parametrize("label", [-1, "-1", -1.0, "NA", "n/a", "NULL"])
def test_a_label_that_may_be_a_class_is_dropped_with_advice_until_declared(label, write, load):
    path = write("a.jsonl", labelled("yes", "no", label))
    result = load(path)
    assert result.summary.labels == ("no", "yes")
    assert result.summary.splits["train"] == SplitSummary(2, dropped=1)
    assert "list it in data.labels), first at line 3" in result.notices
    assert len(load(path, labels=["no", "yes", label]).train) == 3


def test_composed_and_decomposed_accents_are_one_class(write, load):
    result = load(write("a.jsonl", labelled("li\u00e9", "lie\u0301", "autre")))
    assert result.summary.labels == ("autre", "li\u00e9")


@pytest.mark.parametrize("sentence", ["", " \u00a0", None, float("nan")])
def test_pairs_with_an_empty_sentence_are_dropped_and_counted(sentence, rows, write, load):
    result = load(write("a.jsonl", [("P", sentence, "neutral"), *rows]))
    assert result.train == rows
    assert result.summary.splits["train"] == SplitSummary(3, dropped=1)
    assert "with an empty sentence, first at line 1" in result.notices


def test_spellings_of_a_label_are_one_class(write, load):
    result = load(write("a.jsonl", labelled("Neutral ", "entails", "entailment", "ENTAILMENT")))
    assert result.summary.labels == ("entailment", "neutral")
    assert result.summary.majority == 0.75


def test_integer_classes_are_in_numerical_order(write, load):
    assert load(write("a.jsonl", labelled(10, "2", 2.0, "2.00e+00", 0))).summary.labels == (
        "0",
        "2",
        "10",
    )


def test_names_and_integers_mix_only_through_declared_labels(write, load):
    names, integers = write("a.jsonl", labelled(*NLI)), write("b.jsonl", labelled(0, 2))
    with pytest.raises(InputError, match=r"data\.validation: .*line 1: .* data\.labels"):
        load(names, validation=integers)
    result = load(names, validation=integers, labels=["contradiction", "entails", "neutral"])
    assert [row[2] for row in result.train] == list(NLI)
    assert [row[2] for row in result.validation] == ["contradiction", "neutral"]


def test_minus_one_is_a_class_when_declared(write, load):
    result = load(write("a.jsonl", labelled(1, -1)), labels=[-1, 1])
    assert [row[2] for row in result.train] == ["1", "-1"]


@pytest.mark.parametrize(
    ("labels", "keys", "message"),
    [
        ((*NLI, "nuetral"), {}, "line 4: the label 'nuetral' is none of"),
        ((1, -1), {}, "two classes are needed"),
        ((1, 3.8), {}, "line 2: .* a score, not a class"),
        ((1, [1]), {}, "line 2: the label must be one name"),
        ((0, 2), {"labels": ["no", "yes"]}, "line 2: the label 2 is no index"),
        (("no", "maybe"), {"labels": ["no", "yes"]}, r"line 2: .* not in data\.labels"),
        (NLI, {"labels": ["entails", "Entailment"]}, "repeats a class"),
        (range(1500), {}, "line 1001: over 1,000 classes"),
    ],
)
def test_labels_that_would_need_a_guess_are_refused(labels, keys, message, write, load):
    with pytest.raises(InputError, match=message):
        load(write("a.jsonl", labelled(*labels)), **keys)


def test_a_class_that_training_lacks_is_refused(write, load):
    with pytest.raises(InputError, match=r"data\.test: .*line 2: the label 'c'"):
        load(write("a.jsonl", labelled("a", "b")), test=write("b.jsonl", labelled("a", "c")))


def test_pairs_shared_between_splits_are_kept_and_reported(rows, write, load):
    test = [rows[0], ("New.", "Pair.", "neutral")]
    result = load(
        write("a.jsonl", rows), validation=write("b.jsonl", rows[1:]), test=write("c.jsonl", test)
    )
    assert (result.train, result.validation, result.test) == (rows, rows[1:], test)
    assert result.summary.notices == (
        "validation: 2 pair(s) are also in train, and are kept.",
        "test: 1 pair(s) are also in train, and are kept.",
    )


@pytest.mark.parametrize("test", [[("P", "H")], labelled(-1, -1), labelled("hidden")])
def test_a_test_split_without_labels_is_ignored(test, rows, write, load):
    result = load(write("a.jsonl", rows), test=write("b.jsonl", test))
    assert list(result.summary.splits) == list(result.summary.hashes) == ["train", "validation"]
    assert "test split has no labels" in result.notices


def test_a_missing_validation_split_is_cut_by_premise_and_always_alike(write, load):
    rows = [(f"Premise {n // 2}", f"Claim {n}", NLI[n % 3]) for n in range(60)]
    result = load(write("a.jsonl", rows), validation=None)
    assert sorted(result.train + result.validation) == sorted(rows)
    # A different cut would orphan every stored study that relies on one.
    assert sorted({row[0] for row in result.validation}) == [
        "Premise 20",
        "Premise 28",
        "Premise 6",
    ]
    assert not {row[0] for row in result.train} & {row[0] for row in result.validation}
    assert "6 training pairs were set aside for it (seed 0)" in result.notices


def test_one_premise_throughout_can_still_be_cut(write, load):
    rows = [("Premise", f"Claim {n}", NLI[n % 3]) for n in range(50)]
    assert len(load(write("a.jsonl", rows), validation=None).validation) == 5
    with pytest.raises(InputError, match=r"too few .* data\.validation"):
        load(write("b.jsonl", rows[:9]), validation=None)


@pytest.mark.parametrize("field", range(3))
def test_a_hash_changes_with_its_own_split_alone(field, rows, write, load):
    train = write("a.jsonl", rows)
    before = load(train).summary.hashes
    rows[0] = tuple("neutral" if at == field else text for at, text in enumerate(rows[0]))
    after = load(train, validation=write("b.jsonl", rows)).summary.hashes
    assert after["train"] == before["train"]
    assert after["validation"] != before["validation"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"train": "a", "hub": "b"}, "exactly one of"),
        ({"synthetic": 100, "test": "a"}, "test goes with train or hub"),
        ({"synthetic": 100, "labels": ["a"]}, "labels goes with train or hub"),
        ({"factory": "my.py:load", "embeddings": "a"}, "embeddings goes with"),
        ({"train": "s3://bucket/a.csv"}, "neither a path nor an HTTP"),
        ({"train": "C:\train.csv"}, "single quotes"),
        ({"train": "a", "embeddings": False}, "--set data.embeddings="),
        ({"train": "a", "config": "b"}, "config goes with hub"),
        ({"synthetic": 10**9}, "less than or equal to 1000000"),
        ({"hub": "a", "splits": {"dev": "b"}}, "unknown split 'dev'"),
        ({"train": "a", "columns": {"premis": "b"}}, "did you mean 'premise'"),
        ({"train": "a", "columns": {"premise": "b", "label": "b"}}, "cannot serve twice"),
        ({"train": "a", "columns": {"premise": "b", "label": 2}}, "every column by name"),
        ({"train": "a", "columns": {"label": -1}}, "positions run from 0"),
    ],
)
def test_keys_that_clash_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        DataSection(**keys)
