import json
import signal
import time

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given, strategies as st
from support import ROOT, cli_error, cli_json, finish, run_python, start_python

from hpcdiff import HpcdiffError
from hpcdiff.contents import export
from hpcdiff.io.sources import read_cascades
from hpcdiff.parameters import Parameter
from hpcdiff.progress import Progress
from hpcdiff.simulation import intervals
from hpcdiff.simulation.engine import simulate, sweep
from hpcdiff.simulation.figures import figures_of
from hpcdiff.simulation.journal import Journal
from hpcdiff.simulation.model import Batch, Model, Table
from hpcdiff.simulation.results import read_results
from hpcdiff.simulation.schedule import Outcome, Schedule, Task, missing_tasks

SWEEP = """model = "asic"
runs = 150
record = ["curve", "reach", "infections", "cascades"]
[parameters]
starters = 2
[grid]
p = { from = 0.1, to = 0.3, count = 3 }
graph = ["edges.csv", "ba:200,3"]
"""


@pytest.fixture
def sweep_file(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\n007,=1+1\n=1+1,b\nb,007\nb,é\n")
    (tmp_path / "sweep.toml").write_text(SWEEP)
    return tmp_path / "sweep.toml"


def tables(results):
    return {name: results.table(name) for name in results.tables}


def counting_model(calls, fail_at=None):
    def prepare(graph, values):
        def runner(key, first, count, record):
            if values["scale"] == fail_at and first >= 5:  # Where the first task ends.
                raise HpcdiffError("the power failed")
            run = np.arange(first, first + min(count, 7))
            calls.extend((values["scale"], r) for r in run)
            rows = {"run": run.repeat(2), "scale": run.repeat(2)}
            return Batch({"value": run * values["scale"], "kind": run % 2}, {"rows": rows})

        return runner

    return Model(
        "counting",
        "",
        (Parameter("scale", float, 1.0, ""),),
        prepare,
        uses_graph=False,
        presets={"large": {"scale": 100}},
        outputs={"rows": Table("", always=True)},
        labels={"kind": ("even", "odd")},
    )


def test_a_point_equals_its_own_simulation_and_a_file_equals_memory(sweep_file, tmp_path):
    results = sweep(sweep_file)
    assert [(point["graph"], point["p"]) for point in results.points][3] == ("ba:200,3", 0.1)
    alone = simulate("asic", "ba:200,3", p=0.2, starters=2, runs=150)
    np.testing.assert_equal(results.table("runs", 4), alone.table())
    with sweep(sweep_file, output=tmp_path / "r.h5") as stored:
        np.testing.assert_equal(tables(stored), tables(results))
    assert not np.array_equal(sweep(sweep_file, seed=1)["size"], results["size"])


def test_tables_longer_than_the_buffer_are_streamed_whole(tmp_path):
    given = {"graph": "ring:1000", "runs": 300, "record": "infections", "grid": {"p": [1, 0, 1]}}
    with sweep("ic", output=tmp_path / "r.h5", **given) as stored:
        assert stored.rows("infections") == 600_300
        expected = sweep("ic", **given).table("infections", codes=True)
        np.testing.assert_equal(stored.table("infections", codes=True), expected)


def test_memory_does_not_grow_with_the_results(tmp_path):
    script = """
import sys
from hpcdiff.memory import peak_memory
from hpcdiff.simulation.engine import simulate
for runs in 400, 1600:
    simulate("ic", "complete:5000", p=1, runs=runs, record="infections", output=sys.argv[1])
    print(peak_memory())
"""
    small, large = map(int, run_python("-c", script, tmp_path / "r.h5").stdout.split())
    assert large - small < (tmp_path / "r.h5").stat().st_size / 3


def test_presets_labels_and_clashing_names():
    model = counting_model([])
    assert simulate(model, preset="LARGE", runs=3)["value"].tolist() == [0, 100, 200]
    assert simulate(model, preset="large", scale=2, runs=3)["value"].tolist() == [0, 2, 4]
    results = sweep(model, {"scale": [1, 2]}, runs=3)
    assert results.table()["kind"].tolist() == ["even", "odd", "even"] * 2
    assert results.summary()["kind_odd_mean"] == pytest.approx([1 / 3, 1 / 3])
    assert list(results.table("rows")) == ["scale_parameter", "run", "scale"]


@pytest.mark.parametrize("count", [2, 30, 101, 5000])
def test_intervals_are_students(count):
    values = 1e6 + np.random.default_rng(0).exponential(size=count)
    found = intervals.describe([values[:1], np.array([np.nan]), values[1:]])
    low, high = scipy.stats.t.interval(0.95, count - 1, values.mean(), scipy.stats.sem(values))
    assert (found["low"], found["high"]) == pytest.approx((low, high), abs=1e-6)
    sums = (np.array([np.sum((values - 1e6) ** power)]) for power in (1, 2))
    found_low, _ = intervals.mean_interval(*sums, count)
    assert found_low[0] == pytest.approx(low - 1e6, abs=1e-6)


@pytest.mark.parametrize("successes", [0, 7, 50])
def test_shares_have_wilsons_interval(successes):
    expected = scipy.stats.binomtest(successes, 50).proportion_ci(method="wilson")
    assert intervals.share_interval(np.array(successes), 50) == pytest.approx(tuple(expected))


@given(
    st.lists(st.sampled_from([1e-6, 1e-4, 1e-2]), min_size=1, max_size=8),
    st.sampled_from([2, 3, 16]),
)
def test_the_schedule_deals_each_run_once_and_balances_uneven_costs(costs, ranks):
    costs, runs, dealt = [*costs, 0.02], 1000, []
    schedule = Schedule(missing_tasks(len(costs), runs, []), ranks, Progress("", None, False))
    clock, outcomes, ends = dict.fromkeys(range(ranks), 0.0), {}, []
    while clock:
        rank = min(clock, key=clock.get)
        if (task := schedule.next_task(rank, outcomes.get(rank))) is None:
            ends.append(clock.pop(rank))
            continue
        dealt += [(task.point, run) for run in range(task.first, task.first + task.runs)]
        clock[rank] += task.runs * costs[task.point]
        outcomes[rank] = Outcome(task, costs[task.point], 0.5, False)
    assert len(dealt) == len(set(dealt)) == runs * len(costs)
    assert max(ends) < 1.05 * sum(costs) * runs / ranks


def test_resuming_redoes_only_what_was_lost(tmp_path):
    output, calls = tmp_path / "r.h5", []
    given = {"grid": {"scale": [1, 2, 3]}, "runs": 40, "output": output}
    with pytest.raises(HpcdiffError, match="power failed"):
        sweep(counting_model(calls, fail_at=2), **given)
    assert not output.exists()
    (saved,) = Journal(output).folder.glob("*.runs")
    saved.write_bytes(saved.read_bytes()[:-1] + b"!" + b"half a record")
    with pytest.raises(HpcdiffError, match="--resume"):
        sweep(counting_model([]), **given)
    with pytest.raises(HpcdiffError, match="other parameters"):
        sweep(counting_model([]), **given, seed=1, resume=True)
    later = []
    with sweep(counting_model(later), **given, resume=True) as results:
        np.testing.assert_equal(results["value"], np.outer([1, 2, 3], range(40)).ravel())
    assert {scale for scale, _ in later} == {2, 3}
    assert (2, 4) in set(calls) & set(later)  # It was in the damaged record.
    assert [path.name for path in tmp_path.iterdir()] == ["r.h5"]
    sweep(counting_model(again := []), **given, resume=True)
    assert not again
    with pytest.raises(HpcdiffError, match="other parameters"):
        sweep(counting_model([]), **given, seed=1, resume=True)


def test_a_changed_graph_is_not_resumed(sweep_file, tmp_path):
    sweep(sweep_file, runs=2, output=tmp_path / "r.h5")
    (tmp_path / "edges.csv").write_text("source,target\n007,b\n")
    with pytest.raises(HpcdiffError, match="other parameters"):
        sweep(sweep_file, runs=2, output=tmp_path / "r.h5", resume=True)


def test_runs_saved_twice_count_once(tmp_path):
    Journal(tmp_path / "r").start(False)
    for first, runs in (0, 4), (2, 4), (8, 2):
        Journal(tmp_path / "r").append(Task(0, first, runs), Batch({"x": np.zeros(runs)}))
    done = Journal(tmp_path / "r").start(True)
    assert missing_tasks(2, 10, done) == [Task(0, 4, 4), Task(1, 0, 10)]


@pytest.mark.mpi
@pytest.mark.parametrize(("ranks", "number"), [(1, signal.SIGKILL), (2, signal.SIGUSR1)])
def test_a_killed_sweep_resumes_on_other_ranks(tmp_path, ranks, number):
    text = 'model="asic"\nruns=500\n[parameters]\ngraph="ba:5000,4"\n[grid]\np=[0.2, 0.3, 0.25]'
    (tmp_path / "s.toml").write_text(text)
    output = tmp_path / "r.h5"
    command = "-m", "hpcdiff", "sweep", tmp_path / "s.toml", "-o", output, "--resume"
    process = start_python(*command, ranks=ranks)
    while not Journal(output).tasks() and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(number)
    assert finish(process).returncode == (75 if number == signal.SIGUSR1 else -number)
    assert not output.exists()
    resumed = run_python(*command, ranks=3 - ranks)
    assert "resuming" in resumed.stderr
    with read_results(output) as results:
        np.testing.assert_equal(tables(results), tables(sweep(tmp_path / "s.toml")))


@pytest.mark.mpi
def test_the_file_is_the_same_for_any_number_of_ranks(sweep_file, tmp_path):
    for ranks in 1, 3:
        cli_json("sweep", sweep_file, "-o", tmp_path / f"{ranks}.h5", ranks=ranks)
    with read_results(tmp_path / "1.h5") as one, read_results(tmp_path / "3.h5") as three:
        np.testing.assert_equal(tables(one), tables(three))


@pytest.mark.mpi
def test_python_ranks_share_the_work_the_results_and_the_errors(tmp_path):
    script = """
import json, pathlib, sys, time, numpy as np
from mpi4py import MPI
from hpcdiff import HpcdiffError
from hpcdiff.simulation.engine import run_prepared, simulate
from hpcdiff.simulation.model import Batch
comm = MPI.COMM_WORLD
def runner(key, first, count, record):
    time.sleep(0.005 * count)
    if comm.rank in record:
        raise HpcdiffError("no luck")
    return Batch({"rank": np.full(count, comm.rank), "run": first + np.arange(count)})
found = {k: v.tolist() for k, v in run_prepared(runner, 90, comm=comm).scalars.items()}
found["size"] = simulate("ic", "ring:50", p=0.8, runs=2, comm=comm)["size"].tolist()
for failing in 0, 2:
    try:
        run_prepared(runner, 500, record=[failing], comm=comm)
    except HpcdiffError as error:
        found[f"error {failing}"] = str(error)
pathlib.Path(sys.argv[1], f"{comm.rank}.json").write_text(json.dumps(found))
"""
    result = run_python("-c", script, tmp_path, ranks=3)
    assert result.returncode == 0, result.stderr
    first, *others = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(3))
    assert others == [first, first]
    assert first["run"] == list(range(90))
    assert set(first["rank"]) == {0, 1, 2}
    assert first["size"] == simulate("ic", "ring:50", p=0.8, runs=2)["size"].tolist()
    assert first["error 0"] == first["error 2"] == "no luck"


