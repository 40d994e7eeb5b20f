"""A data file's summary and tables."""

from collections.abc import Iterator

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.io.storage.cascades import KIND, open_cascades, summarise
from hpcdiff.io.storage.hdf5 import open_file, read_text
from hpcdiff.io.storage.kinds import Batch, Kind, Tables
from hpcdiff.io.storage.truth import read_truth
from hpcdiff.report import Report

_BATCH_EVENTS = 1 << 22


def info(path: PathLike) -> Report:
    with open_cascades(path) as data:
        return Report(summarise(data), fingerprint=data.fingerprint)


def _events(path: PathLike) -> Iterator[Batch]:
    from hpcdiff.io.ids import as_text
    from hpcdiff.io.tables.writer import coded

    with open_cascades(path) as data:
        cascade_ids, node_ids = (as_text(read_text(r.id)) for r in (data.cascades, data.nodes))
        offset = data.cascades.offset[:]
        for start in range(0, data.events, _BATCH_EVENTS):
            events = slice(start, start + _BATCH_EVENTS)
            sizes = np.diff(offset.clip(events.start, events.stop))
            yield {
                "cascade": coded(cascade_ids, np.repeat(np.arange(len(sizes)), sizes)),
                "node": coded(node_ids, data.cascades.partner[events]),
                "time": data.time[events],
            }


def _cascades(path: PathLike) -> Batch:
    with open_cascades(path) as data:
        offset, time = data.cascades.offset[:], data.time[:]
        return {
            "cascade": read_text(data.cascades.id),
            "size": np.diff(offset),
            "start": time[offset[:-1]],
            "end": time[offset[1:] - 1],
            **({} if data.began_earlier is None else {"began_earlier": data.began_earlier}),
        }


def _nodes(path: PathLike) -> Batch:
    with open_cascades(path) as data:
        return {"node": read_text(data.nodes.id), "events": np.diff(data.nodes.offset[:])}


def _blocks(path: PathLike) -> Batch:
    truth = read_truth(path)
    return {
        "node": np.concatenate([truth.id, truth.unreached_id]),
        "community": np.concatenate([truth.block, truth.unreached_block]),
    }


def _network(path: PathLike) -> Batch:
    from hpcdiff.io.tables.writer import coded

    truth = read_truth(path)
    ids = np.concatenate([truth.id, truth.unreached_id])
    return {"source": coded(ids, truth.edges[:, 0]), "target": coded(ids, truth.edges[:, 1])}


def tables(path: PathLike) -> Tables:
    with open_file(path, KIND) as file:
        truth = {"blocks": _blocks, "network": _network} if "truth" in file else {}
    return {"events": _events, "cascades": _cascades, "nodes": _nodes, **truth}


CASCADES = Kind(info, tables)
