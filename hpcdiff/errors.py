"""The errors that users are meant to read."""

import importlib
from types import ModuleType


class HpcdiffError(ValueError):
    """Something the user can mend. The message names the cause and, where known, the cure."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise HpcdiffError(message)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise HpcdiffError(f"this needs {module}: {install_hint(extra)}") from error


def install_hint(extra: str) -> str:
    return f'run `pip install ".[{extra}]"` in the hpcdiff source folder'


def explain(error: BaseException) -> str:
    """One line for a failure that the user can mend; the traceback for a bug."""
    if isinstance(error, HpcdiffError | OSError):
        return f"hpcdiff: error: {error}"
    if isinstance(error, MemoryError):
        return f"hpcdiff: error: out of memory. {error}"
    if isinstance(error, KeyboardInterrupt):
        return "hpcdiff: interrupted"
    import traceback

    return "".join(traceback.format_exception(error)).rstrip()
