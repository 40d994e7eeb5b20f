"""A model file's summary and tables, and its vectors as word2vec text."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from hpcdiff.aliases import Columns, PathLike
from hpcdiff.embedding.declaration import CHECKPOINT_KIND, KIND
from hpcdiff.errors import HpcdiffError
from hpcdiff.io.storage.atomic import atomic_path
from hpcdiff.io.storage.hdf5 import open_file, read_text
from hpcdiff.io.storage.kinds import Kind, Tables
from hpcdiff.io.storage.outputs import as_text

_BATCH_VALUES = 1 << 22
_VECTORS = {
    "nodes": ("nodes", "vector"),
    "cascades": ("cascades", "vector"),
    "influence": ("nodes", "influence"),
    "selectivity": ("nodes", "selectivity"),
}


def info(path: PathLike) -> dict[str, object]:
    with open_file(path, KIND, CHECKPOINT_KIND) as file:
        sizes = {side: len(file[f"{side}/id"]) for side in ("nodes", "cascades") if side in file}
        history = json.loads(file["history"][()])
        scores = {k: v for k, v in history[-1].items() if k == "objective" or "held_out" in k}
        fingerprint = file.attrs["data_fingerprint"]
    return {**sizes, "epochs": len(history), **scores, "data_fingerprint": fingerprint}


def _vectors(path: PathLike, side: str, name: str) -> Iterator[Columns]:
    with open_file(path) as file:
        table = file[f"{side}/{name}"]
        step = _BATCH_VALUES // table.shape[1]
        for start in range(0, len(table), step):
            rows = slice(start, start + step)
            columns = {f"v{k}": v for k, v in enumerate(np.ascontiguousarray(table[rows].T))}
            yield {side.removesuffix("s"): read_text(file[f"{side}/id"], rows), **columns}


def history_table(path: PathLike) -> Columns:
    with open_file(path) as file:
        history = json.loads(file["history"][()])
    names = dict.fromkeys(name for epoch in history for name in epoch)
    return {name: np.array([epoch.get(name, np.nan) for epoch in history]) for name in names}


def write_word2vec(path: PathLike, output: PathLike) -> dict[str, object]:
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    as_text(output)
    with open_file(path) as file:
        nodes, dim = file["nodes/vector"].shape
    plain = csv.WriteOptions(include_header=False, delimiter=" ")
    with atomic_path(output) as partial_file, pa.output_stream(str(partial_file)) as stream:
        stream.write(f"{nodes} {dim}\n".encode())
        for batch in _vectors(path, "nodes", "vector"):
            ids = pa.array(batch.pop("node"))
            if spaced := ids.filter(pc.match_substring_regex(ids, r"\s")):
                raise HpcdiffError(
                    f"word2vec text cannot hold the id {spaced[0].as_py()!r}, which has white "
                    "space; export to CSV or Parquet"
                )
            numbers = pa.BufferOutputStream()
            csv.write_csv(pa.table(batch), numbers, plain)
            lines = zip(ids.to_pylist(), numbers.getvalue().to_pybytes().splitlines(), strict=True)
            stream.write(b"".join(b"%s %s\n" % (node.encode(), line) for node, line in lines))
    return {"rows": nodes}


def tables(path: PathLike) -> Tables:
    with open_file(path) as file:
        held = {table: at for table, at in _VECTORS.items() if "/".join(at) in file}
    vectors = {table: partial(_vectors, side=at[0], name=at[1]) for table, at in held.items()}
    return {**vectors, "history": history_table}


MODEL = Kind(
    info, tables, {"word2vec": write_word2vec}, dict.fromkeys((".txt", ".vec", ".w2v"), "word2vec")
)
# An unfinished run shows its progress, but gives out no vectors.
CHECKPOINT = Kind(info, lambda _: {"history": history_table})
