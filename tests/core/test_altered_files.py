"""A file of any kind that was altered is refused by name, or else still serves its purpose."""

import json
import os
import shutil

import h5py
import numpy as np
import pytest
from support import ROOT, cli_error

import hpcdiff
from hpcdiff import HpcdiffError
from hpcdiff.io.storage import inspection

STORED = sorted((ROOT / "tests/stored").glob("*/*.h5"))
FIRST = ROOT / "tests/stored/1"
TRIES = int(os.environ.get("HPCDIFF_TEST_ALTERATIONS", 40))  # Of up to 300 for each file.
EVENTS = {"cascade": [1, 1], "node": ["1", "2"], "time": [0, 5]}


def changed(values, rng, to):
    values = np.array(values)
    values.flat[rng.integers(values.size)] = to
    return values


def without_a_key(text, rng):
    document = json.loads(text)
    holder = document[-1] if isinstance(document, list) else document
    del holder[list(holder)[rng.integers(len(holder))]]
    return json.dumps(document)


def alterations(value, rng):
    """What to put in a dataset's or an attribute's place. None is nothing."""
    yield from (None, "{")
    if isinstance(value, str | bytes):
        yield from (3, "[]")
        if value[:1] in ("{", "[", b"{", b"[") and json.loads(value):
            yield without_a_key(value, rng)
    elif value.ndim and value.size:
        yield from (value[:-1], value[:0], value[..., None])
        if value.dtype.kind == "i":
            yield from (changed(value, rng, -7), changed(value, rng, 2**30), value + 0.5)
        elif value.dtype.kind == "f":
            yield from (changed(value, rng, np.nan), changed(value, rng, np.inf))
        elif value.dtype.kind == "S":
            yield changed(value, rng, b"\xff")
    else:
        yield from (np.nan, [1, 2])


def altered_copies(source, target, count):
    rng = np.random.default_rng(0)
    with h5py.File(source) as file:
        names = []
        file.visit(names.append)
        parts = [(False, n, file[n][()]) for n in names if isinstance(file[n], h5py.Dataset)]
        parts += [(True, name, value) for name, value in file.attrs.items()]
    cases = [(*part[:2], other) for part in parts for other in alterations(part[2], rng)]
    for number in rng.permutation(len(cases))[:count]:
        is_attribute, name, other = cases[number]
        shutil.copy(source, target)
        with h5py.File(target, "r+") as file:
            holder = file.attrs if is_attribute else file
            del holder[name]
            if other is not None:
                holder[name] = other
        yield f"{name} = {other!r:.80}"


def use(path, folder):
    report = hpcdiff.info(path)
    for table in report["tables"]:
        hpcdiff.export(path, folder / "table.parquet", table)
    match report["kind"]:
        case "cascades":
            hpcdiff.train(path, folder / "model.h5", dim=2, epochs=1)
        case "model":
            assert np.isfinite(hpcdiff.load_model(path).node_vectors).all()
            if report["parameters"]["model"] == "pairwise":
                hpcdiff.strongest_edges(path, 1)
        case "predictor":
            hpcdiff.ViralityPredictor.load(path).predict(EVENTS, time_unit="s")
        case "calls":
            hpcdiff.detect_gossip(path)
        case "tbasic":
            hpcdiff.TBasic.load(path)


@pytest.mark.filterwarnings("ignore:invalid value")  # A sweep's measure may be infinite.
@pytest.mark.parametrize("source", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_alteration_is_refused_or_harmless(source, tmp_path):
    refused = []
    for alteration in altered_copies(source, tmp_path / "altered.h5", TRIES):
        try:
            use(tmp_path / "altered.h5", tmp_path)
            refused.append(False)
        except HpcdiffError as error:
            assert "altered.h5" in str(error), alteration
            refused.append(True)
        except Exception as error:
            error.add_note(alteration)
            raise
    assert np.mean(refused) > 0.7


@pytest.fixture
def data(tmp_path):
    return shutil.copy(FIRST / "cascades.h5", tmp_path)


@pytest.mark.parametrize(
    "name",
    [f"{side}/{c}" for side in ("nodes", "cascades") for c in ("partner", "offset", "delay")],
)
@pytest.mark.parametrize("block", [7, 2**17])
def test_a_plausible_value_is_found_out_by_the_other_side(data, name, block, monkeypatch):
    monkeypatch.setattr(inspection, "_BLOCK_VALUES", block)
    hpcdiff.read_cascades(data)
    with h5py.File(data, "r+") as file:
        file[name][14] += 1 if file[name][14] < 5 else -1
    with pytest.raises(HpcdiffError, match="damaged"):
        hpcdiff.read_cascades(data)


@pytest.mark.mpi
def test_a_fault_in_one_ranks_share_stops_all_with_one_message(data, tmp_path):
    with h5py.File(data, "r+") as file:
        file["nodes/partner"][-1] = 10**9
    message = cli_error("train", data, "-o", tmp_path / "model.h5", ranks=2)
    assert "nodes/partner holds 1000000000" in message and "on rank" not in message


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_data_outside_the_file_is_never_read(data, way, tmp_path):
    other = str(FIRST / "model.h5")
    with h5py.File(data, "r+") as file:
        if way == "link":
            file["extra"] = h5py.ExternalLink(other, "clock")
        elif way == "storage":
            file.create_dataset("extra", (8,), "u1", external=[(other, 0, 8)])
        else:
            layout = h5py.VirtualLayout((1024,), "f4")
            layout[:] = h5py.VirtualSource(other, "clock", (1024,))
            file.create_virtual_dataset("extra", layout)
    with pytest.raises(HpcdiffError, match="extra refers to data outside"):
        hpcdiff.import_data(data, tmp_path / "copy.h5")


def test_an_enormous_array_that_was_never_written_is_refused_at_once(data):
    with h5py.File(data, "r+") as file:
        del file["cascades/time"]
        file.create_dataset("cascades/time", (10**12,), "f8", chunks=(2**20,))
    with pytest.raises(HpcdiffError, match="never written"):
        hpcdiff.info(data)


def test_additions_and_compression_are_no_fault(data):
    with h5py.File(data, "r+") as file:
        file["notes/extra"], file.attrs["note"] = [np.nan], "mine"
        time = file["cascades"].pop("time")[:]
        file.create_dataset("cascades/time", data=time, compression="gzip", chunks=(100,))
    np.testing.assert_array_equal(hpcdiff.read_cascades(data).time, time)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_may_be_open_in_h5py_too(mode, tmp_path):
    path = shutil.copy(FIRST / "sweep.h5", tmp_path)
    with h5py.File(path, mode):
        assert hpcdiff.info(path)["points"] == 2
    with hpcdiff.read_results(path), h5py.File(path, mode) as file:
        assert "tables" in file


def test_a_checkpoint_locked_by_another_program_is_not_called_damaged(tmp_path):
    checkpoint = shutil.copy(FIRST / "checkpoint.h5", tmp_path / "model.h5.checkpoint")
    command = "train", FIRST / "cascades.h5", "-o", tmp_path / "model.h5", "--dim", 4, "--resume"
    with h5py.File(checkpoint, "r+", locking=True):
        message = cli_error(*command, env={"HDF5_USE_FILE_LOCKING": "TRUE"})
    assert "in another program" in message and "Delete" not in message
