"""Figures as files for a paper."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from dropscout.dashboards.figures.chart import SAVED_WIDTH
from dropscout.errors import InputError, StudyError, unknown_name

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

FORMATS = ("svg", "pdf", "png")
_PNG_SCALE = 3


def check_format(image_format: str) -> None:
    if image_format not in FORMATS:
        raise InputError(unknown_name("figure format", image_format, FORMATS))
    if not find_spec("kaleido"):
        raise InputError("saving figures needs kaleido; the extra `images` has it")


def save_images(figures: Mapping[str, Figure], folder: Path, image_format: str) -> list[Path]:
    check_format(image_format)

    import kaleido
    from choreographer.browsers import Chromium
    from kaleido.errors import BrowserFailedError, ChromeNotFoundError

    class OfflineChromium(Chromium):
        def get_cli(self) -> Sequence[str]:
            offline = ("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND")
            return [*super().get_cli(), *offline]

    class WholePage(kaleido.PageGenerator):  # type: ignore[misc]
        """Kaleido prints with margins on a page of the figure's size, which cuts off its foot."""

        def generate_index(self) -> str:
            style = "<style>@page { margin: 0 } img { display: block }</style>"
            return str(super().generate_index()).replace("</head>", f"{style}</head>")

    paths = [folder / f"{name}.{image_format}" for name in figures]
    options = {"format": image_format, "scale": _PNG_SCALE if image_format == "png" else 1}
    jobs = [
        {
            "fig": figure,
            "path": path,
            "opts": options | {"width": figure.layout.width or SAVED_WIDTH},
        }
        for figure, path in zip(figures.values(), paths, strict=True)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # Left to itself, kaleido fetches MathJax from the internet.
        browser = {"page_generator": WholePage(mathjax=False), "browser_cls": OfflineChromium}
        kaleido.write_fig_from_object_sync(jobs, kopts=browser, cancel_on_error=True)
    except ChromeNotFoundError:
        raise InputError("saving figures needs Chrome or Chromium; install one") from None
    except BrowserFailedError as error:
        raise StudyError(f"Chrome could not start to save the figures: {error}") from None
    return paths
