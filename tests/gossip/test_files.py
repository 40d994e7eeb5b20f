import json

import h5py
import numpy as np
import pandas as pd
import pytest

from hpcdiff import read_cascades, train
from hpcdiff.cli.main import main
from hpcdiff.contents import export, info
from hpcdiff.errors import HpcdiffError
from hpcdiff.gossip.detection import detect_gossip
from hpcdiff.gossip.generator import generate_calls
from hpcdiff.gossip.records import import_calls, read_calls

CALLEES = "7", "-3", "=1+1", "Zoë", "18446744073709551615"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main([*line.split(), "--json"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


def star_file(path, header, row):
    lines = [row.format(to=to, i=i, ms=60_000 * i) for i, to in enumerate(CALLEES)]
    path.write_text("\n".join([header, *lines, ""]), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("caller,callee,start,duration", "007,{to},{ms},30000", {"time_unit": "ms"}),
        ("caller,callee,start,Duration (min)", "007,{to},{ms},0.5", {"time_unit": "ms"}),
        ("caller,callee,start,Call duration (sec)", "007,{to},{ms},30", {"time_unit": "ms"}),
        ("From;To;Time;Duration", "007;{to};2024-03-01 10:0{i}:00;30", {}),
        ("caller,callee,start,end", "007,{to},2024-03-01T10:0{i}:00Z,2024-03-01T10:0{i}:30Z", {}),
        (
            "caller,callee,start,duration",
            "007,{to},{ms},30",
            {"time_unit": "ms", "duration_unit": "s"},
        ),
        (
            "at,a,b,mins",
            "{i},007,{to},0.5",
            {"time_unit": "m", "caller_column": "a", "callee_column": 3}
            | {"start_column": "at", "duration_column": "mins"},
        ),
    ],
)
def test_spellings_of_one_star_agree_and_keep_their_ids(tmp_path, header, row, options):
    path = star_file(tmp_path / "calls.csv", header, row)
    import_calls(path, tmp_path / "calls.h5", **options)
    export(tmp_path / "calls.h5", tmp_path / "again.parquet")
    unit = info(tmp_path / "calls.h5")["time_unit"]
    copies = (read_calls(tmp_path / name, time_unit=unit) for name in ("calls.h5", "again.parquet"))
    for calls in read_calls(path, **options), *copies:
        assert detect_gossip(calls, gap="31s").trees()["node"].to_pylist() == ["007", *CALLEES]
        assert len(detect_gossip(calls, gap="30s")) == 0


def test_an_unrecognised_duration_column_gets_a_note(tmp_path, capsys):
    calls = read_calls(star_file(tmp_path / "calls.csv", "from,to,time,Dauer", "007,{to},{i},30"))
    assert "duration" not in calls.columns
    assert "--duration-column" in capsys.readouterr().err


def test_a_generator_option_given_twice_is_refused():
    with pytest.raises(ValueError, match="calls is given twice"):
        generate_calls(calls=5000, CALLS=6000)


def test_frames_arrays_and_files_agree(tmp_path):
    calls = generate_calls(calls=5000, output=tmp_path / "calls.csv")
    frame, expected = pd.read_csv(tmp_path / "calls.csv"), detect_gossip(calls).trees()
    assert len(expected) > 100
    for source in tmp_path / "calls.csv", frame, frame.astype({"caller": str}), dict(calls.columns):
        assert detect_gossip(source, time_unit="s").trees() == expected
    frame.loc[3, "start"] = np.nan
    with pytest.raises(HpcdiffError, match="start is missing"):
        detect_gossip(frame, time_unit="s")


def test_the_generator_repeats_and_gives_what_was_asked():
    first, again, other = (generate_calls(calls=9000, call_centre=2000, seed=s) for s in (1, 1, 2))
    assert all(np.array_equal(first.columns[name], again.columns[name]) for name in first.columns)
    assert not np.array_equal(first.columns["start"], other.columns["start"])
    assert len(first) == 9000 and 2000 <= (first.columns["callee"] == 0).sum() < 2100
    records = detect_gossip(first).records
    assert records["unsorted_rows"] == records["self_calls"] == 0
    assert [len(generate_calls(calls=few)) for few in (1, 30, 200)] == [1, 30, 200]


def test_from_calls_to_trained_vectors(run, tmp_path):
    run("generate calls --calls 20000 -o calls.h5")
    report = run("gossip detect calls.h5 -o rpis.csv --leaders leaders.csv --cascades trees.h5")
    run("gossip detect calls.h5 --cascades trees.csv")
    rpis, leaders = pd.read_csv("rpis.csv"), pd.read_csv("leaders.csv")
    assert list(rpis)[:4] == ["rpi", "calls", "subscribers", "topology"]
    assert len(rpis) == report["rpis"]
    assert dict(leaders[["leader", "rpis"]].values) == rpis["leader"].value_counts().to_dict()
    assert read_cascades("trees.csv").fingerprint == read_cascades("trees.h5").fingerprint
    assert train("trees.h5", "model.h5", dim=4, epochs=2)["events"] == rpis["subscribers"].sum()
    assert run("gossip analyse calls.h5 --shuffles 1 -o sizes.csv")["rpis"] == len(rpis)
    assert pd.read_csv("sizes.csv")["rpis"].sum() == len(rpis)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("detect calls.csv --gap 20m", "--time-unit"),
        ("fit calls.csv --gap 1200", "--time-unit"),
        ("fit calls.csv --time-unit s", "too few RPIs to fit: 1 were"),
        ("detect calls.csv --time-unit s --leaders calls.csv", "also an input"),
        ("detect calls.csv --time-unit s -o a.csv --leaders a.csv", "a.csv"),
        ("detect calls.csv --time-unit s -o rpis.h5", "cannot write a table as .h5"),
        ("detect calls.csv --time-unit s --end-column stop", "no end column 'stop'"),
        ("analyse calls.csv --time-unit s --figure a.gif", ".png"),
        ("detect calls.h5 --time-unit h", "conflicts"),
        ("detect calls.h5 --start-column 2", "does not apply"),
        ("detect damaged.h5", "damaged"),
        ("detect empty.csv --gap 5", "no rows"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(run, tmp_path, line, message):
    star_file(tmp_path / "calls.csv", "caller,callee,start", "007,{to},{i}")
    (tmp_path / "empty.csv").write_text("caller,callee,start\n")
    for name in "calls.h5", "damaged.h5":
        import_calls("calls.csv", name, time_unit="s")
    with h5py.File("damaged.h5", "r+") as file:
        file["calls/callee"][2] = 10**9
    assert message in run(f"gossip {line}")
    assert len(list(tmp_path.iterdir())) == 4


def test_no_rpis_give_empty_tables(run, tmp_path):
    star_file(tmp_path / "calls.csv", "caller,callee,start", "007,{to},{i}")
    report = run("gossip detect calls.csv --gap 1 -o r.csv --leaders l.csv --cascades t.csv")
    assert report["rpis"] == 0
    assert [len(pd.read_csv(f"{name}.csv")) for name in "rlt"] == [0, 0, 0]
