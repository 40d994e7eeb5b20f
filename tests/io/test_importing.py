"""Imports within a bound on memory, on several ranks, and added to an earlier one."""

import gzip
import signal
from datetime import UTC, datetime

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hpcdiff.errors import HpcdiffError
from hpcdiff.io.importing.options import ImportOptions
from hpcdiff.io.sources import import_data, read_cascades
from hpcdiff.spread.sbm import generate_sbm
from tests.support import cli_error, cli_json, run_python

TIGHT = "100kB"  # Each file, and each megabyte of one, is then a part.


def rows(count, seed=0):
    rng = np.random.default_rng(seed)
    cascade, node = ((size * rng.random(count) ** 3).astype(int) for size in (900, 9000))
    columns = cascade.tolist(), node.tolist(), rng.integers(0, 5000, count).tolist()
    return [f"story {c},user{n},{t}\n" for c, n, t in zip(*columns, strict=True)]


def write(folder, *contents, header="cascade,node,time\n"):
    paths = [folder / f"{number}.csv" for number in range(len(contents))]
    for path, lines in zip(paths, contents, strict=True):
        path.write_text(header + "".join(lines))
    return paths


def stored(path):
    """Every column, the fingerprint and the report."""
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        columns = {n: file[n][:].tolist() for n in names if isinstance(file[n], h5py.Dataset)}
    data = read_cascades(path)
    return columns, data.fingerprint, data.report, data.time_unit


def names_in(folder):
    return [path.name for path in folder.iterdir()]


