import csv
import io
from functools import partial

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, strategies as st
from support import cli_error, cli_json, public_data, run_python

from hpcdiff.errors import HpcdiffError
from hpcdiff.io.formats import line_formats
from hpcdiff.io.sources import import_data, read_cascades
from hpcdiff.io.storage.truth import read_truth
from hpcdiff.io.tables import files
from hpcdiff.spread.sbm import generate_sbm

NAMES = st.text("ab07-é.", min_size=1, max_size=9)
TIMES = st.integers(0, 3).map(float) | st.floats(0, 1e13)
CASCADES = st.lists(st.dictionaries(NAMES, TIMES, min_size=2, max_size=5), min_size=1, max_size=6)
ENDINGS = st.sampled_from(["\n", "\r\n", " \n", "\n\n"])


@pytest.fixture
def file_of(tmp_path, monkeypatch):
    """Files are read in tiny blocks, so that lines fall across them."""
    monkeypatch.setattr(line_formats, "read_blocks", partial(files.read_blocks, size=40))
    monkeypatch.setattr(line_formats, "_BATCH_LINES", 2)

    def write(text, name="input.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    return write


def contents(data):
    nodes, offset = data.nodes.id[data.cascades.partner], data.cascades.offset
    return {
        name: dict(zip(nodes[start:end], data.time[start:end].tolist(), strict=True))
        for name, start, end in zip(data.cascades.id, offset, offset[1:], strict=False)
    }


def unnamed(cascades):
    return sorted(sorted(cascade.items()) for cascade in cascades)


@given(CASCADES, ENDINGS, st.randoms())
def test_pair_lines_in_any_order_and_any_files(file_of, cascades, ending, random):
    cascades = [*cascades, cascades[0]]
    lines = [" ".join(f"{n},{t!r}" for n, t in c.items()) + ending for c in cascades]
    data = read_cascades(file_of("".join(lines)))
    assert unnamed(contents(data).values()) == unnamed(cascades)
    random.shuffle(lines)
    parts = [file_of("".join(lines[1:]), "a"), file_of(lines[0], "b"), file_of("", "empty")]
    assert read_cascades(parts).fingerprint == data.fingerprint


@given(CASCADES, ENDINGS, st.booleans(), st.sampled_from(",;"))
def test_netinf_and_infopath(file_of, cascades, ending, with_ids, between):
    number = {name: i for i, name in enumerate(sorted(set().union(*cascades)))}
    text = "".join(f"{i},{name}\n" for name, i in number.items()) + "\n"
    for i, cascade in enumerate(cascades):
        pairs = between.join(f"{number[node]},{time!r}" for node, time in cascade.items())
        text += (f"c{i};" if with_ids else "") + pairs + ending
    data = read_cascades(file_of(text))
    assert data.report["format"] == ("infopath" if with_ids else "netinf")
    assert unnamed(contents(data).values()) == unnamed(cascades)
    if with_ids:
        assert contents(data) == {f"c{i}": cascade for i, cascade in enumerate(cascades)}


@given(CASCADES, ENDINGS, st.booleans())
def test_deephawkes(file_of, cascades, ending, lists_root):
    text = ""
    for i, cascade in enumerate(cascades):
        paths = ["root:0"] * lists_root + [f"root/via/{n}:{t!r}" for n, t in cascade.items()]
        text += f"{i}\troot\t100\t{len(paths)}\t{' '.join(paths)}{ending}"
    expected = [{"root": 100} | {n: 100 + t for n, t in c.items()} for c in cascades]
    assert contents(read_cascades(file_of(text))) == {str(i): c for i, c in enumerate(expected)}


def resaved(text, cut_at, separator, quoting):
    """As a spreadsheet saves it, with every row as wide as the widest."""
    rows, saved = [line.split(cut_at) for line in text.splitlines()], io.StringIO()
    writer, width = csv.writer(saved, delimiter=separator, quoting=quoting), max(map(len, rows))
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    return saved.getvalue()


@given(
    CASCADES,
    st.sampled_from(["lines,", "lines ", "lines\t", "netinf,", "infopath,", "deephawkes\t"]),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_line_formats_saved_by_a_spreadsheet(file_of, cascades, opened, separator, quoting):
    form, cut_at = opened[:-1], opened[-1]
    number = {name: i for i, name in enumerate(sorted(set().union(*cascades)))}
    lines = [*(f"{i},{name}" for name, i in number.items()), ""] if "nf" in form else []
    for i, cascade in enumerate(cascades):
        numbered = ",".join(f"{number[n]},{t!r}" for n, t in cascade.items())
        paths = " ".join(f"r/{n}:{t!r}" for n, t in cascade.items())
        by_format = {
            "lines": " ".join(f"{n},{t!r}" for n, t in cascade.items()),
            "netinf": numbered,
            "infopath": f"{i};{numbered}",
            "deephawkes": f"{i}\tr\t100\t{len(cascade)}\t{paths}",
        }
        lines.append(by_format[form])
    text = "\n".join(lines)
    expected = contents(read_cascades(file_of(text)))
    path = file_of(resaved(text, cut_at, separator, quoting))
    assert contents(read_cascades(path)) == contents(read_cascades(path, format=form)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "0,a\n\n1,b\n# more\n2,c\n\n0,1.5,2,4\n",
        "Exported: 2024-01-01\n\nid,name\n0,a\n2,c\n\n0,1.5,2,4\n",
        "0;a;;\n2;c;;\n;;;\n0;1,5;2;4\n",
        '0,"a"\n2,"c"\n\n7;0,1.5,2,4\n',
        "a,1.5 c,4;;\n",
    ],
)
def test_spellings_of_one_cascade(file_of, text):
    assert list(contents(read_cascades(file_of(text))).values()) == [{"a": 1.5, "c": 4}]


def test_a_known_header_makes_a_table(file_of):
    path = file_of("cascade\tnode\ttime\tsize\tlength\nc\ta\t1\t5\t09:00\n")
    assert contents(read_cascades(path)) == {"c": {"a": 1}}


@given(CASCADES, ENDINGS, st.booleans())
def test_pairs_between_commas_or_spaces_and_after_a_root_or_tag(file_of, cascades, ending, rooted):
    def read(form, lead, between, pair):
        lines = [
            lead.format(i) + between.join(pair.format(n=n, t=t) for n, t in cascade.items())
            for i, cascade in enumerate(cascades)
        ]
        return contents(read_cascades(file_of(ending.join(lines)), format=form))

    with_roots = [{"root": next(iter(c.values()))} | c for c in cascades]
    found = read(None, "root " * rooted, ",", "{n} {t!r}")
    assert unnamed(found.values()) == unnamed(with_roots if rooted else cascades)
    assert unnamed(read("seed-first", "root ", " ", "{n} {t!r}").values()) == unnamed(with_roots)
    assert read("tag-first", "c{} ", " ", "{t!r},{n}") == {
        f"c{i}": c for i, c in enumerate(cascades)
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,1 b,2\n\nc,3 d\n", "line 3: 'd' breaks the form node,time"),
        ("a,1 b,2\nc,3 d,x\n", "line 2: the time 'x'"),
        ("a,1 b,2\nc,3,d,4\n", "line 2: ',d,4' breaks the form"),
        ("0,a\n1,b\n\n0,1,1\n", "line 4: ',1' breaks the form"),
        ("0,a\n1,b\n\n0,1,2,2\n", "line 4: node '2' is not in the node list"),
        ("0,a\n1,b\n\n0,1\n1,0\n", "looks like a network"),
        ("1\ta\t0\t1\ta:0\n2\ta\t0\n", "line 2: 3 tab-separated fields"),
        ("1\ta\t0\t1\ta:0 a/b:-1\n", "line 1: a time since publication is negative"),
        ("cats 100,1 160,2\ndogs 400,2 460,3\n", "--format tag-first"),
        ("1,2,3,4\n1,3,4,5\n", "4 columns and no header"),
    ],
)
def test_bad_lines_are_named(file_of, text, message):
    with pytest.raises(HpcdiffError, match=message):
        read_cascades(file_of(text))


