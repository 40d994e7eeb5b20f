"""Imports that run on first use, written as plain imports that editors and the rules can see."""

import ast
import importlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any


def deferred_imports(file: str) -> dict[str, Callable[[], Any]]:
    """Each name that `file` imports under `if TYPE_CHECKING:`, and a function that imports it."""
    block = next(node for node in ast.parse(Path(file).read_bytes()).body if type(node) is ast.If)
    return {
        each.asname or each.name: partial(_imported, str(line.module), each.name)
        for line in block.body
        if isinstance(line, ast.ImportFrom)
        for each in line.names
    }


def _imported(module: str, name: str) -> object:
    return getattr(importlib.import_module(module), name)
