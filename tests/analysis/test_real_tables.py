"""The published tables of Gajbhiye et al. (2018), FCNet's grids, and learning curves on SNLI."""

from dataclasses import replace

import pytest

from dropscout.analysis.findings import analyse
from dropscout.analysis.reading import read_table
from tests.analysis.studies import diagnostics, finding


@pytest.fixture
def read(real_data):
    return lambda name, **options: read_table(real_data / "tables" / name, **options)


def test_snli(read):
    analysis = analyse([read("gajbhiye2018_snli.csv", examples=9824)])
    best = analysis.best_observed
    assert (best.configuration.dropout, best.value) == ({"embedding": 0.4}, 86.14)
    assert finding(analysis, "single_site").evidence["site"] == "embedding"
    rates = finding(analysis, "rate_range")
    assert "21.30 points for recurrent + intra_attention (Model 5)" in rates.paper
    assert "15.93 points for embedding + recurrent + intra_attention" in rates.paper
    assert "(Model 12)" in rates.paper
    assert (rates.evidence["placement"], rates.evidence["best_rate"]) == (("embedding",), 0.4)
    assert rates.evidence["overall"]["best_rate"] == 0.1
    assert rates.agrees_with_paper is False


def test_scitail(read):
    analysis = analyse([read("gajbhiye2018_scitail.csv", examples=2126)])
    assert finding(analysis, "single_site").evidence["dropout"] == {"recurrent": 0.1}
    assert analysis.best_observed.configuration.params == {"hidden_size": 100}
    assert finding(analysis, "model_size").evidence["best_size"] == 100
    assert analysis.recommendation.verdict == "inconclusive"


def test_the_papers_change_of_site_between_corpora_is_within_the_noise(read):
    tables = [read("gajbhiye2018_snli.csv", examples=9824)]
    tables += [read("gajbhiye2018_scitail.csv", examples=2126)]
    text = finding(analyse(tables), "single_site").text
    assert "embedding in gajbhiye2018_snli and recurrent in gajbhiye2018_scitail" in text
    assert "within the noise" in text


@pytest.mark.parametrize("name", ["naval_propulsion", "protein_structure"])
def test_fcnet(read, name):
    table = read(f"fcnet_{name}.csv.gz", ignore=["repeat"])
    table = replace(table, frame=table.frame.query("batch_size == 8 and units_1 == 512"))
    analysis = analyse([table])
    found, layer2 = analysis.recommendation, analysis.ablation.sites[1]
    if name == "naval_propulsion":
        assert (found.verdict, found.configuration.dropout) == ("no_dropout", {})
    else:
        assert list(found.configuration.dropout) == ["layer2"]
        assert layer2.average.high < 0 < layer2.tuned.estimate
        assert "layer2 hurts on average" in finding(analysis, "single_site").text
        assert "yet it leads when tuned" in finding(analysis, "single_site").text
    assert "diverged" in diagnostics(analysis)
    assert -0.2 < layer2.average.estimate < 0
    loss = table.frame["loss"]
    wilder = replace(table, frame=table.frame.assign(loss=loss.mask(loss > 20, loss * 1e9)))
    assert wilder.frame["loss"].max() > 1e9
    distorted = analyse([wilder])
    assert (distorted.recommendation, distorted.findings) == (found, analysis.findings)


def test_learning_curves_count_once_each_and_show_the_winner_cut_short(read):
    analysis = analyse([read("snli8k_curves.csv")])
    found = analysis.recommendation
    assert analysis.counts["complete"] == 24
    assert (found.verdict, found.configuration.dropout) == ("use_dropout", {"embedding": 0.3})
    assert (found.leader.value, found.baseline.value) == pytest.approx((0.622, 0.592), abs=5e-4)
    assert "embedding at 0.3, 4 of 4 trainings peaked" in diagnostics(analysis)["cut_short"]
