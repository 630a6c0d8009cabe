"""Seeded property tests of the table reader, and of the analysis behind it."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropscout.analysis.findings import analyse, recommendation_for
from dropscout.analysis.reading import read_table
from dropscout.dashboards.formats.best_study import best_study
from dropscout.dashboards.formats.markdown import markdown
from dropscout.dashboards.formats.report_json import report_json
from dropscout.dashboards.report.outline import document
from dropscout.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)

HEADER = ["dropout.a", "dropout.b", "hidden_size", "optimizer", "seed", "loss"]
RATES = st.sampled_from([0.0, 0.0, 0.1, 0.25, 0.5])
ROWS = st.tuples(
    RATES,
    RATES,
    st.sampled_from([8, 300, 1024]),
    st.sampled_from(["adam", "sgd; nesterov", 'a "b", c', "é|ß"]),
    st.integers(0, 2),
    st.floats(-1e4, 1e4).map(lambda score: round(score, 3)),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "results.csv"


def reported(table):
    analysis = analyse([table])
    best_study(analysis)
    return json.loads(report_json(analysis)), markdown(document(analysis))


@seeded
@given(
    rows=st.lists(ROWS, min_size=1, max_size=12).filter(lambda rows: any(r[0] for r in rows)),
    delimiter=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    above=st.sampled_from(["", "\ufeff", "\ufeffResults; final, v2\n\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_every_dialect_gives_back_the_values(path, rows, delimiter, mark, ending, above, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerow(HEADER)
    for row in rows:
        writer.writerow([str(v).replace(".", mark) if isinstance(v, float) else v for v in row])
    path.write_bytes((above + text.getvalue()).encode())
    assert list(read_table(path).frame.itertuples(index=False, name=None)) == rows


@seeded
@given(
    rows=st.lists(ROWS, min_size=1, max_size=6),
    edits=st.lists(st.tuples(st.floats(0, 1), st.text(',;"\n %-.e019a\0', max_size=3)), max_size=4),
)
def test_a_damaged_file_is_reported_on_or_refused_as_bad_input(path, rows, edits):
    text = pd.DataFrame(rows, columns=HEADER).to_csv(index=False)
    for place, typed in edits:
        at = int(place * len(text))
        text = text[:at] + typed + text[at + 1 :]
    path.write_bytes(text.encode())
    try:
        report, _ = reported(read_table(path))
    except InputError as error:
        assert "results" in str(error)
    else:
        assert len(report["findings"]) == 4


@settings(seeded, max_examples=25)
@given(seed=st.integers(0, 2**16), count=st.integers(1, 60), sites=st.integers(1, 4))
def test_any_design_gets_a_consistent_report_whatever_the_order_of_its_rows(seed, count, sites):
    random = np.random.default_rng(seed)
    rates = [0, 0.3] if seed % 2 else [0, 0, 0, *random.uniform(0, 0.9, seed % 15)]
    frame = pd.DataFrame({f"dropout.s{i}": random.choice(rates, count) for i in range(sites)})
    extras = {
        "width": random.choice([16, 32, np.nan][: 2 + (seed % 7 == 0)], count),
        "lr": random.random(count),
        "seed": random.integers(0, 3, count),
        "state": ["complete", *random.choice(["complete"] * 4 + ["failed", "pruned"], count - 1)],
    }
    frame = frame.assign(
        **{name: column for name, column in extras.items() if random.random() < 0.5}
    )
    frame["score"] = random.normal(size=count) + random.choice([0, 9]) * frame["dropout.s0"]
    report, text = reported(read_table(frame))
    found = report["recommendation"]
    assert " nan" not in text
    if (gain := found["gain"]) and gain["low"] is not None:
        assert gain["low"] <= gain["estimate"] <= gain["high"]
        open_verdict = "no_dropout" if gain["high"] < report["margin"] else "inconclusive"
        assert found["verdict"] == ("use_dropout" if gain["low"] > 0 else open_verdict)
        assert bool(found["dropout"]) == (found["verdict"] != "no_dropout" and gain["estimate"] > 0)
    shuffled = recommendation_for(read_table(frame.sample(frac=1, random_state=seed)))
    assert shuffled.verdict == found["verdict"]
    assert shuffled.expected == pytest.approx(found["expected"])
