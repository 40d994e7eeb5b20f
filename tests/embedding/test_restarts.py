import signal

import numpy as np
import pytest
from support import cli_error, cli_json, finish, run_cli, run_python, same_model, start_python

from hpcdiff import CascadeEmbedding, HpcdiffError, generate_sbm, load_model, read_cascades, train
from hpcdiff.io.arranging.build import select_events

STOPPED = 75

# Runs the command line, with `fault` executed on one rank at the start of an epoch.
FAULTY = """
import os, resource, signal, sys
from hpcdiff.cli.main import main
from hpcdiff.embedding import model
from hpcdiff.embedding.layer import LayerLearner

def die_in_mid_write(world, rows, stream=model.stream_to_root):
    for block in stream(world, rows):
        yield block
        os.kill(os.getpid(), signal.SIGKILL)

def epoch(self, history, last, real=LayerLearner.epoch):
    if len(history) + 1 == {epoch} and self._world.rank == {rank}:
        {fault}
    return real(self, history, last)

LayerLearner.epoch = epoch
sys.exit(main())
"""


@pytest.fixture
def command(sbm_file, tmp_path):
    return "train", sbm_file, "-o", tmp_path / "model.h5", "--epochs", 8, "--dim", 24, "--resume"


@pytest.fixture(scope="module")
def uninterrupted(sbm_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "model.h5"
    train(sbm_file, path, epochs=8, dim=24)
    return path


@pytest.fixture
def finishes(command, uninterrupted, tmp_path):
    def check(from_epoch, ranks=1):
        assert not (tmp_path / "model.h5").exists()
        assert cli_json(*command, ranks=ranks).get("resumed_from_epoch") == from_epoch
        assert same_model(tmp_path / "model.h5", uninterrupted)
        assert [path.name for path in tmp_path.iterdir()] == ["model.h5"]

    return check


def run_faulty(fault, *args, epoch=4, rank=0, ranks=1):
    return run_python("-c", FAULTY.format(fault=fault, epoch=epoch, rank=rank), *args, ranks=ranks)


def test_resume_without_a_checkpoint_starts_afresh(finishes):
    finishes(from_epoch=None)


@pytest.mark.mpi
@pytest.mark.parametrize(("name", "before", "after"), [("SIGUSR1", 3, 2), ("SIGTERM", 1, 3)])
def test_a_signal_on_one_rank_stops_all_and_any_number_resume(
    name, before, after, command, finishes
):
    fault = f"os.kill(os.getpid(), signal.{name})"
    result = run_faulty(fault, *command, rank=before - 1, ranks=before)
    assert result.returncode == STOPPED, result.stderr
    finishes(from_epoch=4, ranks=after)


@pytest.mark.mpi
def test_a_signal_to_the_launcher_reaches_the_ranks(sbm_file, tmp_path):
    command = "train", sbm_file, "-o", "model.h5", "--epochs", 10**7
    job = start_python("-m", "hpcdiff", *command, ranks=2, cwd=tmp_path)
    while (line := job.stderr.readline()) and not line.startswith("epoch"):
        pass
    job.send_signal(signal.SIGUSR1)
    assert finish(job).returncode == STOPPED
    assert [path.name for path in tmp_path.iterdir()] == ["model.h5.checkpoint"]


def test_a_run_cut_after_every_epoch_converges_at_the_same_point(sbm_file, tmp_path):
    options = {"dim": 8, "tolerance": 0.01, "holdout": 0.1}
    whole = train(sbm_file, tmp_path / "whole.h5", **options)
    reports = []
    while not reports or not reports[-1]["finished"]:
        reports.append(train(sbm_file, tmp_path / "cut.h5", max_time="0s", resume=True, **options))
    assert len(reports) == whole["epochs"]
    assert reports[-1]["held_out"] == whole["held_out"]
    assert same_model(tmp_path / "whole.h5", tmp_path / "cut.h5")


@pytest.mark.mpi
@pytest.mark.parametrize("rank", [0, 1, 2])
def test_each_rank_failing_in_turn(rank, command, finishes):
    fault = "raise OSError('the node is on fire')"
    result = run_faulty(fault, *command, "--checkpoint-every", "0s", rank=rank, ranks=3)
    assert result.returncode not in (0, STOPPED)
    assert result.stderr.count("the node is on fire") == 1
    finishes(from_epoch=3)


@pytest.mark.mpi
def test_sigkill_in_mid_write_keeps_the_previous_checkpoint(command, finishes, tmp_path):
    fault = "model.stream_to_root = die_in_mid_write"
    assert run_faulty(fault, *command, "--checkpoint-every", "0s", ranks=2).returncode != 0
    assert list(tmp_path.glob(".partial-*"))
    finishes(from_epoch=3)


@pytest.mark.mpi
@pytest.mark.parametrize(("ranks", "room"), [(1, 100), (1, 100_000), (2, 100_000)])
def test_a_full_disk_keeps_the_previous_checkpoint(ranks, room, command, finishes, tmp_path):
    fault = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    result = run_faulty(fault, *command, "--checkpoint-every", "0s", ranks=ranks)
    assert result.returncode > 0
    assert result.stderr.count("cannot write") == 1
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.glob(".partial-*"))
    finishes(from_epoch=3)


