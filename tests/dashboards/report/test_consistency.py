"""Whatever the study, its report never contradicts itself."""

import numpy as np
import pandas as pd
import pytest

import dropscout
from dropscout.analysis.interval import positive
from dropscout.dashboards.figures import charts
from dropscout.dashboards.formats.latex import latex
from dropscout.dashboards.formats.markdown import markdown
from dropscout.dashboards.report import Intervals, document, summary
from dropscout.dashboards.report.ablation_table import ablation_table
from tests.analysis.studies import analysed, finding

STUDIES = 30


def generated(seed):
    """Mixed or shared rates, few or many sites, near the ceiling or not, confirmed or not."""
    random = np.random.default_rng(seed)
    sites, count = random.choice([1, 2, 3, 3, 12]), random.integers(8, 50)
    rates = random.choice([0.1, 0.3, 0.5], (count, sites if seed % 3 == 0 else 1))
    rates = rates * (random.random((count, sites)) < 0.6)
    rates[0] = 0
    frame = pd.DataFrame(rates, columns=[f"dropout.block.{n}.drop" for n in range(sites)])
    frame["hidden_size"] = random.choice([32, 64], count)
    worth = random.choice([0, 0.05, 0.2]) * random.normal(0.5, 1, sites)
    frame["truth"] = random.choice([0.7, 0.985]) + (rates * (0.7 - rates)) @ worth
    noise = random.choice([0.002, 0.02])

    def trained(rows, seeds, stage):
        rows = pd.concat([rows.assign(seed=seed, stage=stage) for seed in seeds])
        halves = np.minimum(rows["truth"].to_numpy() + random.normal(0, noise, (2, len(rows))), 1)
        return rows.assign(validation=halves[0], reserved=halves[1])

    rows = trained(frame, range(random.integers(1, 4)), "explore")
    if seed % 2:
        finalists = pd.concat([frame[:1], rows.nlargest(3, "validation")[frame.columns]])
        rows = pd.concat([rows, trained(finalists.drop_duplicates(), range(9, 14), "confirm")])
    return analysed(
        rows.drop(columns="truth"), examples={"validation": 500} if seed % 5 == 0 else {}
    )


@pytest.fixture(scope="module")
def studies():
    found = [generated(seed) for seed in range(STUDIES)]
    assert len({study.recommendation.verdict for study in found}) == 3
    return found


def test_the_verdicts_comparison_has_one_estimate_and_one_interval(studies):
    for study in studies:
        found = study.recommendation
        leader, gain = found.leader.configuration, found.gain
        own = finding(study, "single_site" if len(leader.dropout) == 1 else "multi_site")
        assert (own.evidence["dropout"], own.evidence["gain"]) == (leader.dropout, gain)
        assert [c.gain for c in found.contenders if c.score.configuration == leader] == [gain]
        for effect in study.ablation.sites:
            if set(effect.together) == set(leader.dropout):
                assert effect.alone == effect.in_best == gain
                assert effect.alone_rate == max(leader.dropout.values())
        blocks = document(study).sections[0].blocks
        for figure in (block for block in blocks if isinstance(block, Intervals)):
            assert figure.rows[0][1] == gain.scaled(100)
        assert study.units.gain(gain) in found.text


def test_a_sites_effect_is_the_same_wherever_it_is_given(studies):
    for study in studies:
        effects = {effect.together: effect for effect in study.ablation.sites}
        for curve in study.ablation.site_rates:
            if (off := curve.levels[0]).value == 0 and off.tuned:
                assert off.tuned == -effects[curve.placement].tuned
        if evidence := finding(study, "single_site").evidence:
            assert evidence["gain"] == effects[evidence["site"],].alone


def test_no_finding_says_more_or_less_of_dropout_than_the_verdict(studies):
    for study in studies:
        verdict = study.recommendation.verdict
        answers = {finding(study, key).answer for key in ("single_site", "multi_site")}
        assert ("yes" in answers) == (verdict == "use_dropout")
        assert verdict == "use_dropout" or not any(positive(e.alone) for e in study.ablation.sites)


