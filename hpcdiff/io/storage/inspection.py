"""What a kind of HDF5 file must hold, checked as it is opened. Kernels take it on trust."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import h5py
import numpy as np

from hpcdiff.durations import SECONDS
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.parallel.world import World

TIME_UNITS = ("", *SECONDS)
_BLOCK_VALUES = 1 << 17  # A block stays in the cache while it is looked at.
_HEADER = {"seed": int, "program_version": str}

# What reading a damaged file raises, in h5py or in a declaration.
READING_ERRORS = ValueError, TypeError, LookupError, ArithmeticError, OSError, RuntimeError

_DECLARATIONS: dict[str, Callable[[Inspection], None]] = {}


def declare_kind(name: str, declaration: Callable[[Inspection], None]) -> str:
    """Have `open_file` check every file of this kind, and return the name."""
    _DECLARATIONS[name] = declaration
    return name


def is_declared(kind: str) -> bool:
    return kind in _DECLARATIONS


class Inspection:
    """Each method requires one part of the file. Parts that none names are ignored.

    Each rank reads its own share of an array's rows, a block at a time.
    """

    def __init__(self, file: h5py.File, world: World) -> None:
        self._file, self._world = file, world
        self._sums: Counter[str] = Counter()
        self._identities: list[tuple[dict[str, int], int]] = []

    def __contains__(self, name: str) -> bool:
        return name in self._file

    def attribute(self, name: str, form: object) -> Any:
        """A root attribute. For `form`, see `_conforms`."""
        require(name in self._file.attrs, f"the attribute {name} is missing")
        value = self._file.attrs[name]
        value = value.item() if isinstance(value, np.generic) else value
        return _conforming(value, form, f"the attribute {name}")

    def document(self, name: str, form: object) -> Any:
        """JSON, in a dataset or else in a root attribute."""
        text = self._dataset(name, ())[()] if name in self else self.attribute(name, str)
        try:
            value = json.loads(text)
        except (ValueError, TypeError) as error:
            raise HpcdiffError(f"{name} is not JSON") from error
        return _conforming(value, form, name)

    def text(self, name: str, rows: int | None = None) -> int:
        """A column of UTF-8 text. Returns its length."""
        dataset = self._dataset(name, (rows,))
        require(h5py.check_string_dtype(dataset.dtype), f"{name} does not hold text")
        for block in self._blocks(dataset):
            content = block.tobytes() if block.dtype.kind == "S" else b"\n".join(block)
            try:
                content.decode()
            except UnicodeDecodeError as error:
                raise HpcdiffError(f"{name} is not UTF-8") from error
        return len(dataset)

    def shape(self, name: str, dtype: type | None, *shape: int | None) -> tuple[int, ...]:
        """An array of numbers, whatever their values. None allows any type, or any length."""
        dataset = self._dataset(name, shape)
        fits = dataset.dtype.kind in "biuf" if dtype is None else dataset.dtype == dtype
        wanted = "numbers" if dtype is None else np.dtype(dtype)
        require(fits, f"{name} holds {dataset.dtype}, not {wanted}")
        return dataset.shape

    def array(
        self,
        name: str,
        dtype: type | None,
        *shape: int | None,
        low: float = -math.inf,
        below: float = math.inf,
        rows: range | None = None,
    ) -> tuple[int, ...]:
        """As `shape`, with every value (in `rows`) finite and within the limits."""
        found = self.shape(name, dtype, *shape)
        for block in self._blocks(self._file[name], rows):
            for value in block.min().item(), block.max().item():
                fits = math.isfinite(value) and low <= value < below
                require(fits, f"{name} holds {value}, which it cannot")
            self._add(name, block)
        return found

    def codes(self, name: str, count: int, rows: range | None = None) -> None:
        """A column of whole numbers of any type, each standing for one of `count`, or -1."""
        self.array(name, None, None, low=-1, below=count, rows=rows)
        require(self._file[name].dtype.kind != "f", f"{name} does not hold whole numbers")

    def offsets(self, name: str, rows: int, total: int) -> None:
        """Where each of `rows` starts among `total` items, and where the last ends."""
        self.shape(name, np.int64, rows + 1)
        dataset = self._file[name]
        problem = f"{name} does not rise from 0 to {total}"
        require(dataset[0] == 0 and dataset[rows] == total, problem)
        for block in self._blocks(dataset, range(rows), overlap=1):
            require((block[1:] >= block[:-1]).all(), problem)
            self._add(name, block[1:])

    def read(self, name: str) -> np.ndarray:
        """All of a small array that was declared before."""
        return self._file[name][()]

    def sums(self, factors: dict[str, int], total: int) -> None:
        """These arrays' sums, times their factors, make `total`. A float counts as its bits."""
        self._identities.append((factors, total))

    def _add(self, name: str, block: np.ndarray) -> None:
        whole = block.view(f"i{block.itemsize}") if block.dtype.kind == "f" else block
        self._sums[name] += int(whole.sum(dtype=np.int64))

    def _dataset(self, name: str, shape: tuple[int | None, ...]) -> h5py.Dataset:
        dataset = self._file.get(name)
        require(isinstance(dataset, h5py.Dataset), f"{name} is missing")
        found = dataset.shape
        fits = found is not None and len(found) == len(shape)
        fits = fits and all(want in (None, have) for want, have in zip(shape, found, strict=True))
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        require(fits, f"{name} has the shape {found}, not ({wanted})")
        written = dataset.id.get_space_status() == h5py.h5d.SPACE_STATUS_ALLOCATED
        require(written or not dataset.size, f"{name} was never written whole")
        return dataset

    def _blocks(
        self, dataset: h5py.Dataset, rows: range | None = None, overlap: int = 0
    ) -> Iterator[np.ndarray]:
        if not dataset.ndim:
            yield from [np.reshape(dataset[()], 1)] if self._world.is_root else []
        elif dataset.size:
            rows = range(len(dataset)) if rows is None else rows
            rank, ranks = self._world.rank, self._world.size
            own = rows[len(rows) * rank // ranks : len(rows) * (rank + 1) // ranks]
            step = max(1, _BLOCK_VALUES * len(dataset) // dataset.size)
            for start in own[::step]:
                yield dataset[start : min(start + step, own.stop) + overlap]

    def problem(self) -> str | None:
        """The first fault that any rank finds. Collective."""
        found = None
        try:
            self._refuse_outside_data()
            for name, form in _HEADER.items():
                self.attribute(name, form)
            self.document("parameters", {})
            _DECLARATIONS.get(self.attribute("kind", str), lambda _: None)(self)
        except READING_ERRORS as error:
            found = str(error) or type(error).__name__
        if problem := next(filter(None, self._world.allgather(found)), None):
            return problem
        for factors, total in self._identities:
            own = sum(factor * self._sums[name] for name, factor in factors.items())
            if (self._world.sum(own) - total) % 2**64:
                return f"{' and '.join(factors)} do not match"
        return None

    def _refuse_outside_data(self) -> None:
        """HDF5 would read any file that these name, and we might copy it into an output."""
        names: list[bytes] = []
        self._file.id.links.visit(names.append)
        for name in names:
            link = self._file.id.links.get_info(name).type
            outside = link not in (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT)
            if link == h5py.h5l.TYPE_HARD and isinstance(item := self._file[name], h5py.Dataset):
                outside = bool(item.external or item.is_virtual)
            require(not outside, f"{name.decode(errors='replace')} refers to data outside the file")


def _conforming(value: Any, form: object, what: str) -> Any:
    if isinstance(form, dict) and isinstance(value, dict):
        for key, part in form.items():
            require(key in value, f"{what} lacks {key}")
            _conforming(value[key], part, f"{key} in {what}")
    elif isinstance(form, list) and isinstance(value, list):
        for item in value:
            _conforming(item, form[0], f"an item of {what}")
    elif not _conforms(value, form):
        raise HpcdiffError(f"{what} cannot be {value!r:.60}")
    return value


def _conforms(value: Any, form: object) -> bool:
    """A form is a type (float takes any finite number), a value, a range, or a tuple of forms
    to choose from. In JSON it may also be [form], or a dict of the forms that its keys need."""
    if isinstance(form, tuple):
        return any(_conforms(value, choice) for choice in form)
    if isinstance(form, range):
        return isinstance(value, int) and value in form
    if form is float:
        return isinstance(value, int | float) and math.isfinite(value)
    if isinstance(form, type):
        return isinstance(value, form)
    return type(value) is type(form) and value == form