@pytest.fixture
def checkpoint(command, tmp_path):
    assert run_cli(*command, "--max-time", "0s").returncode == STOPPED
    return tmp_path / "model.h5.checkpoint"


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_truncated_checkpoint_is_refused(kept, command, checkpoint):
    content = checkpoint.read_bytes()
    checkpoint.write_bytes(content[: int(kept * len(content))])
    assert "cannot resume" in cli_error(*command)


def test_a_checkpoint_serves_only_its_own_run(sbm_file, checkpoint, tmp_path):
    content, output = checkpoint.read_bytes(), tmp_path / "model.h5"
    other_data = generate_sbm(blocks=20, cascades=1000, seed=1)[0]
    for source, options, cause in [
        (sbm_file, {"dim": 25}, "has dim 24, not 25"),
        (sbm_file, {"seed": 1}, "has seed 0, not 1"),
        (sbm_file, {"resume": False}, "unfinished run"),
        (other_data, {}, "other data"),
    ]:
        with pytest.raises(HpcdiffError, match=cause):
            train(source, output, **{"dim": 24, "resume": True} | options)
    assert checkpoint.read_bytes() == content
    with pytest.raises(HpcdiffError, match="is a checkpoint file"):
        load_model(checkpoint)


@pytest.mark.mpi
def test_a_warm_start_keeps_old_nodes_in_place_and_learns_new_ones(sbm_file, tmp_path):
    data = read_cascades(sbm_file)
    old_events = data.nodes.id.astype(int)[data.cascades.partner] % 10 > 0
    train(select_events(data, old_events), tmp_path / "old.h5", seed=5)
    old = load_model(tmp_path / "old.h5")
    command = "train", sbm_file, "--warm-start", "old.h5", "--epochs", 5
    for ranks in 1, 3:
        report = cli_json(*command, "-o", f"{ranks}.h5", ranks=ranks, cwd=tmp_path)
        assert report["warm_nodes"] == len(old.node_ids) < report["nodes"]
    assert same_model(tmp_path / "1.h5", tmp_path / "3.h5")
    assert report["objective"] > CascadeEmbedding(epochs=5).fit(data).report_["objective"]

    new = load_model(tmp_path / "3.h5")
    _, before, after = np.intersect1d(old.node_ids, new.node_ids, return_indices=True)
    moved = new.node_vectors[after] - old.node_vectors[before]
    assert np.linalg.norm(moved) < 0.5 * np.linalg.norm(old.node_vectors)
    block = new.node_ids.astype(int) // 100
    fresh = np.delete(np.arange(len(block)), after)
    nearest_old = after[np.argmax(new.node_vectors[fresh] @ new.node_vectors[after].T, axis=1)]
    assert np.mean(block[fresh] == block[nearest_old]) > 0.9
