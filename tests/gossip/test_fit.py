import numpy as np
import pytest
from support import public_data

from hpcdiff.contents import export, info
from hpcdiff.errors import HpcdiffError
from hpcdiff.gossip.day_model import SHAPE, DayModel
from hpcdiff.gossip.figures import plot_gossip
from hpcdiff.gossip.fitting import fit_gossip, load_gossip_fit, r_squared
from hpcdiff.gossip.generator import generate_calls
from hpcdiff.gossip.tree_model import tree_model
from hpcdiff.simulation.engine import simulate

SPARSE = {"calls": 400_000, "subscribers": 3_000_000, "days": 100}
TREES = {"root_mu": 0.8, "root_sigma": 0.9, "child_mu": -0.2, "depth_slope": -0.8}


@pytest.fixture(scope="module")
def tree_fit():
    return fit_gossip(generate_calls(**SPARSE, **TREES, leader_share=0, tree_share=0.8), runs=10**5)


def test_the_day_model_makes_the_round_trip():
    truth = {"calls_mu": 1.8, "calls_sigma": 0.8, "gap_mu": 6.5, "gap_sigma_slope": -0.1}
    calls = generate_calls(**SPARSE, **truth, leader_share=0.8, tree_share=0)
    report = fit_gossip(calls, runs=10**5).report["day_model"]
    for parameter in SHAPE:
        expected = getattr(DayModel(**truth), parameter.name)
        assert report[parameter.name] == pytest.approx(expected, abs=0.06), parameter.name
    assert report["r2_frequent"] > 0.98
    assert min(report["r2_theory"], report["r2_simulation"]) > 0.8


def test_the_cascade_model_makes_the_round_trip(tree_fit):
    fitted, truth = tree_model({"fitted": tree_fit}), tree_model({**TREES, "min_size": 6})
    assert (fitted.root_mu, fitted.root_sigma) == pytest.approx((0.8, 0.9), abs=0.06)
    assert np.array(fitted.mu)[0, :4] == pytest.approx(np.array(truth.mu)[0, :4], abs=0.2)
    assert np.array(fitted.sigma)[0, :4] == pytest.approx(0.9, abs=0.07)
    assert np.abs(fitted.class_chances() - truth.class_chances()).sum() < 0.04
    for row in tree_fit.report["tree_model"]["topologies"]:
        assert [row["theory"], row["simulation"]] == pytest.approx([row["data"]] * 2, abs=0.01)
        assert row["r2_frequent"] is None or row["r2_frequent"] > 0.9


def test_a_saved_fit_serves_every_reader(tmp_path, tree_fit):
    path = tmp_path / "fit.h5"
    tree_fit.save(path)
    assert load_gossip_fit(path).models == tree_fit.models
    from_file, from_memory = (simulate("gossip-tree", runs=99, fitted=f) for f in (path, tree_fit))
    assert np.array_equal(from_file["size"], from_memory["size"]) and from_file["size"].min() == 6
    wider = simulate("gossip-day", runs=999, fitted=path, gap="2h")["rpis"].sum()
    assert wider > simulate("gossip-day", runs=999, fitted=path, gap="1m")["rpis"].sum()
    assert len(generate_calls(calls=5000, fitted=path)) == 5000
    with pytest.raises(HpcdiffError, match="leave out child_mu"):
        simulate("gossip-tree", fitted=path, child_mu=0)
    assert info(path)["rpis"] == tree_fit.report["rpis"]
    export(path, tmp_path / "sizes.csv")
    assert (tmp_path / "sizes.csv").read_text().startswith("model,topology,size,data,theory,sim")
    plot_gossip(path, tmp_path / "fit.png")
    assert (tmp_path / "fit.png").stat().st_size > 10_000


def test_r_squared_is_on_the_logs_of_the_sizes_seen():
    seen, told = np.exp([3.0, 2, 1, -np.inf]), np.exp([3.0, 2, 0, 5])
    assert r_squared(seen, told) == pytest.approx(0.5)
    assert r_squared(seen[1:], told[1:]) is None


def test_a_model_with_too_few_rpis_is_not_fitted():
    tree, step = np.divmod(np.arange(150 * 6), 6)
    strings = {"caller": 7 * tree + step, "callee": 7 * tree + step + 1, "start": step}
    fit = fit_gossip(strings, time_unit="s", runs=1000)
    assert list(fit.models) == ["tree"]
    assert fit.report["tree_model"]["topologies"][3]["theory"] > 0.1
    assert "only 0 leaders' days" in fit.report["day_model"]["reason"]
    with pytest.raises(HpcdiffError, match="no day model"):
        simulate("gossip-day", fitted=fit)


def test_copenhagen_has_too_few_rpis_and_collegemsg_enough():
    with pytest.raises(HpcdiffError, match="too few RPIs to fit: 4 were found"):
        fit_gossip(public_data("copenhagen/calls.csv"), time_unit="s")
    fit = fit_gossip(public_data("collegemsg/CollegeMsg.txt"), time_unit="s", runs=10**4)
    for row in fit.report["tree_model"]["topologies"]:
        assert row["theory"] == pytest.approx(row["data"], abs=0.08)
