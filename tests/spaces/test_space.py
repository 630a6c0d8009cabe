import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dropscout import InputError, Study
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.catalogue import Catalogue, Site
from dropscout.spaces.configuration import KINDS, Configuration
from dropscout.spaces.loading import load_study
from dropscout.spaces.space import resolve_space

SITES = (Site("a", kinds=("standard", "locked")), Site("b"), Site("c", kinds=("standard", "word")))
NAMES = st.sampled_from([site.name for site in SITES])
RATES = st.sampled_from([0.1, 0.2, 0.3])


def space_of(dropout, sites=SITES, **tables):
    study = Study(model={"objective": "my.py:train"}, dropout=dropout, **tables)
    return resolve_space(study, Catalogue({}), sites)


def placements(space):
    return {tuple(choice.dropout) for choice in space.dropout.choices()}


@settings(derandomize=True, deadline=None, database=None)
@given(
    dropout=st.fixed_dictionaries(
        {"rates": st.lists(RATES, min_size=1), "per_site": st.booleans()},
        optional={
            "sites": st.lists(NAMES, min_size=1),
            "placements": st.lists(st.lists(NAMES) | st.dictionaries(NAMES, RATES), max_size=4),
            "kinds": st.lists(st.sampled_from(["standard", "locked", "word"]), min_size=1),
        },
    ),
    widths=st.lists(st.integers(1, 3), min_size=1),
    own_rate=st.sampled_from([0.0, 0.1, 0.15]),
)
def test_the_grid_lists_each_member_of_the_space_once(dropout, widths, own_rate):
    sites = (*SITES, Site("d", rate=own_rate))
    space = space_of(dropout, sites, space={"width": widths})
    grid = list(space.grid())
    assert len(grid) == len(set(grid)) == space.size()
    assert all(configuration in space for configuration in grid)
    assert Configuration({"a": 0.9}, grid[0].params) not in space
    assert Configuration({}, {"width": 4}) not in space


def test_the_paper_has_56_cells_for_each_of_its_144_settings():
    space = resolve_space(load_study("paper-snli"), BILSTM, BILSTM.sites)
    assert (space.dropout.size(), space.param_count()) == (56, 36 * 4)


def test_forty_sites_are_counted_without_listing_them():
    space = space_of({"rates": 0.1}, [Site(f"s{i}") for i in range(40)])
    assert space.size() == 2**40


def test_spaces_past_the_limits_are_refused_without_listing_them():
    sites = [Site(f"s{i}", kinds=KINDS) for i in range(201)]
    fixed = {site.name: 0.1 for site in sites[:40]}
    with pytest.raises(InputError, match="over 10,000 combinations of kinds"):
        space_of({"placements": [fixed], "kinds": ["standard", "locked"]}, sites)
    with pytest.raises(InputError, match="201 sites are past the limit of 200"):
        space_of({}, sites)
    with pytest.raises(InputError, match=r"dropout\.placements: give at most 10,000 values$"):
        space_of({"placements": [["a"]] * 10_001})
    with pytest.raises(InputError, match="at most 50 keys"):
        space_of({}, space={f"key{i}": [1, 2] for i in range(51)})
    with pytest.raises(InputError, match="between 1 and 10,000 values"):
        space_of({}, space={"width": range(10**12)})


def test_designs_name_their_placements():
    assert placements(space_of({"design": "single_sites"})) == {(), ("a",), ("b",), ("c",)}
    left_out = {(), ("a", "b", "c"), ("a", "b"), ("a", "c"), ("b", "c")}
    assert placements(space_of({"design": "leave_one_out"})) == left_out
    assert len(placements(space_of({"design": "factorial"}))) == 8


def test_the_baseline_and_the_original_placement_are_always_candidates():
    dropout, sites = {"placements": [["a"]], "rates": 0.3}, (*SITES, Site("d", rate=0.15))
    assert [dict(c.dropout) for c in space_of(dropout, sites).grid()] == [{}, {"a": 0.3}]
    space = space_of(dropout | {"others": "off"}, sites)
    assert [dict(c.dropout) for c in space.grid()] == [{}, {"d": 0.15}, {"a": 0.3}]


def test_configurations_that_train_the_same_are_equal():
    off = Configuration({"a": 0, "b": 0.1}, {"l2": 0}, {"a": "locked", "b": "standard"})
    assert off == Configuration({"b": 0.1}, {"l2": 0.0})


def test_a_range_with_a_step_is_a_list():
    space = space_of({"rates": {"low": 0, "high": 0.3, "step": 0.1}})
    assert space.dropout.rates == (0.1, 0.2, 0.3)
    tiny = {"eps": {"low": 1e-13, "high": 3e-13, "step": 1e-13}}
    assert space_of({}, space=tiny).params["eps"] == (1e-13, 2e-13, 3e-13)
