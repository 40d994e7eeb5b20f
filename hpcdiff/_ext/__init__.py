"""The compiled kernels, built from ext/."""

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

from hpcdiff.errors import require


def _exit_on_overrun(unraisable: sys.UnraisableHookArgs) -> None:
    """A `noexcept` function cannot raise: Cython prints the error and carries on."""
    sys.__unraisablehook__(unraisable)
    if issubclass(unraisable.exc_type, IndexError):
        os._exit(1)


if os.environ.get("HPCDIFF_BOUNDS_CHECKS") == "1":
    # setup.py puts a checkout's checked kernels beside the fast ones.
    if (_checked := Path(__file__).with_name("checked")).is_dir():
        __path__[:] = [str(_checked)]
    if sys.unraisablehook is sys.__unraisablehook__:  # pytest's own hook fails the test.
        sys.unraisablehook = _exit_on_overrun


def vector_path() -> str:
    """The fastest instruction set here, unless HPCDIFF_VECTOR_PATH names another."""
    from hpcdiff._ext.cpu import vector_paths  # Only once __path__ is settled.

    available = vector_paths()
    path = os.environ.get("HPCDIFF_VECTOR_PATH", available[0])
    require(
        path in available,
        f"HPCDIFF_VECTOR_PATH is {path!r}, but this processor runs only {', '.join(available)}",
    )
    return path


def vectorised(kernel: str, path: str | None = None) -> ModuleType:
    """The build of ext/<subject>/vectorised/<kernel>.pxi for one instruction set."""
    return importlib.import_module(f"hpcdiff._ext.{kernel}_{path or vector_path()}")
