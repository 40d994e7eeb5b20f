"""Names for what users hand in and get back. Naming one imports no library."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure
    import numpy as np
    import numpy.typing as npt
    import scipy.sparse


class Frame(Protocol):
    """A pandas or Polars data frame, or an Arrow table."""

    def __arrow_c_stream__(self) -> object: ...


type PathLike = str | os.PathLike[str]
type ColumnName = str | int  # a heading, or a position from 1
type Columns = dict[str, np.ndarray]
type ArrayLike = npt.ArrayLike
type SparseMatrix = scipy.sparse.sparray | scipy.sparse.spmatrix
type TableSource = PathLike | Sequence[PathLike] | Frame | Mapping[str, ArrayLike] | ArrayLike
type Axes = matplotlib.axes.Axes
type Figure = matplotlib.figure.Figure