def imported(source, folder, **options):
    import_data(source, folder / "data.h5", **options)
    return stored(folder / "data.h5")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A file of three blocks, and its import."""
    folder = tmp_path_factory.mktemp("large")
    (path,) = write(folder, rows(100_000))
    assert not import_data(path, folder / "data.h5")["spilled"]
    return path, stored(folder / "data.h5")


@pytest.mark.parametrize("memory", [TIGHT, "30MB"])
def test_the_bound_does_not_change_the_file(large, tmp_path, memory):
    path, expected = large
    assert import_data(path, tmp_path / "data.h5", memory=memory)["spilled"]
    assert stored(tmp_path / "data.h5") == expected
    assert expected[1] == read_cascades(path).fingerprint
    assert names_in(tmp_path) == ["data.h5"]


PEAK = """
import sys
from hpcdiff.io.sources import import_data
from hpcdiff.memory import peak_memory
import_data(sys.argv[1], sys.argv[3], memory="40MB")
before = peak_memory()
import_data(sys.argv[2], sys.argv[3], memory="40MB")
print(peak_memory() - before)
"""


def test_memory_does_not_grow_with_the_events(large, tmp_path):
    lines = large[0].read_text().partition("\n")[2]
    copies = [lines.replace("story ", f"{copy}-") for copy in range(30)]
    paths = write(tmp_path, copies[:5], copies)
    result = run_python("-c", PEAK, *paths, tmp_path / "data.h5")
    assert int(result.stdout) < 60e6, "in memory, 2.5 M more events take over 100 MB"


@pytest.mark.parametrize(
    ("text", "size"), [("500MB", 5e8), ("1.5 GiB", 1.5 * 2**30), ("4g", 2**32), (1e6, 1e6)]
)
def test_sizes(text, size):
    assert ImportOptions(memory=text).memory == size


@pytest.mark.parametrize("text", ["500", "lots", "-1GB", "0MB", 0, True])
def test_bad_sizes_are_refused(text):
    with pytest.raises(HpcdiffError, match=r"memory.*500MB"):
        ImportOptions(memory=text)


def one_file_each(folder, nodes, times):
    lines = ([f'c,"{node}","{time}"\n'] for node, time in zip(nodes, times, strict=True))
    return write(folder, *lines)


@pytest.mark.parametrize(
    ("nodes", "times"),
    [
        ("ab", ["01/02/2024 10:00", "13/02/2024 10:00"]),
        ("ab", ["02/13/2024 10:00", "02/01/2024 10:00"]),
        ("ab", ["1,234", "2,5"]),
        ("ab", ["20240101120000", "7"]),
        ("ab", ["20240101", "7"]),
        (["1.0", "x"], "12"),
        (["1.0", "1"], "12"),
        (["'=x", "=y"], "12"),
        (["1", "NA", "x"], "123"),
    ],
)
def test_all_parts_settle_a_spelling(tmp_path, nodes, times):
    paths = one_file_each(tmp_path, nodes, times)
    assert imported(paths, tmp_path, memory=1000) == imported(paths, tmp_path)


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["01/02/2024", "03/02/2024"], "0.csv, line 2.*ambiguous"),
        (["13/02/2024", "02/13/2024"], "line 2.*(known spelling|another order)"),
        (["1.5", "2,5"], "1.csv, line 2.*ambiguous"),
        (["2024-01-01", "7"], "mixes"),
        (["13/02/2024", "soon"], "1.csv, line 2.*soon"),
    ],
)
def test_parts_that_disagree_are_refused(tmp_path, times, cause):
    for memory in 1000, None:
        with pytest.raises(HpcdiffError, match=cause):
            imported(one_file_each(tmp_path, "ab", times), tmp_path, memory=memory)


def test_a_gap_among_numbered_ids_is_refused_in_any_part(tmp_path):
    with pytest.raises(HpcdiffError, match=r"1.csv, line 2: the node is missing among numbers"):
        imported(one_file_each(tmp_path, ["1", "NA"], "12"), tmp_path, memory=1000)


@pytest.mark.mpi
def test_ranks_share_files_and_blocks(large, tmp_path):
    text, parquet, packed = large[0], tmp_path / "b.parquet", tmp_path / "c.csv.gz"
    cells = zip(*(row.strip().split(",") for row in rows(90_000, 1)), strict=True)
    table = pa.table(list(map(list, cells)), ["cascade", "node", "time"])
    pq.write_table(table, parquet, 10_000, compression="none", use_dictionary=False)
    packed.write_bytes(gzip.compress("".join(rows(99, 2)).encode()))
    files, output = [text, packed, parquet], tmp_path / "ranks.h5"
    cli_json("import", *files, "-o", output, "--memory", "20MB", ranks=3)
    assert stored(output) == imported(files, tmp_path)


@pytest.mark.mpi
def test_a_cut_inside_quotes_changes_nothing(tmp_path):
    lines = [row.replace("\n", ",\n") for row in rows(12_000)]
    lines[6000] = 'a,b,1,"' + "x,y,2,\n" * 9000 + '"\n'
    (path,) = write(tmp_path, lines, header="cascade,node,time,text\n")
    cli_json("import", path, "--quotes", "-o", tmp_path / "ranks.h5", ranks=2)
    assert stored(tmp_path / "ranks.h5") == imported(path, tmp_path, quotes=True)


@pytest.mark.mpi
def test_a_later_rank_names_the_bad_line(tmp_path):
    (path,) = write(tmp_path, [*rows(20_000), "a,,1\n"])
    message = cli_error("import", path, "-o", tmp_path / "data.h5", ranks=2)
    assert "line 20002: the node is empty" in message
    assert names_in(tmp_path) == [path.name]


@pytest.mark.parametrize("memory", [None, TIGHT])
def test_appending_equals_importing_at_once(tmp_path, memory):
    days = write(tmp_path, *(rows(3000, seed) for seed in range(3)))
    output = tmp_path / "daily.h5"
    events = import_data(days[0], output, time_unit="h")["events"]
    for day in days[1:]:
        events += import_data(day, output, append=True, memory=memory)["events_added"]
    assert stored(output) == imported(days, tmp_path, time_unit="h")
    assert events == read_cascades(output).events
    assert import_data(tmp_path / "data.h5", output, append=True)["events_added"] == 0


def test_identical_lines_stay_apart_in_parts_and_when_appended(tmp_path):
    paths = write(tmp_path, ["a,1 b,2\n"] * 2, ["a,1 b,2\n", "c,1 b,2\n"], header="")
    expected = imported(paths, tmp_path)
    assert imported(paths, tmp_path, memory=1000) == expected
    imported(paths[0], tmp_path)
    assert imported(paths[1], tmp_path, append=True) == expected


def mention(event, began, minute, source):
    stamps = (datetime.fromtimestamp(1.8e9 + 60 * m, UTC) for m in (began, minute))
    cells = [event, *(f"{stamp:%Y%m%d%H%M%S}" for stamp in stamps), 1, source, *"x" * 11]
    return "\t".join(map(str, cells)) + "\n"


def test_appending_earlier_mentions_gives_events_their_start(tmp_path):
    first = [mention(1, 0, 0, "a"), mention(2, -15, 0, "a")]
    later = [mention(1, 0, 30, "b"), mention(3, 15, 30, "b"), mention(4, 30, 30, "a")]
    paths = write(tmp_path, first, later, header="")
    expected = imported(paths, tmp_path)
    assert (expected[2]["began_earlier"], expected[2]["missing_quarter_hours"]) == (2, 1)
    assert imported(paths, tmp_path, memory=1000) == expected
    for old, new in paths, paths[::-1]:
        imported(old, tmp_path)
        assert imported(new, tmp_path, append=True) == expected


def test_the_report_names_the_columns_of_any_part(tmp_path):
    saved = "GlobalEventID,MentionTimeDate,MentionSourceName\n1,20270115080000,b\n"
    paths = write(tmp_path, mention(1, 0, 0, "a"), saved, header="")
    assert imported(paths, tmp_path, memory=1000)[2]["columns"]["node"] == "MentionSourceName"


@pytest.mark.parametrize(
    ("lines", "options", "cause"),
    [
        ("c,b,2024-01-01\n", {}, "times in h"),
        ("c,b,2\n", {"time_unit": "d"}, "times in h"),
        ("c,b,2\nc,d,soon\n", {}, "line 2"),
        ("a,1 b,2\n", {}, "cannot form one data set"),
    ],
)
def test_a_refused_append_leaves_the_file(tmp_path, lines, options, cause):
    old, new = write(tmp_path, "c,a,1\n", lines, header="")
    before = imported(old, tmp_path, time_unit="h")
    with pytest.raises(HpcdiffError, match=cause):
        imported(new, tmp_path, append=True, **options)
    assert stored(tmp_path / "data.h5") == before


def test_what_cannot_be_appended_to(tmp_path):
    dated, bare = write(tmp_path, "c,a,2024-01-01\n", "c,b,1\n")
    with pytest.raises(HpcdiffError, match=r"no .* to append to"):
        imported(bare, tmp_path, append=True)
    imported(dated, tmp_path)
    with pytest.raises(HpcdiffError, match="bare numbers"):
        imported(bare, tmp_path, append=True)
    generate_sbm(blocks=2, block_size=20, cascades=30, output=tmp_path / "data.h5")
    with pytest.raises(HpcdiffError, match="true network"):
        imported(bare, tmp_path, append=True)


FULL_DISK = """
import resource, sys
from hpcdiff.cli.main import main
from hpcdiff.parallel.launcher import join_job
join_job()
resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=pytest.mark.mpi)])
def test_a_full_disk_while_spilling_loses_nothing(large, tmp_path, ranks):
    before = imported({"cascade": [1], "node": [2], "time": [3]}, tmp_path)
    options = "-o", tmp_path / "data.h5", "--append", "--memory", TIGHT
    result = run_python("-c", FULL_DISK, "import", large[0], *options, ranks=ranks, timeout=60)
    assert result.returncode == 1
    assert result.stderr.startswith(f"hpcdiff: error: cannot spill to {tmp_path}: File too large")
    assert result.stderr.count("error:") == 1
    assert names_in(tmp_path) == ["data.h5"]
    assert stored(tmp_path / "data.h5") == before


