import json
import os
import sys

import pytest
from support import cli_error, cli_json, run_cli, run_python

from hpcdiff import generate_sbm
from hpcdiff.errors import HpcdiffError
from hpcdiff.hpc.figures import plot_bench
from hpcdiff.hpc.studies import bench

CORES = len(os.sched_getaffinity(0))
SMALL = "--events", 20_000, "--epochs", 1, "--dim", 16


@pytest.fixture
def data(tmp_path):
    generate_sbm(blocks=10, cascades=200, output=tmp_path / "data.h5")
    return tmp_path / "data.h5"


@pytest.mark.mpi
@pytest.mark.skipif(CORES < 2, reason="needs two cores")
def test_it_launches_ranks_and_checks_the_plan_against_them(data, tmp_path):
    options = "--studies", "strong,plan", "--ranks", "2,1", "--epochs", 1, "--plan-ranks", 4096
    report = cli_json("bench", data, *options, "-o", tmp_path / "out")
    alone, pair = report["strong"]
    assert pair["speedup"] == pytest.approx(alone["epoch_seconds"] / pair["epoch_seconds"])
    assert pair["efficiency"] == pytest.approx(pair["speedup"] / 2)
    assert pair["epoch_seconds"] == pytest.approx(pair["compute_seconds"] + pair["wait_seconds"])
    one, two, many = report["plan"]
    assert one["epoch_seconds"] == pytest.approx(alone["compute_seconds"])
    assert two["ghost_bytes"] == pair["ghost_bytes"] == 0
    assert (report["ranks_per_host"], many["hosts"]) == (2, 2048)
    assert sum(many["each_rank"]["node_events"]) == report["events"]
    assert [row["ranks"] for row in report["plan_check"]] == [2]
    assert abs(report["plan_check"][0]["memory_error"]) < 0.25
    written = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert written == ["bench.json", "plan.png", "scaling.png"]
    assert json.loads((tmp_path / "out/bench.json").read_text())["strong"] == report["strong"]


@pytest.mark.mpi
def test_ranks_that_share_a_core_get_no_speedup(data, tmp_path):
    on_one_core = (
        "import os, sys; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        "from hpcdiff.cli.main import main; sys.exit(main())"
    )
    options = "--studies", "strong,plan", "--ranks", "1,2", "--epochs", 1, "--plan-ranks", 8
    unbound = {"PRTE_MCA_hwloc_default_binding_policy": "none"}
    result = run_python(
        "-c", on_one_core, "bench", data, *options, "--json", cwd=tmp_path, env=unbound
    )
    report = json.loads(result.stdout)
    pair = report["strong"][1]
    assert pair["oversubscribed"] and pair["speedup"] is None and pair["efficiency"] is None
    assert "epoch_seconds" not in report["plan"][-1] and not report["plan_check"]
    assert list(plot_bench(report, tmp_path)) == ["scaling", "plan"]
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["plan.png", "scaling.png"]
    assert plot_bench(report)["scaling"].axes[0].get_title() == "Strong scaling"


@pytest.mark.mpi
def test_under_a_launcher_every_study_runs_on_its_ranks(tmp_path):
    report = cli_json("bench", *SMALL, "--plan-ranks", 8, "-o", tmp_path, ranks=2)
    assert [row["ranks"] for row in report["strong"]] == [1, 2]
    half, whole = (row["events"] for row in report["weak"])
    assert whole == report["events"] and 1.5 < whole / half < 2.5
    assert [row["dim"] for row in report["by_dim"]] == [16, 32, 64, 128, 256]
    for varied, fixed in ("nodes", "cascades"), ("cascades", "nodes"):
        first, *_, last = report[f"by_{varied}"]
        assert last[varied] > 8 * first[varied] and last[fixed] < 1.5 * first[fixed]
    written = sorted(path.name for path in tmp_path.iterdir())
    assert written == ["bench.json", "plan.png", "scaling.png", "sizes.png"]


@pytest.mark.mpi
def test_a_described_machine_plans_a_raw_file(tmp_path):
    (tmp_path / "events.csv").write_text("cascade,node,time\na,x,0\na,y,1\nb,y,0\nb,z,2\n")
    machine = "--rate", 2, "--latency", 1e-6, "--bandwidth", 1e9
    arguments = "bench", "events.csv", "--studies", "plan", "--plan-ranks", "1,2", *machine
    report = cli_json(*arguments, cwd=tmp_path)
    assert report["plan"][0]["epoch_seconds"] == pytest.approx(2)
    assert report["machine"]["bytes_per_second"] == 1e9
    assert report["plan"][1]["hosts"] == 2
    assert cli_json(*arguments, "--ranks-per-host", 2, cwd=tmp_path)["plan"][1]["hosts"] == 1
    assert "plan, projected:" in run_cli(*arguments, cwd=tmp_path).stdout
    assert [path.name for path in tmp_path.iterdir()] == ["events.csv"]


def test_a_failing_launcher_is_named_and_leaves_nothing(tmp_path):
    message = cli_error("bench", *SMALL, "--ranks", 2, "--launcher", "false", cwd=tmp_path)
    assert "under `false -n 2`" in message and not list(tmp_path.iterdir())


def test_without_mpiexec_one_rank_is_timed(data, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    report = bench(data, studies=["strong", "plan"], plan_ranks=4, epochs=1, scratch=tmp_path)
    assert [row["ranks"] for row in report["strong"]] == [1]
    assert report["plan"][-1]["ghost_bytes"] > 0 and "speedup" not in report["plan"][-1]
    with pytest.raises(HpcdiffError, match="need mpiexec"):
        bench(data, ranks=2, scratch=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"studies": "fast"}, "unknown study"),
        ({"rank": 2}, "unknown option 'rank'; did you mean ranks"),
        ({"ranks": [0]}, "whole numbers"),
        ({"ranks": [10**6]}, "use --plan-ranks"),
        ({"bandwidth": 0}, "above 0"),
        ({"exchange": "eager"}, "overlapped or blocking"),
        ({"launcher": "no-such-launcher -x"}, "not found"),
        ({"events": 10**13}, "lower --events"),
        ({"time_unit": "s"}, "only to given data"),
    ],
)
def test_bad_options_are_refused(options, message, tmp_path):
    with pytest.raises(HpcdiffError, match=message):
        bench(scratch=tmp_path, **options)