@pytest.mark.mpi
def test_a_bad_point_is_refused_before_any_work(sweep_file, tmp_path):
    sweep_file.write_text(SWEEP.replace("starters = 2", 'start = ["007"]'))
    message = cli_error("sweep", sweep_file, "-o", tmp_path / "r.h5", ranks=2)
    assert "unknown start node '007'" in message
    assert "graph = ba:200,3" in message
    assert not list(tmp_path.glob("r.h5*"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("runs =", "rnus =", "did you mean runs"),
        ("[parameters]", "", r"starters belongs under \[parameters\]"),
        ("starters = 2", "seed = 2", "put seed above"),
        ("starters = 2", "p = 0.1", "p is given twice"),
        ("to = 0.3", "to = 3", "at most 1"),
        ("count = 3", "step = 0.1", "unknown key"),
        ("{ from = 0.1, to = 0.3, count = 3 }", "0.1", "must be a list"),
        ("{ from = 0.1, to = 0.3, count = 3 }", "[]", "no values"),
        ("count = 3", "count = 1000000", "the limit"),
        ('"asic"', "asic", "line 1"),
        ('"asic"', '"sir"', "unknown model"),
        (SWEEP, "", "begin the file with a model"),
    ],
)
def test_faults_in_a_sweep_file_are_named(sweep_file, old, new, cause):
    sweep_file.write_text(SWEEP.replace(old, new))
    with pytest.raises(HpcdiffError, match=f"sweep.toml: .*{cause}"):
        sweep(sweep_file)