def test_the_recommended_rates_lead_and_are_never_ruled_out(studies):
    for study in studies:
        found, first = study.recommendation, study.ablation.placements[0]
        chosen = found.configuration.dropout
        assert set(first.placement) == set(found.leader.configuration.dropout)
        if not chosen:
            continue
        for curve in (first, *(c for c in study.ablation.site_rates if c.placement[0] in chosen)):
            (level,) = (at for at in curve.levels if at.value == curve.reference)
            assert len(curve.levels) == 1 or level.value == chosen[curve.placement[0]]
            assert level.standing == "safe" or found.verdict == "inconclusive"
            assert level.standing != "harmful"
        if "recommended" in (rates := finding(study, "rate_range")).summary:
            assert rates.evidence["best_rate"] == chosen[rates.evidence["placement"][0]]


def test_the_headlines_configuration_is_in_the_figures(studies):
    for study in studies[:12]:
        if chosen := study.recommendation.configuration.dropout:
            drawn = charts([study])
            labels = " ".join(note["text"] for note in drawn["model"].layout["annotations"])
            assert labels.count(" at 0.") >= len(chosen)
            assert all(f" at {rate:g}" in labels for rate in chosen.values())
            assert "placements" in drawn


def test_no_interval_passes_the_range_of_an_accuracy(studies):
    for study in studies:
        ablation = study.ablation
        for curve in (*ablation.placements, *ablation.site_rates, *ablation.settings):
            assert all(
                0 <= at.band.low <= at.band.high <= 1 for at in curve.levels if at.band.bounded
            )


def test_a_summary_has_at_most_450_words_and_opens_the_full_report(studies):
    for study in studies:
        brief, full = summary(study), document(study)
        assert max(len(written(brief).split()) for written in (markdown, latex)) <= 450
        assert markdown(full).startswith(markdown(brief))
        assert [section.folded for section in full.sections[:4]] == [False, False, False, True]
        assert {"Mean", "Gain"} < {*markdown(brief).replace("|", " ").split()}


@pytest.mark.parametrize("seed", range(8))
def test_any_factors_have_one_gain_in_the_verdicts_the_table_and_the_figure(seed, tmp_path):
    random = np.random.default_rng(seed)
    count, sign = random.integers(6, 40), random.choice([1, -1])
    choices = {"norm": ["None", "batch", "layer"], "layers": ["[8]", "[8, 8]"], "decay": [0, 1e-4]}
    frame = pd.DataFrame({k: random.permutation(np.resize(v, count)) for k, v in choices.items()})
    frame["lr"] = 10 ** random.uniform(-4, -1, count)
    frame["momentum"] = np.where(frame["norm"] == "None", np.nan, random.random(count))
    if seed % 2:
        frame["dropout.head"] = random.permutation(np.resize([0, 0.1, 0.3], count))
    truth = 0.5 + 0.05 * (frame["norm"] != "None") - 0.01 * (np.log10(frame["lr"]) + 2) ** 2
    frame = pd.concat(
        frame.assign(seed=number, validation=sign * truth + random.normal(0, 0.003, count))
        for number in range(random.integers(1, 4))
    )
    controls = {name: values[0] for name, values in list(choices.items())[: seed % 4]}
    direction = {"maximize" if sign > 0 else "minimize": True}
    study = dropscout.report(frame, out=tmp_path, ablate=controls, **direction)
    assert [each.factor for each in study.verdicts] == ["dropout"] * (seed % 2) + [*controls]
    for name in ("summary.md", "summary.tex"):
        assert len((tmp_path / name).read_text().split()) <= 450
    if not controls:
        return
    rows, units = ablation_table(study).rows[1:], study.units
    for row, found in zip(rows, study.verdicts, strict=True):
        assert {units.brief(found.gain), units.brief(-found.gain)} & {*row}
    drawn = {
        name: gain
        for block in summary(study).sections[0].blocks
        if isinstance(block, Intervals)
        for name, gain in block.rows
    }
    assert drawn == {v.factor: v.gain.scaled(units.scale) for v in study.verdicts if v.gain.bounded}
