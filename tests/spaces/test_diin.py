import shlex

import pytest

from dropscout.spaces.configuration import Configuration
from dropscout.spaces.diin import DIIN, check_diin
from dropscout.spaces.loading import load_study, parse_overrides
from dropscout.spaces.presets import presets
from dropscout.spaces.recipe import settle_recipe
from dropscout.spaces.space import resolve_space
from dropscout.training.schedules import Schedule

ORIGINAL = Configuration({s.name: s.rate for s in DIIN.sites}, settle_recipe(DIIN.defaults))


def grid(preset, overrides=None):
    return list(resolve_space(load_study(preset, overrides), DIIN, DIIN.sites).grid())


@pytest.mark.parametrize(
    ("step", "keep"), [(0, 1), (10_000, 0.977), (50_000, 0.890), (100_000, 0.792), (200_000, 0.628)]
)
def test_the_defaults_give_the_originals_keep_rates(step, keep):
    expected = dict.fromkeys(["word", "char", "fuse", "interaction", "output"], 1 - keep)
    assert Schedule(ORIGINAL, 200_000).rates(step) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("step", "l2"), [(0, 3.02e-8), (25_000, 1.62e-6), (50_000, 4.5e-5), (100_000, 8.997e-5)]
)
def test_the_defaults_give_the_originals_l2(step, l2):
    assert Schedule(ORIGINAL, 200_000).l2(step) == pytest.approx(l2, rel=1e-3)


def test_the_snli_preset_is_the_defaults_with_and_without_dropout():
    assert grid("diin-snli") == [Configuration({}, ORIGINAL.params), ORIGINAL]


def test_the_reproduction_keeps_its_cells_under_the_options_in_its_comment():
    lines = presets()["diin-reproduction"].read_text().splitlines()
    words = shlex.split(" ".join(line[1:] for line in lines if line.startswith("#   --set")))
    cells = grid("diin-reproduction", parse_overrides(words[1::2]))
    assert len(set(cells)) == len(set(grid("diin-reproduction"))) == 24
    for cell in cells:
        check_diin(cell.params)
        assert cell.params["length"] < 32
