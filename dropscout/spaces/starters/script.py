"""Guessing from a training script's source how it can be studied."""

import ast
import re
from collections.abc import Iterator

from dropscout.errors import InputError
from dropscout.spaces.direction import higher_is_better, words

_RATE = re.compile(r"\b(p?drop(out)?\d*)\b(?! (last|remainder|connect))|^p(?= )")
_RATE_WORDS = re.compile(r"\b(p?drop(out)?(?! path)|p|probs?|probability|rate|ratio|^model)\b")
_GIVEN = {
    "seed": r"((random|manual|rng) )?seed",
    "folder": r"(out|output|save|checkpoint|ckpt|log|run|work) ?(dir|folder)|out",
    "device": "device",
}
_HELD_OUT_METRIC = re.compile(r"\b(?:val|valid|validation|dev|eval)[_/ ]\w+", re.IGNORECASE)
_HYDRA_KEY = re.compile(r"(?:cfg|conf|config|args)\.([\w.]+)")
_HYDRA = {"model.dropout": "{dropout.hidden}", "seed": "{seed}"}
_OPTIONS = "--dropout {dropout.hidden} --seed {seed} --out {folder}"


class Script:
    def __init__(self, source: bytes, name: str = "") -> None:
        try:
            self._nodes = list(ast.walk(ast.parse(source)))
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{name} is not valid Python: {error}") from None
        self._functions = {
            node.name: [argument.arg for argument in node.args.args]
            for node in self._nodes
            if isinstance(node, ast.FunctionDef)
        }
        self._imports = set(self._imported())

    @property
    def way(self) -> str:
        if self._functions.get(self.function) != ["trial"]:
            if "hydra" in self._imports:
                return "hydra"
            if any(_RATE.search(words(option)) for option in self._options()):
                return "command"
            if self._functions.keys() >= {"build", "load"}:
                return "factory"
        if self._imports & {"lightning", "pytorch_lightning"}:
            return "lightning"
        uses_trainer = any(name.endswith("Trainer") for name, _ in self._calls())
        return "trainer" if uses_trainer and "transformers" in self._imports else "objective"

    @property
    def function(self) -> str:
        """The one that trains."""
        takers = (name for name, arguments in self._functions.items() if arguments == ["trial"])
        return next(takers, "main" if "main" in self._functions else "train")

    def metric(self, way: str) -> str:
        texts = (node.value for node in self._nodes if isinstance(node, ast.Constant))
        names = (name for text in texts for name in _HELD_OUT_METRIC.findall(str(text)))
        known = (name for name in names if higher_is_better(name) is not None)
        return next(known, "eval_loss" if way == "trainer" else "val_loss")

    def sites(self, way: str) -> list[str]:
        """The dropout modules that its classes keep as attributes."""
        found = [
            f"**.{target.attr}"
            for node in self._nodes
            if isinstance(node, ast.Assign) and _called(node.value).startswith("Dropout")
            for target in node.targets
            if isinstance(target, ast.Attribute)
        ]
        found += ["**.lora_dropout.default"] * ("peft" in self._imports)
        return list(dict.fromkeys(found)) or ["**.dropout" if way == "trainer" else "MODULE.PATH"]

    def arguments(self, way: str) -> str:
        """Its options for rates, the seed and so on, each with the value that it should get."""
        if way == "hydra":
            given = _values(dict.fromkeys(self._hydra_keys(), False))
            # A key that the script hands on unread, as to `instantiate`, has to be guessed.
            for key, value in _HYDRA.items():
                if not any(each.startswith(value.partition(".")[0]) for each in given.values()):
                    given[key] = value
            given["hydra.run.dir"] = "{folder}"
            return " ".join(f"{key}={value}" for key, value in given.items())
        pairs = _values(self._options()).items()
        return " ".join(f"{o} {value}" if o[0] == "-" else value for o, value in pairs) or _OPTIONS

    def _hydra_keys(self) -> list[str]:
        """`model.dropout` for `cfg.model.dropout`."""
        texts = (ast.unparse(node) for node in self._nodes if isinstance(node, ast.Attribute))
        keys = {found[1] for found in map(_HYDRA_KEY.fullmatch, texts) if found}
        return sorted(key for key in keys if not any(k.startswith(f"{key}.") for k in keys))

    def _options(self) -> dict[str, bool]:
        """Those of argparse and click that take a value, and whether each is required."""
        found = {}
        for name, call in self._calls():
            names = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
            given = {each.arg: ast.unparse(each.value) for each in call.keywords}
            is_flag = "is_flag" in given or given.get("action", "'store'") != "'store'"
            if name in ("add_argument", "option") and names and all(names) and not is_flag:
                option = max(names, key=lambda each: (each[0] == "-", len(each)))
                is_positional = option[0] != "-" and given.get("nargs") not in ("'?'", "'*'")
                found[option] = is_positional or given.get("required") == "True"
        return found

    def _calls(self) -> list[tuple[str, ast.Call]]:
        calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        return [(_called(call), call) for call in sorted(calls, key=lambda call: call.lineno)]

    def _imported(self) -> Iterator[str]:
        for node in self._nodes:
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield (node.module or "").partition(".")[0]


def _values(options: dict[str, bool]) -> dict[str, str]:
    """For those that dropscout can fill, and a word to replace for other required ones."""
    given: dict[str, str] = {}
    for option, is_required in options.items():
        name = words(option)
        last = words(option.rpartition(".")[2])
        known = (key for key, pattern in _GIVEN.items() if re.fullmatch(pattern, last))
        if _RATE.search(name):
            site = "_".join(_RATE_WORDS.sub("", name).split()) or "model"
            is_taken = f"{{dropout.{site}}}" in given.values()
            given[option] = f"{{dropout.{name.replace(' ', '_') if is_taken else site}}}"
        elif key := next(known, None):
            given[option] = f"{{{key}}}"
        elif is_required:
            given[option] = name.upper().replace(" ", "_")
    return given


def _called(node: ast.expr) -> str:
    """`Dropout` for `nn.Dropout(0.1)`."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", getattr(function, "id", "")))
