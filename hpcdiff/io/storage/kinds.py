"""What a subject tells `info` and `export` about its kind of HDF5 file."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from hpcdiff.aliases import ArrayLike, PathLike

type Batch = Mapping[str, ArrayLike]
# The function of a table's name returns its columns, or yields them in batches.
type Tables = Mapping[str, Callable[[PathLike], Batch | Iterator[Batch]]]


@dataclass(frozen=True)
class Kind:
    info: Callable[[PathLike], Mapping[str, object]]
    tables: Callable[[PathLike], Tables] = lambda _: {}  # the first is the default
    # Formats that are not tables, as functions of (path, output); and endings that choose one.
    writers: Mapping[str, Callable[[PathLike, PathLike], Mapping[str, object]]] = field(
        default_factory=dict
    )
    endings: Mapping[str, str] = field(default_factory=dict)
