"""What users may set, declared once for the command line, Python and sweep files."""

import math
import numbers
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from hpcdiff.errors import HpcdiffError, require


@dataclass(frozen=True)
class Parameter:
    """`type` is float, int, bool, str, list (of ids), object (a file's path, or anything in
    memory) or a function that converts a value, from text too, and raises ValueError.

    `choices` are the only values of a str, and further values of any other type.
    """

    name: str
    type: Any
    default: Any
    help: str
    low: float = -math.inf
    high: float = math.inf
    above: float | None = None
    choices: tuple[str, ...] = ()
    required: bool = False

    @property
    def summary(self) -> str:
        return self.help + ("" if self.default is None else f" (default: {self.default})")

    def checked(self, value: Any) -> Any:
        """The value in its proper type, or an error that says what is allowed."""
        if isinstance(value, str | float):  # A choice may be inf.
            for choice in self.choices:
                if spelling(str(value)) == spelling(choice):
                    return choice
        try:
            converted = _CONVERTERS.get(self.type, self.type)(value)
            if self._allows(converted):
                return converted
        except HpcdiffError as error:
            raise HpcdiffError(f"{self.name}: {error}") from None
        except TypeError, ValueError, OverflowError:
            pass
        raise HpcdiffError(f"{self.name} must be {self._allowed()}, not {value!r}")

    def _allows(self, value: Any) -> bool:
        if self.type is str:
            return not self.choices
        if not isinstance(value, float | int) or self.type is object:
            return True
        if not math.isfinite(value) and value != self.default:
            return False
        return self.low <= value <= self.high and (self.above is None or value > self.above)

    def _allowed(self) -> str:
        limits = [f"above {self.above:g}"] if self.above is not None else []
        limits += [f"at least {self.low:g}"] if self.low > -math.inf else []
        limits += [f"at most {self.high:,.15g}"] if self.high < math.inf else []
        kind = _KINDS.get(self.type, "valid") + (f" ({' and '.join(limits)})" if limits else "")
        words = list(self.choices) if self.type is str and self.choices else [kind, *self.choices]
        return " or ".join(words)


def setting(kind: Any, default: Any, help: str, **limits: Any) -> Any:
    """A Parameter as the field of a `Checked` dataclass."""
    parameter = Parameter("", kind, default, help, **limits)
    return field(default=default, metadata={"parameter": parameter})


def declared(settings: Checked | type[Checked]) -> list[Parameter]:
    """The `setting` fields of a dataclass."""
    own = (item for item in fields(settings) if item.metadata)
    return [replace(item.metadata["parameter"], name=item.name) for item in own]


@dataclass(kw_only=True, eq=False)
class Checked:
    """A dataclass that refuses unknown keywords, and checks and converts its `setting` fields."""

    def __new__(cls, *_: object, **keywords: object) -> Self:
        require_known(keywords, [item.name for item in fields(cls)])
        return super().__new__(cls)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From keywords whose types are not known until they are checked."""
        return cls(**options)

    def __post_init__(self) -> None:
        for parameter in declared(self):
            value = getattr(self, parameter.name)
            given = parameter.default if value is None else parameter.checked(value)
            setattr(self, parameter.name, given)


def split_options(
    options: Mapping[str, object],
    *groups: type[Checked] | Collection[Parameter],
    what: str = "option",
) -> list[dict[str, Any]]:
    """For each group, the options that it declares, checked. One that none declares is refused."""
    parameters = [declared(group) if isinstance(group, type) else group for group in groups]
    values = checked((each for group in parameters for each in group), options, what)
    return [{p.name: values[p.name] for p in group if p.name in values} for group in parameters]


def checked(parameters: Iterable[Parameter], given: Mapping[str, Any], what: str) -> dict[str, Any]:
    """These values under their proper names and in their proper types. None is not given."""
    known = {parameter.name: parameter for parameter in parameters}
    values: dict[str, Any] = {}
    for key, value in given.items():
        name = known_name(key, known, what)
        require(name not in values, f"{name} is given twice")
        if value is not None:
            values[name] = known[name].checked(value)
    return values


def completed(parameters: Collection[Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter's value, checked or by default."""
    defaults = {parameter.name: parameter.default for parameter in parameters}
    return defaults | checked(parameters, given, "option")


SEED = Parameter("seed", int, 0, "random seed", low=0, high=2**63 - 1)


def seed_setting() -> Any:
    return field(default=SEED.default, metadata={"parameter": SEED})


def spelling(name: str) -> str:
    """Names are the same in any letter case, and with dashes or underscores."""
    return name.strip().lower().replace("-", "_")


def known_name(name: object, known: Iterable[str], what: str) -> str:
    """The one of `known` that `name` spells, or an error that offers the nearest."""
    spelt = {spelling(each): each for each in known}
    if (given := spelling(str(name))) in spelt:
        return spelt[given]
    raise _unknown(name, spelt.values(), what)


def require_known(keywords: Iterable[str], known: Collection[str]) -> None:
    for name in keywords:
        if name not in known:
            raise _unknown(name, known, "option")


def _unknown(name: object, known: Iterable[str], what: str) -> HpcdiffError:
    import difflib

    spelt = {spelling(each): each for each in known}
    near = difflib.get_close_matches(spelling(str(name)), spelt, 1)
    hint = f"did you mean {spelt[near[0]]}? " if near else ""
    return HpcdiffError(
        f"unknown {what} {name!r}; {hint}The choices are: {', '.join(spelt.values()) or 'none'}"
    )


def _real(value: Any) -> float:
    if isinstance(value, bool):
        raise TypeError
    return float(value)


def _whole(value: Any) -> int:
    number = _real(value)
    if not number.is_integer():
        raise ValueError
    # A float would round the largest seeds.
    exact = isinstance(value, numbers.Integral) or str(value).isdecimal()
    return int(value if exact else number)


def _truth(value: Any) -> bool:
    return bool(["false", "true", "0", "1"].index(str(value).lower()) % 2)


def path_like(value: Any) -> str | os.PathLike[str]:
    os.fspath(value)
    return value


def column_name(value: Any) -> str | int:
    return value if isinstance(value, str) else _whole(value)


def _text(value: Any) -> str:
    """Numbers, dates and paths have one spelling. A collection or a flag is a mistake."""
    if isinstance(value, bool | Collection) and not isinstance(value, str):
        raise TypeError
    return str(value)


def listed(value: Any) -> list[Any]:
    """The items of text with commas, of a collection, or of one value."""
    if isinstance(value, str):
        return [word.strip() for word in value.split(",")]
    return list(value) if isinstance(value, Iterable) else [value]


def _ids(value: Any) -> list[str]:
    ids = [str(each) for each in listed(value)]
    require(ids and all(ids), "an id is missing")
    return ids


_CONVERTERS: dict[Any, Any] = {
    float: _real,
    int: _whole,
    bool: _truth,
    str: _text,
    list: _ids,
    object: lambda value: value,
}
_KINDS = {
    float: "a number",
    int: "a whole number",
    bool: "true or false",
    str: "text",
    list: "a list of ids",
    path_like: "a path",
    column_name: "a column's name, or its position from 1",
}
