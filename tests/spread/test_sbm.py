from dataclasses import asdict

import numpy as np
import pytest
from support import cli_json

from hpcdiff import HpcdiffError
from hpcdiff.io.sources import read_cascades
from hpcdiff.io.storage.truth import read_truth
from hpcdiff.spread.sbm import generate_sbm


@pytest.mark.parametrize(
    ("case", "cascades", "events"), [("easy", 5000, 477e3), ("hard", 2000, 380e3)]
)
def test_the_two_cases_have_their_sizes(case, cascades, events):
    data, truth = generate_sbm(case)
    assert len(data.cascades) == cascades
    assert data.events == pytest.approx(events, rel=0.08)
    assert data.time.max() <= 0.45
    assert np.bincount(np.r_[truth.block, truth.unreached_block]).tolist() == [100] * 100


def test_the_file_holds_the_network_that_the_cascades_crossed(tmp_path):
    options = "--blocks", 30, "--block-size", 40, "--cascades", 20, "--cut", 0.3, "--seed", 4
    report = cli_json("generate", "sbm", *options, "-o", tmp_path / "d.h5")
    data, truth = read_cascades(tmp_path / "d.h5"), read_truth(tmp_path / "d.h5")
    same_data, same_truth = generate_sbm(blocks=30, block_size=40, cascades=20, cut=0.3, seed=4)
    assert data.fingerprint == same_data.fingerprint
    np.testing.assert_equal(asdict(truth), asdict(same_truth))
    assert report["unreached_nodes"] == 1200 - len(data.nodes) > 0
    np.testing.assert_equal(truth.block, data.nodes.id.astype(int) // 40)
    assert 2 * len(truth.edges) / 1200 == pytest.approx(9.9 + 1.98, rel=0.05)
    edges = set(map(frozenset, truth.edges.tolist()))
    for members in np.split(data.cascades.partner, data.cascades.offset[1:-1]):
        for place, node in enumerate(members[1:], 1):
            assert any({node, earlier} in edges for earlier in members[:place])


def test_a_cascade_that_is_never_cut_fills_its_block():
    data, _ = generate_sbm(blocks=2, block_size=5, p_in=1, p_out=0, cascades=3, cut=float("inf"))
    assert data.events == 15


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"case": "medium"}, "case must be easy or hard"),
        ({"block": 3}, "did you mean blocks"),
        ({"blocks": 0}, "blocks must be"),
        ({"p_in": 2}, "probability"),
        ({"cut": float("nan")}, "cut must be"),
        ({"cascades": 2 * 10**9}, "GiB"),
    ],
)
def test_impossible_data_is_refused(given, cause):
    with pytest.raises(HpcdiffError, match=cause):
        generate_sbm(**given)
