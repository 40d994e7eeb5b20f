"""Where a model's training data was. The model file keeps this, and none of the responses."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeGuard

from hpcdiff.aliases import PathLike
from hpcdiff.errors import HpcdiffError
from hpcdiff.io.read_options import ReadOptions
from hpcdiff.io.sources import CascadeSource, read_cascades
from hpcdiff.io.storage.cascades import CascadeData


@dataclass(frozen=True)
class Origin:
    paths: list[str] = field(default_factory=list)  # none for data from memory or a pipe
    reading: dict[str, object] = field(default_factory=dict)
    time_unit: str | None = None  # of the model's clock

    def data(self, fingerprint: str) -> CascadeData | None:
        """The training data, if it is still there and unchanged."""
        if self.paths and all(map(_can_be_read_again, self.paths)):
            with suppress(HpcdiffError, OSError):
                data = read_cascades(self.paths, **self.reading)
                return data if data.fingerprint == fingerprint else None
        return None


def origin_of(source: CascadeSource, reading: Mapping[str, object], unit: str | None) -> Origin:
    names = source if isinstance(source, list | tuple) else [source]
    paths = [str(Path(name).resolve()) for name in names if _can_be_read_again(name)]
    if len(paths) < len(names):
        return Origin(time_unit=unit)
    options = asdict(ReadOptions.of(reading))
    return Origin(paths, {k: value for k, value in options.items() if value is not None}, unit)


def _can_be_read_again(name: object) -> TypeGuard[PathLike]:
    if not isinstance(name, str | os.PathLike) or str(name) == "-":
        return False
    return Path(name).is_file() or Path(name).is_dir()
