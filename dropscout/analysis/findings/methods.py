"""A paragraph that says how the study was run and judged, for a paper."""

import numpy as np

from dropscout.analysis.findings.data_sizes import training_examples
from dropscout.analysis.results import Recommendation
from dropscout.analysis.statistics import Design, Means
from dropscout.analysis.wording import counted, dropout_name, listed, plain, sentences


def methods(means: Means, recommendation: Recommendation) -> str:
    trainings, design, units = means.trainings, means.design, means.trainings.units
    table = trainings.table
    compared = "We trained without dropout"
    if design.used_sites:
        placements = counted(len(np.unique(design.site_sets[~means.no_dropout])), "placement")
        rates = _values(np.unique(design.rates[design.active]).tolist(), "rate")
        compared = (
            f"We compared {placements} of dropout over {listed(design.used_sites)}, at {rates}"
            + ", with no dropout as the baseline" * bool(means.no_dropout.any())
        )
    varied = [f"{name} ({_tried(design, name)})" for name in design.params if design.varies(name)]
    fewest, most = means.count.min(), means.count.max()
    sampler = {True: "An adaptive search", False: "The search", None: "The table"}[table.adaptive]
    explored = (
        f"{sampler} covered {counted(len(means.mean), 'configuration')} with "
        f"{f'{fewest} to ' * int(fewest != most)}{counted(int(most), 'training')} each, judged by "
        f"{table.metric}{' on validation data' * (table.column == 'validation')}."
    )
    examples = training_examples(table, trainings.train_size[means.rows[0]])
    epochs = table.setting("training", "epochs")
    trained = None
    if examples and epochs:
        trained = (
            f"Each training ran for up to {counted(epochs, 'epoch')} on "
            f"{counted(examples, 'example')} and kept its best checkpoint on validation."
        )
    lost = [
        f"{count:,} {state}"
        for state in ("pruned", "failed")
        if (count := int((trainings.state == state).sum()))
    ]
    confirmation = None
    if recommendation.confirmed:
        seeds = max(contender.score.trainings for contender in recommendation.contenders)
        confirmation = f"Each finalist was then trained on {counted(seeds, 'new seed')}."
    result = None
    if recommendation.gain and recommendation.leader:
        leader = dropout_name(recommendation.leader.configuration)
        result = (
            f"The gain of the leading configuration with dropout ({leader}) over the best without "
            f"was {units.gain(recommendation.gain)}."
        )
    selected = recommendation.gain and len(recommendation.contenders) > 2
    return sentences(
        compared + (f", and varied {listed(varied)}." if varied else "."),
        explored,
        trained,
        f"Trainings without a final score ({listed(lost)}) were left out." if lost else None,
        confirmation,
        result,
        recommendation.basis,
        "To offset that choice, estimates are shrunk by empirical Bayes and intervals are "
        "Dunnett's."
        if selected and means.noise_known
        else None,
        "No choice was based on test scores."
        if "test" in table.frame and table.column != "test"
        else None,
        "The analysis was made with dropscout.",
    )


def _values(numbers: list[float], noun: str = "") -> str:
    plural = f"{noun}{'s' * (len(numbers) > 1)} " if noun else ""
    if len(numbers) > 6:
        return f"{plural}{plain(numbers[0])} to {plain(numbers[-1])}"
    return plural + listed(map(plain, numbers))


def _tried(design: Design, name: str) -> str:
    if (numbers := design.numbers(name)) is not None:
        return _values(np.unique(numbers).tolist())
    first = np.unique(design.codes[name], return_index=True)[1]
    if len(first) > 6:
        return counted(len(first), "value")
    values = (design.value(name, row) for row in first)
    return listed("unset" if value is None else plain(value) for value in values)
