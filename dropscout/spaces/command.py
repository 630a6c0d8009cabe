"""`model.command` and `model.env`: a command line with places for a training's values."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from dropscout.errors import InputError
from dropscout.spaces.columns import KIND_PREFIX, RATE_PREFIX
from dropscout.spaces.configuration import Configuration

GIVEN = ("seed", "folder", "number", "device", "threads", "gpus", "epochs")
"""What a command can ask for besides rates, kinds and the keys of `[space]`."""

_PLACE = re.compile(r"\{\{|\}\}|\{(?P<name>[^{}]*)\}|[{}]")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*["]""", re.DOTALL)
_FOR_A_SHELL = re.compile(r"^\s*\w+=|[|&;<>`]+|\$[\w{(]+|(?<!\S)#")
_SECRET = re.compile(
    r"(^|_)(PASSWORD|PASSWD|SECRET|(API|ACCESS|SECRET)_?KEY"
    r"|(HF|HUB|ACCESS|API|AUTH|GITHUB|SESSION|TRACKING)_TOKEN)$",
    re.IGNORECASE,
)
_NO_SECRET = re.compile(r"[-{]|(true|false|none|null|0|1)$", re.IGNORECASE)


@dataclass(frozen=True)
class Command:
    arguments: tuple[str, ...]
    env: Mapping[str, str]

    @classmethod
    def of(cls, written: str | Sequence[str], env: Mapping[str, Any] | None = None) -> Self:
        arguments = _split(written) if isinstance(written, str) else written
        command = cls(tuple(arguments), {name: _text(v) for name, v in (env or {}).items()})
        if not arguments:
            raise InputError("command is empty")
        for name in command.env:
            if not re.fullmatch(r"[^=\0]+", name):
                raise InputError(f"env: {name!r} cannot name a variable")
            if _SECRET.search(name):
                raise InputError(
                    f"env.{name} would be stored with the study and its reports. Export it "
                    "before you run dropscout: the command inherits it"
                )
        for option, value in re.findall(r"(?:^| )-*([\w.-]+)[= ](?=(\S+))", " ".join(arguments)):
            if _SECRET.search(re.sub(r"\W", "_", option)) and not _NO_SECRET.match(value):
                raise InputError(
                    f"command: its {option} would be stored with the study and its reports. "
                    "Export it before you run dropscout, and let a script pass it on"
                )
        for template in command._templates:
            if any(place[0] in "{}" for place in _PLACE.finditer(template)):
                raise InputError(f"{template} has a brace of its own; write it twice, as {{{{")
        return command

    @property
    def names(self) -> list[str]:
        """Those that stand in braces."""
        return list(dict.fromkeys(name for text in self._templates for name in _names(text)))

    @property
    def sites(self) -> list[str]:
        return [n.removeprefix(RATE_PREFIX) for n in self.names if n.startswith(RATE_PREFIX)]

    def values(self, configuration: Configuration) -> dict[str, Any]:
        rates = {RATE_PREFIX + site: configuration.dropout.get(site, 0.0) for site in self.sites}
        kinds = {KIND_PREFIX + site: configuration.kind(site) for site in self.sites}
        return {**configuration.params, **rates, **kinds}

    def filled(self, values: Mapping[str, Any]) -> tuple[list[str], dict[str, str]]:
        """The arguments and the variables. Those that hold a name without a value are left out."""
        arguments: list[str] = []
        for before, template in zip(("", *self.arguments), self.arguments, strict=False):
            place = _PLACE.fullmatch(template)
            alone = place["name"] if place else None
            if not values.keys() >= {*_names(template)}:
                if alone and re.fullmatch(r"--?[\w.-]+", before):
                    arguments.pop()
            elif alone and isinstance(values[alone], list | tuple):
                arguments += map(_text, values[alone])
            # An empty value leaves a flag out, as in `nesterov = ["", "--nesterov"]`.
            elif not (alone and values[alone] == ""):
                arguments.append(_fill(template, values))
        given = {name: text for name, text in self.env.items() if values.keys() >= {*_names(text)}}
        return arguments, {name: _fill(text, values) for name, text in given.items()}

    def line(self, values: Mapping[str, Any]) -> str:
        """As it would be typed in a shell."""
        arguments, env = self.filled(values)
        variables = (f"{name}={shlex.quote(value)}" for name, value in env.items())
        return " ".join([*variables, shlex.join(arguments)])

    @property
    def _templates(self) -> tuple[str, ...]:
        return (*self.arguments, *self.env.values())


def _split(line: str) -> list[str]:
    line = re.sub(r"\\\r?\n", " ", line)
    try:
        arguments = shlex.split(line)
    except ValueError as error:
        raise InputError(f"command: {str(error).lower()}") from None
    # A shell expands variables within double quotes too.
    bare = _QUOTED.sub(lambda quoted: "_" + _variables(quoted[0]), line)
    if found := _FOR_A_SHELL.search(bare):
        raise InputError(
            f"command: no shell runs it, so `{found[0].strip()}` would have no effect. Put "
            "variables in model.env and several steps in a script, or quote it with '...'"
        )
    return arguments


def _variables(quoted: str) -> str:
    return "".join(re.findall(r"(?<!\\)\$[\w{(]+", quoted)) if quoted[0] == '"' else ""


def _names(template: str) -> list[str]:
    return [place["name"] for place in _PLACE.finditer(template) if place["name"] is not None]


def _fill(template: str, values: Mapping[str, Any]) -> str:
    if template.startswith("~/"):
        template = os.path.expanduser(template)  # noqa: PTH111
    return _PLACE.sub(
        lambda p: p[0][0] if p["name"] is None else _text(values[p["name"]]), template
    )


def _text(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return str(value)
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=dict)