def test_titles_and_spaces_above_pair_lines(tmp_path):
    (tmp_path / "a").write_text("\ufeffMy cascades\n\n# made today\na, 1  b, 2,\n,,\n", "utf-8")
    assert list(contents(read_cascades(tmp_path / "a")).values()) == [{"a": 1, "b": 2}]


def test_line_ids_lead_back_to_the_lines(file_of, tmp_path):
    path = file_of("b,2 a,1.5\n\nc,1 a,4\n")
    import_data(path, tmp_path / "d.h5", line_ids=tmp_path / "ids.csv")
    with (tmp_path / "ids.csv").open() as table:
        line = {row["cascade"]: row["line"] for row in csv.DictReader(table)}
    found = {
        line[name]: (name[:-7], c) for name, c in contents(read_cascades(tmp_path / "d.h5")).items()
    }
    assert found == {"1": ("a@1.5", {"a": 1.5, "b": 2}), "3": ("c@1", {"c": 1, "a": 4})}


def test_a_sparse_matrix_keeps_its_stored_zeros():
    matrix = scipy.sparse.csr_array((np.array([0, 2.5]), ([3, 3], [10, 1])))
    assert contents(read_cascades(matrix)) == {"3": {"10": 0, "1": 2.5}}


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("memetracker", (207_185, 12_663, 4_709)),
        ("twitter", (135_559, 3_461, 12_627)),
        ("netinf/example-cascades.txt", (406, 54, 31)),
        ("infopath/example-cascades.txt", (13_582, 1_000, 32)),
        ("android/cascades.txt", (29_022, 679, 2_927)),
        ("gdelt-mentions", (12_092, 9_241, 1_125)),
    ],
)
def test_public_cascades(name, sizes):
    data = read_cascades(public_data(name))
    assert (data.events, len(data.cascades), len(data.nodes)) == sizes


