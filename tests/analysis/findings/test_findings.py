import pytest

from dropscout.analysis.findings import analyse
from tests.analysis.studies import (
    PAPER_SITES,
    a_helps,
    analysed,
    finding,
    flat,
    grid,
    table,
    with_confirmation,
)


def statuses(analysis):
    return {found.question: found.status for found in analysis.findings}


def test_questions_that_a_study_never_asked_are_not_tested():
    analysis = analysed(grid(lambda a: 0.8 + a, sites="a"))
    assert list(statuses(analysis).values()) == ["supported", *["not_tested"] * 3]
    assert finding(analysis, "single_site").paper is None


def test_noise_alone_supports_nothing():
    frame = grid(flat, rates=(0.1, 0.3), space={"hidden_size": [50, 100]}, noise=0.03)
    assert set(statuses(analysed(frame)).values()) == {"inconclusive"}


def test_a_finding_gives_the_verdicts_own_gain_with_its_run_count():
    analysis = analysed(grid(a_helps, rates=(0.1, 0.2, 0.3), noise=0.01))
    found = finding(analysis, "single_site")
    assert found.evidence["gain"] == analysis.recommendation.gain
    assert analysis.units.gain(analysis.recommendation.gain) in found.text
    assert "4 trainings; the best of 6 configurations" in found.text
    assert "is ahead of the next site, b" in found.text


def test_dropout_everywhere_is_set_against_none_and_against_single_sites():
    found = finding(analysed(grid(lambda a, b: 0.7 if a and b else 0.8 + a / 10)), "multi_site")
    assert "worse than no dropout" in found.text
    assert "combinations trail single sites" in found.text
    assert found.evidence["everywhere_tuned"].estimate == pytest.approx(-0.1, abs=0.005)


def test_findings_follow_the_confirmation_where_it_holds_their_placement():
    finalists = grid(lambda a, b: 0.8 + 0.03 * (b > 0), seeds=5)
    finalists = finalists[finalists["dropout.a"] * finalists["dropout.b"] == 0]
    analysis = analysed(with_confirmation(grid(a_helps), finalists))
    assert "leading single site is b at 0.2" in finding(analysis, "single_site").text
    assert analysis.ablation.sites[1].alone == analysis.recommendation.gain


@pytest.mark.parametrize(("best", "answer"), [(50, "dropout is not enough"), (200, "no need")])
def test_model_size(best, answer):
    def truth(a, b, hidden_size, hidden_dropout):
        return a_helps(a, b) + 0.02 * (hidden_size == best)

    space = {"hidden_dropout": [0.1, 0.2], "hidden_size": [50, 100, 200]}
    found = finding(analysed(grid(truth, space=space)), "model_size")
    assert (found.status, found.evidence["best_size"]) == ("supported", best)
    assert answer in found.text


def test_a_setting_that_only_sounds_like_a_size_is_none():
    frame = grid(a_helps, space={"hidden_dropout_prob": [0.1, 0.2]})
    assert finding(analysed(frame), "model_size").status == "not_tested"


def by_data(a, b, train_size):
    return 0.7 + train_size / 1e6 + 0.03 * ((a if train_size > 1000 else b) > 0)


def test_the_best_site_may_change_with_the_data_and_the_verdict_is_for_the_most():
    analysis = analysed(grid(by_data, space={"train_size": [1000, 50_000]}))
    text = finding(analysis, "single_site").text
    assert "changes measurably: b with 1,000 training examples and a with 50,000" in text
    assert analysis.recommendation.configuration.params == {"train_size": 50_000}


def test_several_studies_are_set_side_by_side():
    tables = [
        table(grid(by_data, space={"train_size": [size]}), name=name)
        for name, size in (("large", 50_000), ("small", 1000))
    ]
    text = finding(analyse(tables), "single_site").text
    assert "b in small (1,000 training examples) and a in large" in text


def paper_study(truth, train_size, noise=0.002):
    space = {"train_size": [train_size]}
    return analysed(grid(truth, sites=PAPER_SITES, rates=(0.1, 0.3, 0.5), space=space, noise=noise))


def as_the_paper_says(train_size, **rates):
    on = {site for site, rate in rates.items() if rate}
    gain = {"embedding": 0.03, "embedding inter_attention mlp": 0.04}.get(" ".join(sorted(on)), 0)
    return 0.8 + gain - 0.002 * len(on) - abs(max(rates.values()) - 0.3) / 10 * bool(on)


@pytest.mark.parametrize(("train_size", "agrees"), [(500_000, True), (5000, False)])
def test_agreement_with_the_paper_depends_on_the_amount_of_data(train_size, agrees):
    analysis = paper_study(as_the_paper_says, train_size)
    assert [found.agrees_with_paper for found in analysis.findings] == [agrees, True, True, None]


def test_the_papers_site_leading_among_harmful_ones_is_no_agreement():
    def truth(train_size, **rates):
        return as_the_paper_says(train_size, **rates) if any(rates.values()) else 0.9

    analysis = paper_study(truth, 500_000)
    assert [found.agrees_with_paper for found in analysis.findings[:2]] == [False, False]


def test_a_lead_within_the_noise_neither_agrees_nor_differs():
    found = finding(paper_study(flat, 500_000, noise=0.02), "single_site")
    assert found.agrees_with_paper is None
    assert "within its noise" in found.paper
