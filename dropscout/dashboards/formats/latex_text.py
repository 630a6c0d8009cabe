"""Any text, as LaTeX that sets it unchanged."""

import re
import unicodedata

_SPECIAL = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "`": r"\textasciigrave{}",
    "/": r"/\allowbreak{}",
}
# What pdflatex can set beyond ASCII: most of Latin-1 and Latin Extended-A, dashes and quotes.
_SETTABLE = re.compile(
    r"[ -~\xa1-\xff\u0100-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e"
    r"\u2013\u2014\u2018\u2019\u201c\u201d]"
)


def escape(text: str) -> str:
    """A character that pdflatex has no glyph for is shown by its code point."""
    escaped = "".join(
        _SPECIAL.get(character, character)
        if _SETTABLE.match(character)
        else f"(U+{ord(character):04X})"
        for character in unicodedata.normalize("NFC", " ".join(text.split()))
    )
    return re.sub("-(?=-)", "-{}", escaped)


def prose(text: str) -> str:
    return re.sub(r"(?<![\w}/-])-(?=\d)", "$-$", escape(text))
