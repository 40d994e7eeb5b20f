"""The compiled kernels, built from ext/."""

import importlib
import os
from types import ModuleType

from hpcdiff._ext.cpu import vector_paths
from hpcdiff.errors import require


def vector_path() -> str:
    """The fastest instruction set here, unless HPCDIFF_VECTOR_PATH names another."""
    available = vector_paths()
    path = os.environ.get("HPCDIFF_VECTOR_PATH", available[0])
    require(
        path in available,
        f"HPCDIFF_VECTOR_PATH is {path!r}, but this processor runs only {', '.join(available)}",
    )
    return path


def vectorised(kernel: str, path: str | None = None) -> ModuleType:
    """The build of ext/vectorised/<kernel>.pxi for one instruction set."""
    return importlib.import_module(f"hpcdiff._ext.{kernel}_{path or vector_path()}")
