import numpy as np
import pytest

from dropscout.search.proposals.coordinates import Encoding
from dropscout.spaces.catalogue import Site
from dropscout.spaces.dimensions import Range
from dropscout.spaces.placements import resolve_dropout
from dropscout.spaces.sections import DropoutSection
from dropscout.spaces.space import Space

SITES = [Site("a", kinds=("standard", "locked")), Site("b"), Site("c", rate=0.15)]
TABLES = [
    {},
    {"sites": ["a", "b"], "per_site": True, "kinds": ["standard", "locked"]},
    {"placements": [["a"], ["a", "b"], {"b": 0.7}], "kinds": {"a": ["locked", "standard"]}},
    {"design": ["leave_one_out"], "per_site": True},
]


def encoding(dropout, **params):
    section = DropoutSection(**{"rates": [0.2, 0.4], **dropout})
    return Encoding(Space(resolve_dropout(section, SITES, True), params, {}))


@pytest.mark.parametrize("dropout", TABLES)
def test_every_configuration_has_a_point_and_its_own_features(dropout):
    coded = encoding(dropout, size=(100, 50), activation=("relu", "tanh", "gelu"))
    grid = list(coded.space.grid())
    points = np.array([coded.encode(configuration) for configuration in grid])
    assert [coded.decode(point) for point in points] == grid
    assert len(np.unique(coded.features(points), axis=0)) == len(grid)


@pytest.mark.parametrize(
    "dropout", [*TABLES, {"rates": {"low": 0.1, "high": 0.5}, "per_site": True}]
)
def test_drawn_points_and_their_neighbours_are_inside_the_space(dropout):
    coded = encoding(dropout, units=Range(1, 5000, log=True), shift=Range(-1.0, 1.0))
    rng = np.random.default_rng(0)
    points = coded.random(rng, 100)
    points = np.vstack([points, coded.neighbours(rng, points, coded.varying)])
    configurations = [coded.decode(point) for point in points]
    assert all(configuration in coded.space for configuration in configurations)
    again = np.array([coded.encode(configuration) for configuration in configurations])
    assert np.allclose(coded.rates(points), coded.rates(again), atol=1e-3)


def test_a_narrow_range_keeps_enough_digits():
    coded = encoding({}, momentum=Range(0.999, 0.9999))
    points = coded.random(np.random.default_rng(0), 50)
    assert len({coded.decode(point).params["momentum"] for point in points}) > 40
