from benchmarks.trained_table import TABLES, load
from dropscout import Study
from dropscout.spaces.bilstm import BILSTM
from dropscout.spaces.space import resolve_space


def test_the_table_has_exactly_the_configurations_of_its_study():
    table = load()
    grid = resolve_space(Study(**TABLES), BILSTM, BILSTM.sites).grid()
    cells = [(c.placement, c.params["learning_rate"]) for c in grid]
    assert len(cells) == len(table.configurations)
    assert set(cells) == {(c.placement, c.params["learning_rate"]) for c in table.configurations}


def test_a_trainings_examples_are_those_of_its_best_epoch():
    table = load()
    for configuration in table.configurations:
        outcome = table.outcome(configuration, table.seeds[-1])
        assert outcome.scores["validation"] == max(point.validation for point in outcome.curve)
