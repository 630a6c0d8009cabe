"""The errors that users are meant to read."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message is one line that names the cause; commands exit with status 2."""


class StudyError(RuntimeError):
    """A study that cannot go on although its input was valid; commands exit with status 1."""


def unknown_name(what: str, name: object, valid: Iterable[object]) -> str:
    """The message for a name that is not among the valid ones, with the likeliest first."""
    choices = [str(choice) for choice in valid]
    close = difflib.get_close_matches(str(name).lower(), choices, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return f"unknown {what} {name!r}{hint}; valid: {', '.join(choices) or 'none'}"
