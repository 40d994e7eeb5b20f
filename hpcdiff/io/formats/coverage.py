"""Which quarter hours GDELT's files record, and which cascades began in none of them."""

from collections.abc import Sequence

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.io.arranging.ranges import slices
from hpcdiff.io.ids import as_text, take, to_numbers
from hpcdiff.io.storage.cascades import CascadeData

QUARTER_SECONDS = 900

_LISTED_GAPS = 5
_TIMES_AT_ONCE = 1 << 20


class Coverage:
    """Quarter hours count from 1970. The cascade ids[i] began in the quarter began[i]."""

    def __init__(
        self, quarters: np.ndarray, ids: pa.Array | None = None, began: np.ndarray | None = None
    ) -> None:
        if ids is None or began is None:
            ids, began = as_text(list[str]()), np.zeros(0, np.int64)
        self.quarters = np.unique(quarters)
        unrecorded = np.flatnonzero(~np.isin(began, self.quarters))
        self.ids, self.began = take(ids, unrecorded), began[unrecorded]

    @classmethod
    def joined(cls, parts: Sequence[Coverage]) -> Coverage:
        return cls(
            np.concatenate([part.quarters for part in parts]),
            pa.concat_arrays([part.ids for part in parts]),
            np.concatenate([part.began for part in parts]),
        )

    @classmethod
    def of(cls, data: CascadeData, cascade_ids: pa.Array) -> Coverage | None:
        """What `write` stored. Of other GDELT data, only what its events show."""
        if isinstance(data.time, h5py.Dataset) and (group := data.time.file.get("coverage")):
            return cls(
                group["quarter"][:], take(cascade_ids, group["cascade"][:]), group["began"][:]
            )
        if "gdelt" not in str(data.report.get("format")):
            return None
        parts = slices(data.events, _TIMES_AT_ONCE)
        quarters = np.concatenate([np.unique(data.time[part] // QUARTER_SECONDS) for part in parts])
        early = np.flatnonzero(() if data.began_earlier is None else data.began_earlier)
        return cls(quarters.astype(np.int64), take(cascade_ids, early), np.zeros_like(early))

    def write(self, file: h5py.File, cascade_ids: pa.Array) -> None:
        """So that files which are appended later can give a cascade its start."""
        early = np.flatnonzero(self.began_earlier(cascade_ids))
        found = pc.index_in(self.ids, take(cascade_ids, early))
        known = to_numbers(found.is_valid().cast(pa.uint8()), bool)
        pairs = early[to_numbers(found, np.int32)[known]], self.began[known]
        file["coverage/cascade"], file["coverage/began"] = np.unique(pairs, axis=1)
        file["coverage/quarter"] = self.quarters

    def began_earlier(self, cascade_ids: pa.Array) -> np.ndarray:
        return to_numbers(pc.is_in(cascade_ids, self.ids).cast(pa.uint8()), bool)

    def gaps(self) -> dict[str, object]:
        """The quarter hours with no mention, between the first and the last."""
        lengths = np.diff(self.quarters) - 1
        longest = np.argsort(-lengths, kind="stable")[: min(_LISTED_GAPS, (lengths > 0).sum())]
        starts = ((self.quarters[longest] + 1) * QUARTER_SECONDS).astype("datetime64[s]")
        listed = [
            {"from": str(start), "quarter_hours": int(length)}
            for start, length in zip(starts, lengths[longest], strict=True)
        ]
        missing = {"missing_quarter_hours": int(lengths.sum())}
        return {**missing, "longest_gaps": listed} if listed else {**missing}
