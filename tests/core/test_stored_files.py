"""Files of every released format version open whole. Never regenerate those in stored/."""

import json
import shutil

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from support import ROOT

import hpcdiff
from hpcdiff.contents import KINDS
from hpcdiff.io.storage.hdf5 import FORMAT_VERSION

STORED = ROOT / "tests/stored"
FIRST = STORED / "1"
ROWS = {
    "calls": {"calls": 300},
    "cascades": {"events": 599, "cascades": 30, "nodes": 30, "blocks": 30, "network": 169},
    "checkpoint": {"history": 1},
    "gossip-model": {"sizes": 220},
    "model": {"nodes": 30, "cascades": 30, "history": 3},
    "pairwise": {"nodes": 30, "influence": 30, "selectivity": 30, "history": 3},
    "sweep": {"runs": 10, "reach": 16, "summary": 2},
    "tbasic": {"coefficients": 14},
}


def test_every_kind_has_a_file_of_the_current_version():
    stored = {hpcdiff.info(path)["kind"] for path in (STORED / str(FORMAT_VERSION)).iterdir()}
    assert stored == KINDS.keys()


@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.parametrize("name", ROWS)
def test_every_table_comes_out_whole(name, version, tmp_path):
    path, rows = STORED / version / f"{name}.h5", {}
    for table in hpcdiff.info(path)["tables"]:
        hpcdiff.export(path, tmp_path / "table.parquet", table)
        rows[table] = len(pq.read_table(tmp_path / "table.parquet"))
    assert rows == ROWS[name]


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_checkpoint_continues_from_its_vectors(version, tmp_path):
    """The steps are too short to move them."""
    checkpoint = shutil.copy(STORED / version / "checkpoint.h5", tmp_path / "model.h5.checkpoint")
    with h5py.File(checkpoint, "r+") as file:
        file.attrs["parameters"] = json.dumps(json.loads(file.attrs["parameters"]) | {"step": 1e-6})
        stored = file["nodes/vector"][:]
    options = {"dim": 4, "epochs": 3, "step": 1e-6, "resume": True}
    report = hpcdiff.train(STORED / version / "cascades.h5", tmp_path / "model.h5", **options)
    assert (report["resumed_from_epoch"], report["epochs"]) == (1, 3)
    resumed = hpcdiff.load_model(tmp_path / "model.h5")
    np.testing.assert_allclose(resumed.node_vectors, stored, atol=1e-4)


def test_a_first_version_checkpoint_finishes_with_todays_defaults(tmp_path):
    shutil.copy(FIRST / "checkpoint.h5", tmp_path / "model.h5.checkpoint")
    report = hpcdiff.train(FIRST / "cascades.h5", tmp_path / "model.h5", dim=4, resume=True)
    assert (report["resumed_from_epoch"], report["finished"]) == (1, True)


def test_gdelt_data_remembers_the_stories_that_began_earlier():
    data = hpcdiff.read_cascades(STORED / "2/gdelt.h5")
    assert data.cascades.id[data.began_earlier].tolist() == ["1000000001"]


def test_the_files_keep_their_meaning():
    edge = hpcdiff.strongest_edges(FIRST / "pairwise.h5", 1)
    assert (edge["source"][0], edge["target"][0], edge["rate"][0]) == (
        "26",
        "24",
        pytest.approx(4.2458, abs=1e-3),
    )
    assert hpcdiff.detect_gossip(FIRST / "calls.h5").summary()["calls_in_rpis"] == 5
    assert hpcdiff.TBasic.load(FIRST / "tbasic.h5").intercept_ == pytest.approx(-4.050, abs=1e-3)
    with hpcdiff.read_results(FIRST / "sweep.h5") as results:
        assert results["size"].tolist() == [1, 1, 1, 3, 2, 4, 7, 6, 5, 7]
    sizes = hpcdiff.load_gossip_fit(FIRST / "gossip-model.h5").report["sizes"]
    assert (sizes["mu"], sizes["sigma"]) == pytest.approx((1.137, 0.789), abs=1e-3)
