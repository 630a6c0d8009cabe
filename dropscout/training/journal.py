"""The points that a loop has reported, kept on disk for the attempt that resumes it."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Point(NamedTuple):
    step: int
    validation: NDArray[Any]
    """One score, or one for each example."""
    train: float | None


class Journal:
    def __init__(self, folder: Path) -> None:
        # Beside the folder, since loops empty theirs, or take any file in it for a checkpoint.
        self._file = folder.with_name(f"{folder.name}.curve")

    def add(self, point: Point) -> None:
        train = math.nan if point.train is None else point.train
        row = np.append([point.validation.size, point.step, train], point.validation)
        with self._file.open("ab") as file:
            file.write(row.astype(np.float64).tobytes())

    def take(self) -> list[Point]:
        """Empties the journal. A point that a crash has cut short is left out."""
        points, content = [], b""
        with suppress(FileNotFoundError):
            content = self._file.read_bytes()
            self._file.unlink()
        rest = np.frombuffer(content, count=len(content) // 8)
        while len(rest) and len(rest) >= (end := 3 + int(rest[0])):
            train = None if math.isnan(rest[2]) else float(rest[2])
            points.append(Point(int(rest[1]), rest[3:end].squeeze(), train))
            rest = rest[end:]
        return points
