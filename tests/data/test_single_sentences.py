import datasets
import pytest

from dropscout.data.loading import load_corpus
from dropscout.errors import InputError
from dropscout.spaces.data_section import DataSection

EXPECTED = [("Dull, and long.", "", "bad"), ("A joy.", "", "good")]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("sentence\tlabel\nDull, and long.\tbad\nA joy.\tgood\n", {}),
        ('Review\n\nid,Review,Sentiment\n1,"Dull, and long.",bad\n2,A joy.,good\n', {}),
        ('{"text": "Dull, and long.", "label": "bad"}\n{"text": "A joy.", "label": "good"}', {}),
        ("body;y;text\nDull, and long.;bad;a\nA joy.;good;b\n", {"text": "body", "label": "y"}),
    ],
)
def test_usual_and_named_columns(content, columns, write, load):
    result = load(write("reviews.txt", content), columns=columns)
    assert result.train == EXPECTED
    assert ("read as single sentences" in result.notices) == (not columns)


def test_columns_by_position_as_in_cola(write, load):
    path = write("cola.tsv", "a\t0\t*\tThey ran he.\na\t1\t\tThey ran.\nb\t0\t*\tRan.\n")
    result = load(path, columns={"text": 3, "label": 1})
    assert result.train == [("They ran he.", "", "0"), ("They ran.", "", "1"), ("Ran.", "", "0")]


def test_a_hub_dataset_of_long_reviews_with_an_empty_one(tmp_path, load):
    texts = ["", *(f"{number} " + "word " * 3000 for number in range(20))]
    records = {"text": texts, "label": [number % 2 for number in range(21)]}
    datasets.Dataset.from_dict(records).save_to_disk(tmp_path / "reviews")
    result = load(hub=str(tmp_path / "reviews"))
    assert (len(result.train), len(result.validation)) == (18, 2)
    assert "dropped 1 text(s) with an empty sentence" in result.notices


def test_pairs_are_not_taken_for_single_sentences(write, load):
    pairs = write("qnli.tsv", "question\tsentence\tlabel\nWho?\tShe.\tyes\nWhy?\tNo.\tno\n")
    assert load(pairs).train[0] == ("Who?", "She.", "yes")
    singles = write("dev.tsv", "sentence\tlabel\nShe.\tyes\n")
    with pytest.raises(InputError, match=r"dev\.tsv: one split has pairs"):
        load(pairs, validation=singles)
    with pytest.raises(InputError, match=r"data\.columns is"):
        load(singles, columns={"premise": "misspelt"})


def test_built_in_models_refuse_them_and_name_one_that_would_not(write):
    path = write("reviews.csv", "text,label\nDull.,bad\nA joy.,good\n")
    with pytest.raises(InputError, match=r"single sentences.*hf:"):
        load_corpus(DataSection(train=path, validation=path))