def test_a_sweep_file_saved_on_windows(sweep_file):
    clean = sweep(sweep_file, runs=5)
    text = SWEEP.replace("model", "Model").replace("[grid]\np", "[GRID]\nP")
    sweep_file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    np.testing.assert_equal(tables(sweep(sweep_file, runs=5)), tables(clean))


def test_exports_are_tidy(sweep_file, tmp_path):
    output = tmp_path / "r.h5"
    with sweep(sweep_file, runs=20, output=output) as results:
        expected = pd.DataFrame(results.table("infections"))
    export(output, tmp_path / "i.parquet", "infections")
    found = pd.read_parquet(tmp_path / "i.parquet")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert {"007", "=1+1", "é"} < set(found["node"])
    export(output, tmp_path / "runs.csv")
    export(output, tmp_path / "summary.csv", "summary")
    means = pd.read_csv(tmp_path / "runs.csv").groupby(["graph", "p"], sort=False)["size"].mean()
    assert pd.read_csv(tmp_path / "summary.csv")["size_mean"].tolist() == pytest.approx(list(means))
    export(output, tmp_path / "c.csv", "cascades")
    export(output, tmp_path / "c.h5")
    text, binary = read_cascades(tmp_path / "c.csv"), read_cascades(tmp_path / "c.h5")
    assert text.fingerprint == binary.fingerprint
    assert (len(text.cascades), text.events) == (120, len(found))


