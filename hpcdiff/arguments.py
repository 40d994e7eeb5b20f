"""Checking a call from a user's program against its signature."""

import functools
import inspect
import os
from annotationlib import Format
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeAliasType, Union, get_args, get_origin

from hpcdiff.errors import HpcdiffError
from hpcdiff.parameters import Parameter, require_known

_KINDS = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    os.PathLike: "a path",
    type(None): "None",
}
_CALL: ContextVar[tuple[Callable[..., object], inspect.BoundArguments] | None] = ContextVar(
    "call", default=None
)


def public[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Refuse a misspelt keyword, or a wrong type of number, text or path, by its name.

    Numbers are converted as options are, so "100" and 1e3 serve as whole numbers. Readers
    judge the arguments that may be tables, graphs or arrays.
    """

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> T:
        signature = _signature(function)
        parameters = signature.parameters
        if all(each.kind is not each.VAR_KEYWORD for each in parameters.values()):
            require_known(keywords, [name for name in parameters if name != "self"])
        bound = signature.bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            if parameters[name].kind is not inspect.Parameter.VAR_KEYWORD:
                bound.arguments[name] = _converted(name, value, parameters[name].annotation)
        token = _CALL.set((function, bound))
        try:
            return function(*bound.args, **bound.kwargs)
        finally:
            _CALL.reset(token)

    return checked


def current_call() -> tuple[dict[str, object], set[str]]:
    """The innermost public call's arguments by name, and the names that have no default."""
    if (call := _CALL.get()) is None:
        return {}, set()
    function, bound = call
    bound.apply_defaults()
    values: dict[str, object] = {"the function": function.__qualname__}
    required = set()
    for name, value in bound.arguments.items():
        parameter = bound.signature.parameters[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            values |= value
        elif name == "self":
            values |= value.get_params() if hasattr(value, "get_params") else {}
        else:
            values[name] = value
            required |= {name} if parameter.default is parameter.empty else set()
    return values, required


@functools.cache
def _signature(function: Callable[..., object]) -> inspect.Signature:
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def _kinds(annotation: object) -> list[object]:
    if isinstance(annotation, TypeAliasType):
        return _kinds(_resolved(annotation))
    if get_origin(annotation) is Union:
        return [kind for member in get_args(annotation) for kind in _kinds(member)]
    return [get_origin(annotation) or annotation]


def _resolved(alias: TypeAliasType) -> object:
    try:
        return alias.__value__
    except NameError:  # It names a library that only type checkers import.
        return object


def _converted(name: str, value: object, annotation: object) -> object:
    kinds = [kind for kind in _kinds(annotation) if isinstance(kind, type) and kind in _KINDS]
    if len(kinds) < len(_kinds(annotation)):
        return value
    if any(isinstance(value, kind) for kind in kinds if kind not in (int, float)):
        return value
    if float in kinds and isinstance(value, float):  # Infinity too.
        return value
    for kind in int, float, bool:
        if kind in kinds:
            try:
                return Parameter(name, kind, None, "").checked(value)
            except HpcdiffError:
                pass
    wanted = " or ".join(_KINDS[kind] for kind in kinds if kind is not type(None))
    raise HpcdiffError(f"{name} must be {wanted}, not {value!r:.80}")
