"""Files of every released format version open whole. Never regenerate those in stored/."""

import shutil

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


@pytest.mark.parametrize("name", ROWS)
def test_every_table_comes_out_whole(name, tmp_path):
    path, rows = FIRST / f"{name}.h5", {}
    for table in hpcdiff.info(path)["tables"]:
        hpcdiff.export(path, tmp_path / "table.parquet", table)
        rows[table] = len(pq.read_table(tmp_path / "table.parquet"))
    assert rows == ROWS[name]


def test_the_checkpoint_resumes_to_the_stored_model(tmp_path):
    shutil.copy(FIRST / "checkpoint.h5", tmp_path / "model.h5.checkpoint")
    options = {"dim": 4, "epochs": 3, "resume": True}
    report = hpcdiff.train(FIRST / "cascades.h5", tmp_path / "model.h5", **options)
    assert report["resumed_from_epoch"] == 1
    resumed, stored = (hpcdiff.load_model(folder / "model.h5") for folder in (tmp_path, FIRST))
    assert resumed.node_ids.tolist() == stored.node_ids.tolist()
    # Instruction sets round differently.
    np.testing.assert_allclose(resumed.node_vectors, stored.node_vectors, atol=1e-3)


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