def test_the_simulate_command(tmp_path):
    (tmp_path / "g.txt").write_text("# a comment\na b\nb c\nd b\n")
    command = "simulate", "ic", "--graph", "g.txt", "--p", 1, "--start", "a", "--runs", 3
    report = cli_json(*command, "--directed", "-o", "r.csv", "--save-reach", "n.csv", cwd=tmp_path)
    assert report["graph"] == {"nodes": 4, "edges": 3, "directed": True, "lines_above_table": 1}
    runs = pd.read_csv(tmp_path / "r.csv")
    assert runs.iloc[:, :2].to_dict("list") == {"run": [0, 1, 2], "size": [3, 3, 3]}
    assert pd.read_csv(tmp_path / "n.csv")["probability"].tolist() == [1, 1, 1, 0]
    cli_json(*command, "-o", "r.h5", "--record", "infections", cwd=tmp_path)
    with h5py.File(tmp_path / "r.h5") as file:
        assert file["tables/runs/size"][:].tolist() == [4, 4, 4]
        assert len(file["tables/infections/parent"]) == 12
    assert "also an input" in cli_error(*command, "--save-reach", "g.txt", cwd=tmp_path)
    assert ".h5" in cli_error(*command, "--record", "curve", "-o", "x.csv", cwd=tmp_path)
    assert ".png" in cli_error(*command, "--figure", "f.bmp", cwd=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"g.txt", "r.csv", "n.csv", "r.h5"}


@pytest.mark.parametrize("job", ["sweep", "ic", "asic"])
def test_the_jobs_run_and_draw(job, tmp_path):
    results = sweep(ROOT / "jobs" / f"{job}.toml", runs=3, record="curve")
    for name in figures_of(results.model) if job == "ic" else [None]:
        results.plot(tmp_path / "f.svg", name)
        assert "<path" in (tmp_path / "f.svg").read_text()


def test_results_draw_without_a_path_and_report_as_the_command_does():
    results = simulate("ic", "ring:20", p=0.5, runs=30)
    assert len(results.plot(figure="measures").axes) == 3
    command = "simulate", "ic", "--graph", "ring:20", "--p", 0.5, "--runs", 30
    assert results.report == cli_json(*command)


def test_no_output_replaces_a_graph_that_the_sweep_file_names(sweep_file, tmp_path):
    outputs = "-o", tmp_path / "r.h5", "--summary", tmp_path / "edges.csv"
    assert "also an input" in cli_error("sweep", sweep_file, *outputs)
    assert "HDF5" in cli_error("sweep", sweep_file, "-o", tmp_path / "r.csv")


def test_only_the_help_loads_every_model():
    assert "tellers lose interest" in run_python("-m", "hpcdiff", "simulate", "--help").stdout
    script = """
import sys
from hpcdiff.cli.main import main
main(["simulate", "ic", "--graph", "ring:5", "--p", "1"])
print(*sys.modules)
"""
    loaded = run_python("-c", script).stdout
    assert "hpcdiff.spread.cascade_models" in loaded
    others = "hpcdiff.spread.rumour", "hpcdiff.topics", "hpcdiff.tbasic", "hpcdiff.gossip"
    assert not [name for name in (*others, "matplotlib") if name in loaded]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sweep(42), "unknown model 42"),
        (lambda: sweep("ic", [0.1]), "grid must"),
        (lambda: simulate("ic", "ring:5", p=1, output=3), "output must be"),
        (lambda: simulate("ic", 3.5, p=1), "float"),
        (lambda: simulate("ic", "ring:5", p=1).table(pont=0), "did you mean point"),
    ],
)
def test_wrong_arguments_are_named(call, cause):
    with pytest.raises(HpcdiffError, match=cause):
        call()
