"""Hubs, shared tables and the verdict on a model."""

from pathlib import Path

import numpy as np
import pytest
from support import cli_json, public_data, run_cli, run_python, same_model

from hpcdiff import CascadeEmbedding, import_data, load_model, read_cascades, train
from hpcdiff.io.arranging.build import build_cascades


@pytest.fixture(scope="module")
def hubs_file(tmp_path_factory):
    """Two groups. Each has a cascade that all its nodes join, and a node in all its cascades."""
    rng, each = np.random.default_rng(0), np.arange(36_000)
    cascade, node = rng.integers(18_000, size=(2, 60_000)) * 2 + rng.integers(2, size=60_000)
    columns = np.r_[cascade, each % 2, each], np.r_[node, each, each % 2]
    path = tmp_path_factory.mktemp("hubs") / "data.h5"
    import_data(build_cascades(each, each, *columns, rng.random(132_000)), path)
    return path


def on_hosts(ranks_per_host):
    return {"HPCDIFF_RANKS_PER_TABLE": str(ranks_per_host)}


@pytest.mark.mpi
def test_hubs_give_the_same_model_on_any_hosts_and_resume_across_them(hubs_file, tmp_path):
    alone = train(hubs_file, tmp_path / "alone.h5", epochs=4, holdout=0.1)
    command = "train", hubs_file, "-o", tmp_path / "spread.h5", "--epochs", 4, "--holdout", 0.1
    for ranks, per_host in (5, 2), (3, 1):
        stopped = run_cli(
            *command, "--resume", "--max-time", "0s", ranks=ranks, env=on_hosts(per_host)
        )
        assert stopped.returncode == 75, stopped.stderr
    report = cli_json(*command, "--resume", ranks=4, env=on_hosts(3))
    assert (report["resumed_from_epoch"], report["hosts"]) == (2, 2)
    assert report["held_out"] == alone["held_out"]
    assert same_model(tmp_path / "alone.h5", tmp_path / "spread.h5")


def test_a_hub_ends_with_one_vector_and_all_its_events(hubs_file, tmp_path):
    train(hubs_file, tmp_path / "model.h5", dim=16)
    model, data = load_model(tmp_path / "model.h5"), read_cascades(hubs_file)
    assert not any("part" in name for name in model.arrays)
    assert np.array_equal(model.arrays["nodes/events"], np.diff(data.nodes.offset))
    group = model.node_ids.astype(int) % 2
    for hub in np.argsort(model.arrays["cascades/events"])[-2:]:
        scores = model.node_vectors @ model.arrays["cascades/vector"][hub]
        inside = group == int(model.arrays["cascades/id"][hub])
        assert np.mean(scores[inside] > np.median(scores)) > 0.95


@pytest.mark.mpi
def test_a_rank_killed_with_a_shared_table_leaves_nothing(sbm_file, tmp_path):
    script = """
import os, sys
from hpcdiff.cli.main import main
from hpcdiff.embedding.layer import LayerLearner

def epoch(self, history, last, real=LayerLearner.epoch):
    if history and self._world.rank == 1:
        os.kill(os.getpid(), 9)
    return real(self, history, last)

LayerLearner.epoch = epoch
sys.exit(main())
"""
    command = "train", sbm_file, "-o", tmp_path / "model.h5", "--checkpoint-every", "0s", "--resume"
    left = []
    for per_host in 1, 3:
        before = set(Path("/dev/shm").iterdir())
        env = on_hosts(per_host)
        assert run_python("-c", script, *command, ranks=3, timeout=40, env=env).returncode != 0
        left.append(sorted(p.stat().st_size for p in set(Path("/dev/shm").iterdir()) - before))
    assert left[1] == left[0]  # An MPI may leave its own transport's segment, with no table too.
    assert cli_json(*command, ranks=2)["resumed_from_epoch"] == 1


@pytest.mark.parametrize("name", ["memetracker", "twitter", "generated"])
def test_the_verdict_is_for_real_cascades_and_against_shuffled_ones(name, sbm_file):
    data = read_cascades(sbm_file if name == "generated" else public_data(name))
    report = CascadeEmbedding().fit(data).report_
    assert (report["predicts"], report["epochs"] <= 12) == ("better than popularity", True)
    cascade = np.repeat(np.arange(len(data.cascades)), np.diff(data.cascades.offset))
    node = np.random.default_rng(0).permutation(data.cascades.partner)
    shuffled = build_cascades(data.cascades.id, data.nodes.id, cascade, node, data.time)
    assert CascadeEmbedding().fit(shuffled).report_["predicts"] == "no better than popularity"


def test_the_last_epoch_withholds_nothing(sbm_file):
    for epochs in 1, 3, None:
        history = CascadeEmbedding(dim=8, epochs=epochs).fit(sbm_file).model_.history
        assert "withheld_lead" not in history[-1]
        assert "withheld_lead" in history[0] or epochs == 1
