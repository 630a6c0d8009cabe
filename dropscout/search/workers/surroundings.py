"""What a worker adopts from the driver, so that the user's code runs as it would there."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Surroundings:
    home: str | None = None
    directory: str | None = None
    import_path: tuple[str, ...] = ()

    @classmethod
    def of_driver(cls) -> "Surroundings":
        import_path = tuple(str(Path(entry).absolute()) for entry in sys.path)
        return cls(str(Path.home()), str(Path.cwd()), import_path)

    def adopt(self) -> None:
        if self.home and Path(self.home).is_dir():
            os.environ["HOME"] = self.home
        if self.directory and Path(self.directory).is_dir():
            os.chdir(self.directory)
        sys.path[:0] = [entry for entry in self.import_path if entry not in sys.path]