KILLED = """
import os, signal, sys
from hpcdiff.io.arranging import build
from hpcdiff.io.sources import import_data
build.locality_order = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
import_data(sys.argv[1], sys.argv[2], append=True, memory="100kB", scratch=sys.argv[3])
"""


def test_a_killed_import_leaves_no_spill_and_the_next_clears_the_rest(large, tmp_path):
    output, scratch = tmp_path / "out", tmp_path / "scratch"
    output.mkdir(), scratch.mkdir()
    before = imported({"cascade": [1], "node": [2], "time": [3]}, output)
    result = run_python("-c", KILLED, large[0], output / "data.h5", scratch)
    assert result.returncode == -signal.SIGKILL
    assert not names_in(scratch)
    assert stored(output / "data.h5") == before
    assert len(names_in(output)) > 1
    imported(large[0], output, append=True)
    assert names_in(output) == ["data.h5"]


SHARING = """
import os, signal, sys
from hpcdiff.io.arranging import build
from hpcdiff.io.sources import shared_cascades
from hpcdiff.parallel.launcher import join_job
if sys.argv[3] == "killed":
    build.locality_order = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
with shared_cascades(sys.argv[1], join_job(), sys.argv[2]):
    pass
"""


@pytest.mark.mpi
def test_the_next_job_clears_the_copy_that_a_killed_one_was_importing(large, tmp_path):
    assert run_python("-c", SHARING, large[0], tmp_path, "killed", ranks=2).returncode
    assert names_in(tmp_path)
    assert not run_python("-c", SHARING, large[0], tmp_path, "spared", ranks=2).returncode
    assert not names_in(tmp_path)
