"""Whatever a study file holds, the result is a space or an InputError."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dropscout import InputError, Study
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.dimensions import RANGE_KEYS
from dropscout.spaces.loading import format_override, load_study, parse_overrides
from dropscout.spaces.presets import presets
from dropscout.spaces.space import probe_params, resolve_space
from dropscout.spaces.study import SECTIONS

seeded = settings(
    max_examples=400,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
KEYS = [
    *(f"{table}.{key}" for table, section in SECTIONS.items() for key in section.model_fields),
    *(f"space.{key}" for key in BILSTM.settings),
]
WORDS = ["mlp", "embedding", "locked", "grid", "single_sites", "hf:", "my.py:f", "2h", "adam:1>"]
texts = st.sampled_from([*WORDS, "true", "1", "~nobody/a"]) | st.text(
    "a~/.:#'\"\\ \n\0é", max_size=5
)
numbers = st.sampled_from([0, 1, 8, -1, 0.1, 0.5, 1e308, 10**400]) | st.floats()
names = st.sampled_from([*RANGE_KEYS, "mlp", "train", "label", "self", ""])
values = st.recursive(
    texts | numbers | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=5,
) | st.fixed_dictionaries({"low": numbers, "high": numbers}, optional={"step": numbers})


def resolves_or_is_refused(load):
    try:
        space = resolve_space(load(), BILSTM, BILSTM.sites)
        probe_params(space.params, space.defaults)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert space.size() is None or next(space.grid()) in space


@seeded
@given(st.sampled_from(["quickstart", "snli-small"]), st.sampled_from(KEYS), st.none() | values)
def test_any_value_for_any_key(preset, key, value):
    resolves_or_is_refused(lambda: load_study(presets()[preset], {key: value}))


@settings(seeded, max_examples=100)
@given(st.dictionaries(st.sampled_from(list(Study.model_fields)) | names, values, max_size=2))
def test_any_value_for_any_table(tables):
    valid = {"model": {"name": "bilstm"}, "data": {"synthetic": 100}}
    resolves_or_is_refused(lambda: Study(**valid | tables))


@settings(seeded, max_examples=100)
@given(texts)
def test_any_text_reads_back_from_an_override(text):
    assert parse_overrides([format_override("a.b", text)]) == {"a.b": text}
