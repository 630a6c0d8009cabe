"""Keeping passwords and tokens in a user's code out of the stored study."""

import hashlib
import re

TEXT = r"""(?P<text>'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
SECRET_NAME = r"(?<![a-z])(?:pass(?:word|wd)?|pwd|secret|token|(?:api)?key|credentials?|auth)"
NAMED = re.compile(rf"""({SECRET_NAME}['"\]]*\s*[=:,]\s*){TEXT}""", re.IGNORECASE)
SETTING = re.compile(rf"""({SECRET_NAME}['"]?(?:\s*[=:]\s*| )|Bearer )(\S.*)""", re.IGNORECASE)
# A URL with a password, a connection string, or a long run of random letters and digits.
TELLING = re.compile(r"://\S*@|(?i:password|token|key)=|Bearer |[A-Za-z\d]{30}")


def concealed(line: str) -> str:
    """A secret becomes a few digits of its hash: enough to notice a change, too few to reverse."""
    line = NAMED.sub(lambda found: found[1] + _hidden(found["text"]), line)
    return re.sub(TEXT, lambda text: _hidden(text[0]) if TELLING.search(text[0]) else text[0], line)


def concealed_setting(line: str) -> str:
    """The same for a shell script or a file of settings, where text needs no quotes."""
    line = SETTING.sub(lambda found: found[1] + _hidden(found[2]), line)
    return re.sub(
        r"\S+", lambda word: _hidden(word[0]) if TELLING.search(word[0]) else word[0], line
    )


def _hidden(text: str) -> str:
    return f"'<hidden {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:4]}>'"
