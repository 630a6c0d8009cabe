import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dropscout.errors import InputError

HEADER = ("premise", "hypothesis", "label")
seeded = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def spreadsheet(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def records(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


def parquet(rows):
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records(rows)), content)
    return content.getvalue()


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("corpus/train.txt", content)
        file.writestr("__MACOSX/corpus/._train.txt", "resource fork")
    return archive.getvalue()


FORMATS = {
    "lines.txt": lambda rows: list(rows),
    "list.json": lambda rows: json.dumps(records(rows), indent=2),
    "plain.tsv": lambda rows: tsv([HEADER, *rows]),
    "headerless.tsv": tsv,
    "excel.tsv": lambda rows: spreadsheet([HEADER, *rows], delimiter="\t"),
    "excel.csv": lambda rows: "\ufeff" + spreadsheet([HEADER, *rows]),
    "semicolons.csv": lambda rows: spreadsheet([HEADER, *rows], delimiter=";"),
    "all-quoted.csv": lambda rows: spreadsheet([HEADER, *rows], quoting=csv.QUOTE_ALL),
    "old-mac.csv": lambda rows: spreadsheet([HEADER, *rows], lineterminator="\r"),
    "titled.csv": lambda rows: spreadsheet([("My pairs", "", ""), (), HEADER, *rows]),
    "titled-headerless.tsv": lambda rows: "My pairs\n\n" + tsv(rows),
    "blank-rows.csv": lambda rows: spreadsheet([HEADER, ("", "", ""), *rows, ()]),
    "empty-columns.csv": lambda rows: spreadsheet([("", *row, "") for row in [HEADER, *rows]]),
    "capitals.tsv": lambda rows: tsv([(" Premise", "HYPOTHESIS ", "Gold Label"), *rows]),
    "joined.tsv": lambda rows: tsv([HEADER, rows[0], HEADER, *rows[1:]]),
    "table.parquet": parquet,
    "table.parquet.gz": lambda rows: gzip.compress(parquet(rows)),
    "plain.tsv.GZ": lambda rows: gzip.compress(tsv(rows).encode()),
    "plain.tsv.bz2": lambda rows: bz2.compress(tsv(rows).encode()),
    "plain.tsv.xz": lambda rows: lzma.compress(tsv(rows).encode()),
    "corpus.zip": lambda rows: zipped(tsv(rows)),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_rows_and_hashes(name, rows, write, load):
    result = load(write(name, FORMATS[name](rows)))
    assert result.train == rows
    assert result.summary.hashes == load(write("clean.jsonl", rows)).summary.hashes


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("gold_label sentence1 sentence2 label1", "lphx"),
        ("pair_ID sentence_A sentence_B relatedness_score entailment_judgment", "xphxl"),
        ("id qid1 qid2 question1 question2 is_duplicate", "xxxphl"),
        ("index question sentence label", "xphl"),
        ("Quality #1_ID #2_ID #1_String #2_String", "lxxph"),
        ("label hypothesis premise", "lhp"),
    ],
)
def test_usual_layouts_need_no_mapping(header, order, rows, write, load):
    body = [[dict(zip("phl", row, strict=True)).get(key, "7") for key in order] for row in rows]
    assert load(write("a.tsv", tsv([header.split(), *body]))).train == rows


def test_glue_snli_has_its_gold_label_last_in_rows_of_11_or_15_fields(write, load):
    header = [*"abcdefg", "sentence1", "sentence2", "label1", "gold_label"]
    short = [*"1234567", "P one", "H one", "neutral", "neutral"]
    long = [*"1234567", "P two", "H two", "neutral", *["contradiction"] * 4, "entailment"]
    expected = [("P one", "H one", "neutral"), ("P two", "H two", "entailment")]
    assert load(write("train.tsv", tsv([header, short, long]))).train == expected
    header[10:10] = ["label2", "label3", "label4", "label5"]
    assert load(write("dev.tsv", tsv([header, short, long]))).train == expected


@pytest.mark.parametrize("header", [[HEADER], []])
def test_an_unclosed_quotation_mark_in_tsv_stays_in_its_row(header, rows, write, load):
    rows = [('"Stop, she said', "She spoke", "entailment"), *rows, ('It is 6"', '"Ok"', "neutral")]
    assert load(write("a.tsv", tsv([*header, *rows]))).train == rows


@pytest.mark.parametrize("name", ["lines.txt", "plain.tsv", "excel.csv", "table.parquet"])
def test_sentences_that_look_like_missing_values_or_numbers_are_text(name, rows, write, load):
    rows += [("A sign.", text, "neutral") for text in ("n/a", "null", "NaN", "007", "None", "1e3")]
    assert load(write(name, FORMATS[name](rows))).train == rows


