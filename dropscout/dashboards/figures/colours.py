"""Every colour of a figure. Figures use no other, so that a dark page can swap each for its own."""

PAPER, INK, MUTED, FAINT, GRID = "#ffffff", "#1c2430", "#5b6675", "#b4bcc8", "#e9ecf1"
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE = "#0072b2", "#d55e00"
SERIES = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
_STEPS = 10


def _shades(worse: str, neutral: str, better: str) -> list[str]:
    """Evenly spaced, with `neutral` in the middle."""
    shades = []
    for step in range(-_STEPS, _STEPS + 1):
        ends = zip(
            *(bytes.fromhex(end[1:]) for end in (neutral, better if step > 0 else worse)),
            strict=True,
        )
        channels = (round(pale + abs(step) / _STEPS * (full - pale)) for pale, full in ends)
        shades.append(f"#{bytes(channels).hex()}")
    return shades


# Text in `INK` is legible on each.
SHADES = _shades("#ee9a55", "#f4f5f6", "#5aa9dc")
WORSE, NEUTRAL, BETTER = SHADES[::_STEPS]

DARK = {
    PAPER: "#15191f",
    INK: "#e6eaf0",
    MUTED: "#a3adbb",
    FAINT: "#5d6877",
    GRID: "#2a313b",
    BLUE: "#4aa8e8",
    ORANGE: "#f08a3c",
    SERIES[4]: "#c9e6f7",
    **dict(zip(SHADES, _shades("#94470b", "#232932", "#145f94"), strict=True)),
}


def shade(strength: float) -> str:
    """`WORSE` at -1, `NEUTRAL` at 0 and `BETTER` at 1."""
    return SHADES[_STEPS + round(_STEPS * strength)]