def test_import_info_and_export(file_of, tmp_path):
    path, data = file_of("t;who;cascade\n2;=x;c\n1;007;c\n3;007;c\n"), tmp_path / "d.h5"
    assert "--node-column" in cli_error("import", path, "-o", data, "--time-column", "t")
    assert not data.exists()
    report = cli_json("import", path, "-o", data, "--time-column", "t", "--node-column", "2")
    assert (report["events"], report["repeats_merged"]) == (2, 1)
    assert cli_json("info", data)["tables"] == ["events", "cascades", "nodes"]
    assert cli_json("export", data, "-o", tmp_path / "e.csv")["rows"] == 2
    assert (tmp_path / "e.csv").read_text() == "cascade,node,time\nc,007,1\nc,'=x,2\n"
    assert read_cascades(tmp_path / "e.csv").fingerprint == read_cascades(data).fingerprint
    assert "choose from events" in cli_error("export", data, "--table", "x", "-o", tmp_path / "x")


def test_options_on_an_imported_file(tmp_path):
    events = {"cascade": [1], "node": [2], "time": [3]}
    import_data(events, tmp_path / "bare.h5")
    import_data(tmp_path / "bare.h5", tmp_path / "hours.h5", time_unit="h")
    assert read_cascades([tmp_path / "hours.h5"]).time_unit == "h"
    for options, cause in [
        ({"time_unit": "s"}, "conflicts"),
        ({"format": "lines"}, "already imported"),
        ({"timeunit": "s"}, "unknown option"),
    ]:
        with pytest.raises(HpcdiffError, match=cause):
            read_cascades(tmp_path / "hours.h5", **options)


def test_importing_generated_data_again_keeps_its_truth(tmp_path):
    _, truth = generate_sbm(blocks=2, block_size=20, cascades=30, output=tmp_path / "a.h5")
    import_data(tmp_path / "a.h5", tmp_path / "b.h5", time_unit="h")
    kept = read_truth(tmp_path / "b.h5")
    for name in "id", "block", "edges":
        assert np.array_equal(getattr(kept, name), getattr(truth, name))


SHARE = """
import os, sys
from hpcdiff.io.sources import shared_cascades
from hpcdiff.parallel.launcher import join_job
world = join_job()
with shared_cascades(sys.argv[1], world, sys.argv[2]) as data:
    world.allgather(None)
    heavy = {"pyarrow", "scipy", "pandas"} & set(sys.modules)
    seen = world.gather((data.time[world.rank].item(), bool(heavy), os.listdir(sys.argv[2])))
if world.is_root:
    print(seen)
"""


@pytest.mark.mpi
def test_ranks_share_raw_input_and_leave_nothing(file_of, tmp_path):
    path, scratch = file_of("a,1 b,2\n"), tmp_path / "scratch"
    scratch.mkdir()
    result = run_python("-c", SHARE, path, scratch, ranks=2)
    assert result.stdout.strip() == "[(1.0, True, []), (2.0, False, [])]", result.stderr
    import_data(path, tmp_path / "d.h5")
    result = run_python("-c", SHARE, tmp_path / "d.h5", scratch)
    assert result.stdout.strip() == "[(1.0, False, [])]", result.stderr