def test_a_line_break_within_quotes_is_reported(rows, write, load):
    rows.append(("One\ntwo", "Three", "neutral"))
    result = load(write("a.csv", spreadsheet([HEADER, *rows])))
    assert result.train == rows
    assert "line break within quotes, first at line 5" in result.notices


def test_columns_are_mapped_by_name_or_position(rows, write, load):
    body = [(label, hypothesis, premise) for premise, hypothesis, label in rows * 2]
    with_header = write("a.csv", spreadsheet([("same", "q2", "q1"), *body]))
    names = {"premise": "q1", "hypothesis": "q2", "label": "same"}
    positions = {"premise": 2, "hypothesis": 1, "label": 0}
    assert load(with_header, columns=names).train == rows * 2
    assert load(write("b.csv", spreadsheet(body)), columns=positions).train == rows * 2
    result = load(with_header, columns=positions)
    assert result.train == rows * 2
    assert "took line 1 for a header" in result.notices


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("premise,hypothesis,label\n", "there are no rows"),
        ("q1,q2,same\na,b,1\n", r"'q1', 'q2', 'same'; set data\.columns"),
        ("words\tlabel\nFine.\t1\n", "single sentences { text"),
        ("premise,hypothesis,gold\na,b,c\n", r"'gold' as label in data\.columns"),
        ("premise,hypothesis,label,label\na,b,c,d\n", "'label' appears or is used twice"),
        ("premise,hypothesis,label\na,b,c\nd, e,f,g\n", r"line 3: 4 field\(s\) where 3"),
        ("premise\thypothesis\tlabel\n\na\tb\n", r"line 3: 2 field\(s\) where 3"),
        ('premise,hypothesis,label\n"a,b,c\nd,e,f\n', "line 2: a quoted field is not closed"),
        ("premise,hypothesis,label\nZoë,b,c\n".encode("cp1252"), "line 2: not UTF-8"),
        ("premise,hypothesis,label\n".encode("utf-16"), "line 1: not UTF-8"),
        ('{"premise": "a", "hypothesis": "b"}\n\n{"premise": "a\n', "line 3: not valid JSON"),
        ('{"premise": "a", "hypothesis": "b"}\n[1]\n', "line 2: not a JSON object"),
        ('{"premise": "a", "hypothesis": "b"}\n{"premise": "a"}\n', "line 2: no column"),
        ([("a", "b", "x"), (["a"], "b", "y")], "line 2: a sentence must be text"),
        ([("a", "b", "x"), ("\ud83d", "b", "y")], "line 2: a sentence must be text"),
        ([("a", "b", "x"), ("a" * 10_001, "b", "y")], "line 2: .* the limit is 10,000"),
        (zipped("as an .xlsx file is"), "a workbook or is compressed"),
        (gzip.compress(b"premise", mtime=0), r"name in \.gz"),
        (b"PAR1 and no more", "not a whole Parquet file"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_errors_name_the_key_the_file_and_the_cause(content, message, write, load):
    path = write("bad.txt", content)
    with pytest.raises(InputError, match=message) as caught:
        load(path)
    assert str(caught.value).startswith(f"data.train: {path}")
    assert "\n" not in str(caught.value)


def test_missing_and_damaged_files_name_their_key(rows, write, load, tmp_path):
    good = write("good.jsonl", rows)
    with pytest.raises(InputError, match=r"data\.test: .*absent\.tsv: .*No such file"):
        load(good, test=str(tmp_path / "absent.tsv"))
    with pytest.raises(InputError, match=r"data\.validation: .*cut\.gz: cannot be read"):
        load(good, validation=write("cut.gz", gzip.compress(tsv(rows).encode())[:-12]))


sentences = st.text("ab é\"',;|\\{[#\u2028", min_size=1, max_size=8).map(lambda text: f"{text}.")


@seeded
@given(
    st.lists(
        st.tuples(sentences, sentences, st.sampled_from(["neutral", "entailment"])), max_size=6
    ),
    st.sampled_from(
        [
            name
            for name in FORMATS
            if "headerless" not in name and "plain.tsv." not in name and "zip" not in name
        ]
    ),
)
def test_any_text_survives_any_format(rows, write, load, extra, name):
    everything = [*extra, *rows]
    expected = [
        (premise.strip(), hypothesis.strip(), label) for premise, hypothesis, label in everything
    ]
    assert load(write(name, FORMATS[name](everything))).train == expected


@seeded
@given(st.sampled_from(list(FORMATS)[2:]), st.integers(0, 500), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_in_one_line(rows, write, load, name, at, junk):
    content = FORMATS[name](rows)
    content = content.encode() if isinstance(content, str) else content
    at %= len(content)
    try:
        result = load(write(name, content[:at] + junk + content[at + 1 :]))
    except InputError as error:
        assert str(error).startswith("data.") and len(str(error).splitlines()) == 1
    else:
        assert len(result.train) == len(rows) or "train: " in result.notices
