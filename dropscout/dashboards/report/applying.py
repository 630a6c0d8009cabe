"""How to put the recommendation to use."""

from collections.abc import Iterator

from dropscout.analysis.results import Analysis
from dropscout.analysis.wording import sentences, settings_name
from dropscout.dashboards.report.as_trained import apply_call, others
from dropscout.dashboards.report.blocks import Block, Code, Paragraph
from dropscout.dashboards.report.evidence import described
from dropscout.spaces.command import Command
from dropscout.spaces.sections import HUGGING_FACE_PREFIX


def applying(analysis: Analysis) -> Iterator[Block]:
    table, found = analysis.table, analysis.recommendation
    chosen, model = found.configuration, (table.study or {}).get("model", {})
    guess = "This is a best guess, not an established gain." * (found.verdict == "inconclusive")
    name = model.get("name")
    if name and not name.startswith(HUGGING_FACE_PREFIX):
        trains = f"In the report's folder, this trains {name} with {described(analysis, chosen)}."
        yield Paragraph(sentences(guess, trains))
        yield Code("dropscout run best.toml", "sh")
        return
    if "command" in model:
        yield Paragraph(sentences(guess, "This is your command with the recommended values."))
        yield Code(_command_line(analysis, Command.of(model["command"], model.get("env"))), "sh")
        return
    if not table.sites:
        yield Paragraph("Train with these settings, which best.toml holds too.")
        yield Code(f"params = {dict(chosen.params)!r}", "python")
        return
    keeps = others(table) == "keep"
    rest = "This call gives a PyTorch model the recommended dropout. " + (
        "It leaves any other dropout as the model has it, as the study did."
        if keeps
        else "It switches off any other dropout that the model has."
    )
    elsewhere = ", and 0 elsewhere" * (not keeps)
    by_hand = None
    if table.study is None or model.get("objective"):
        by_hand = f"If the sites are not module paths, set these rates yourself{elsewhere}."
    settings = f"Train with {settings_name(chosen.params)}." if chosen.params else None
    yield Paragraph(sentences(guess, rest, by_hand, settings))
    yield Code(f"import dropscout\n\n{apply_call(analysis)}", "python")


def _command_line(analysis: Analysis, command: Command) -> str:
    table = analysis.table
    environment = (table.record or {}).get("environment", {})
    device = environment.get("device", "cpu")
    gpus = max(1, int(table.setting("resources", "gpus_per_trial") or 1)) * (device != "cpu")
    given = {"seed": 0, "number": 0, "folder": "out", "epochs": table.setting("training", "epochs")}
    given |= {"device": device, "gpus": gpus, "threads": environment.get("threads", 1)}
    return command.line(given | command.values(analysis.recommendation.configuration))
