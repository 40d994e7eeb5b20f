import csv
import gzip
import io
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st
from support import public_data

from hpcdiff import memory
from hpcdiff.errors import HpcdiffError
from hpcdiff.io.read_options import FileOptions, TableOptions
from hpcdiff.io.tables import batches, files
from hpcdiff.io.tables.reader import Field, read_table
from hpcdiff.io.tables.writer import coded, table_writer, write_table

EDGES = [
    Field("source", aliases=("src", "follower"), position=0, space="node"),
    Field("target", aliases=("dst", "followee"), position=1, space="node"),
]
POSTS = [Field("user", position=0), Field("time", "time", position=1)]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def choosing(fields, **columns):
    return [replace(field, chosen=columns.get(field.name)) for field in fields]


def rows_of(table):
    columns = [
        table.ids(name)[column] if name in table.id_text else column
        for name, column in table.columns.items()
    ]
    return list(zip(*(column.tolist() for column in columns), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "user,time\n007,1.5\nb,2\n",
        "\ufeffUSER ; Time\r\n007 ; 1,5\r\n;\r\n\r\nb;2",
        "Posts by user and time\nExported,2024\n\ntime,note,user,\n1.5,x,007,\n2,,b,\n,,,\n",
        'sep=|\n"user"|"time"\r"007"| "15e-1"\r"b"|2\r',
        "# A comment\n# user time\n007   1.5\n  b\t2 \n# The end\n",
        "007\t1.5\nb\t2\n",
        "A title\n\n007,1.5\nb,2\n",
        "sep=,\n007,1.5\nb,2\n",
        "007\xa0,1.5\n\ufeffb,2\n",
    ],
)
def test_spellings_of_one_table(saved, text):
    assert rows_of(read_table(saved(text), POSTS)) == [("007", 1.5), ("b", 2)]


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 30\n",
        "# Directed graph\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t30\n",
        "#my graph\n1 2\n#5 6\n2 30",
        "# user_a,user_b\n1,2\n2,30\n",
        "# dst,src\n2,1\n30,2\n",
        "a;b\n1;2\n2;30\n",
        "1\t2\n2  30\n",
        "1 2 0.5\n2 30 0.1\n",
    ],
)
def test_spellings_of_one_edge_list(saved, text):
    table = read_table(saved(text), EDGES)
    assert rows_of(table) == [("1", "2"), ("2", "30")]
    assert table["source"].tolist() == [0, 1]


def test_hashtags_and_names_are_data(saved):
    assert rows_of(read_table(saved("#a,1\nb,2\n#c,3\n"), POSTS)) == [
        ("#a", 1),
        ("b", 2),
        ("#c", 3),
    ]
    assert len(read_table(saved("ann bob\nbob cy\n"), EDGES)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,time\na,1\n\nb\nc,2\n", "line 4: 1 cell"),
        ("user,time\na,1\nb,2,3\nc,2\n", "line 3: 3 cell"),
        ("user,time\na,1\n,2\n", "line 3: the user is empty"),
        ('user,time\n"a\nb",1\nc,soon\n', "line 4: the time 'soon'"),
        ("user,time\na,1\nb,inf\n", "line 3: the time is missing or not finite"),
        ('user,time\na,1\n"b,2\nc,3\n', "line 3: a quote opens"),
        ('user,time\n"a,1\n"b",2\nc,3\n', "line 2: a quote opens"),
        ("user,time\na,01/02/2024\n", "line 2: the time '01/02/2024' is ambiguous"),
        ("user,time\na,2024-01-01\nb,2024-02-30\n", "line 3: the time '2024-02-30'"),
        ("user;time\na;1,234\n", "line 2: the time '1,234' is ambiguous"),
        ("user;time\na;980\nb;1.250\n", "line 3: the time '1.250' is ambiguous"),
        ("user,time\n5,1\n1.23457E+17,2\n", "line 3: the user has lost digits"),
        ("time,user\n#DIV/0!,a\n1,b\n2,c\n", "line 2: the time '#DIV/0!'"),
        ("time,user\n" + "1,b\n" * 400 + "#N/A,a\n", "line 402: the time '#N/A'"),
        ("user,time,hour\na,45292,09:00\n", "columns 'time' and 'hour'; write"),
        ("user,date,time\na,2024-01-01,0900\n", "columns 'date' and 'time'; write"),
        ("user,date,time\na,2024-01-01,09:00\nb,2024-01-02,\n", "line 3: the time is empty"),
        ("time user\n2024-01-01 09:00 a\n2024-01-01 09:05 b\n", "line 2: 3 cell"),
        ("user,time\na,20240131\n", "line 2: .*--date-format %Y%m%d or --time-unit"),
        (b"user,time\na,1\n\xe9,2\n", "line 3: the user is not UTF-8"),
        ("user,time\na,1\n".encode("utf-16"), "not UTF-8"),
        ("when,who,x\n1,a,b\n", "no user column"),
        ("user,time,Time\na,1,2\n", "2 columns named"),
        ("user,time\n", "no rows"),
        ("", "no rows"),
        (gzip.compress(b"user,time\n" + b"a,1\n" * 99)[:-12], "table.csv"),
    ],
)
def test_faults_name_the_file_line_and_cause(saved, text, message):
    with pytest.raises(HpcdiffError, match=message) as error:
        read_table(saved(text), POSTS)
    assert "table.csv" in str(error.value)


@pytest.mark.parametrize(
    "spelling",
    [
        "2021-03-14T15:09:26Z",
        "2021-03-14 15:09:26",
        "2021-03-14T20:39:26.000000000+05:30",
        "2021/03/14 15:09:26 UTC",
        "14.03.2021 15:09:26",
        "3/14/2021 3:09:26 PM",
        "14 Mar 2021 15:09:26",
        "March 14th, 2021, 10:09:26 am -0500",
        "Sun, 14 Mar 2021 15:09:26 GMT",
        "Sun Mar 14 15:09:26 +0000 2021",
        "20210314150926",
        "20210314T150926Z",
        "3/14/2021 3:09:26\u202fPM",
    ],
)
def test_date_spellings_whatever_the_time_zone(saved, spelling, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        table = read_table(saved(f"user\ttime\na\t{spelling}\n"), POSTS)
    time.tzset()
    assert table["time"][0] == datetime(2021, 3, 14, 15, 9, 26, tzinfo=UTC).timestamp()
    assert table.dated and table.time_unit == "s"


def test_the_column_or_an_option_settles_the_date_order():
    def first_day(*dates, **options):
        return read_table({"time": dates}, POSTS[1:], TableOptions(**options))["time"][0] / 86400

    assert first_day("02/01/1970", "13/01/1970") == 1
    assert first_day("02/01/1970", "01/13/1970") == 31
    assert first_day("02/01/1970", date_format="mdy") == 31
    assert first_day(19700103, date_format="%Y%m%d") == 2
    with pytest.raises(HpcdiffError, match="--time-unit h is for bare numbers"):
        first_day("1970-01-02", time_unit="h")
    assert first_day("1970 01 20", date_format="%Y %m %d") == 19
    with pytest.raises(HpcdiffError, match="row 2: the time '1970 02 30' does not match"):
        first_day("1970 01 20", "1970 02 30", date_format="%Y %m %d")


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("user,date,time,size\na,1970-01-02,00:01,5\n", {}),
        ("Time;size;user;Date\n12:01 AM;5;a;2 Jan 1970\n", {}),
        ("user,date,size,hour\na,1970-01-02 00:00:00,5,0:01:00\n", {}),
        ("user,date,time,size\na,1970-01-02,00:01,5\n", {"time": "date"}),
        ("user,Datum,Uhrzeit,size\na,1970-01-02,00:01,5\n", {"time": "Datum"}),
        ("user,Datum,Uhrzeit,size\na,1970-01-02,00:01,5\n", {"time": "Uhrzeit"}),
        ("a 1970-01-02 00:01 5\n", {}),
    ],
)
def test_a_day_and_a_clock_make_one_time(saved, text, columns):
    fields = [
        POSTS[0],
        Field("time", "time", ("date",), position=1),
        Field("size", "number", position=2),
    ]
    table = read_table(saved(text), choosing(fields, **columns))
    assert dict(zip(table.columns, rows_of(table)[0], strict=True)) == {
        "user": "a",
        "time": 86_460,
        "size": 5,
    }
    assert " + " in table.headings["time"]


def test_a_day_and_a_clock_in_frames_and_parquet(tmp_path):
    clock = datetime(2000, 1, 1, 0, 1).time()
    frame = pd.DataFrame({"user": ["a"], "date": pd.to_datetime(["1970-01-02"]), "time": [clock]})
    frame.to_parquet(tmp_path / "t.parquet")
    for source in frame, frame.astype(str), pa.table(frame), tmp_path / "t.parquet":
        assert rows_of(read_table(source, POSTS)) == [("a", 86_460)]


def test_a_whole_time_ignores_the_columns_beside_it(saved):
    for text in (
        "user,date,time\na,2023-11-14,1699920000\n",
        "user,time,duration\na,2023-11-14,00:05\n",
        "user,time,hour\na,2023-11-14 01:00+01:00,1\n",
    ):
        assert rows_of(read_table(saved(text), POSTS)) == [("a", 1_699_920_000)]
    path = saved("user,date,time\na,2023-11-14,7\n")
    assert read_table(path, choosing(POSTS, time="time"))["time"] == [7]


def test_a_header_that_could_be_a_row_gets_a_note(saved, capsys):
    for header in "person,friend", "user_a,user_b", "id1,id2", "From,To":
        assert rows_of(read_table(saved(f"{header}\nann,tom\n"), EDGES)) == [("ann", "tom")]
        assert "line 1 is taken for a header" in capsys.readouterr().err
    assert len(read_table(saved("user1,user2\nuser3,user4\n"), EDGES)) == 2
    assert not capsys.readouterr().err


def test_separators_that_end_every_line_make_no_column(saved):
    fields = [*POSTS, Field("size", "number", optional=True, position=2)]
    assert rows_of(read_table(saved("a,1,\nb,2,\n"), fields)) == [("a", 1), ("b", 2)]


def test_a_table_too_large_for_memory_is_refused_before_its_end(saved, monkeypatch):
    monkeypatch.setattr(memory, "_own_limits", lambda: {"the limit is": 2**20})
    monkeypatch.setattr(batches, "read_blocks", partial(files.read_blocks, size=2**13))
    with pytest.raises(HpcdiffError, match=r"reading .*table.csv needs about"):
        read_table(saved("user,time\n" + "a,1\n" * 80_000 + "broken"), POSTS)


def test_files_joined_or_given_twice_are_refused(saved):
    with pytest.raises(HpcdiffError, match="line 3: the header is repeated"):
        read_table(saved("source,target\n1,2\n" * 2), EDGES)
    with pytest.raises(HpcdiffError, match="given 2 times"):
        read_table([saved("1 2\n")] * 2, EDGES)


@given(
    st.lists(
        st.tuples(st.text("ab7é", min_size=1, max_size=12), st.text('a ,;"\t\r\n#é')), min_size=1
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 40),
)
def test_reads_what_the_csv_module_writes(saved, monkeypatch, rows, separator, ending, block):
    monkeypatch.setattr(batches, "read_blocks", partial(files.read_blocks, size=block))
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_ALL).writerows(
        [("user", "text"), *rows]
    )
    assert (
        rows_of(
            read_table(
                saved(text.getvalue()),
                [Field("user"), Field("text", "text")],
                FileOptions(quotes=True),
            )
        )
        == rows
    )


def test_many_blocks_files_and_ids(saved):
    numbers = np.random.default_rng(0).integers(0, 10**5, (150_000, 2)) ** 2
    text = "".join(f"{a},{b}\n" for a, b in numbers.tolist())
    paths = [saved(gzip.compress(text.encode()), "a.gz"), saved("source,target\n\n1,2\n")]
    table = read_table(paths, EDGES)
    assert np.array_equal(table.ids("source").astype(int), np.union1d(numbers, [1, 2]))
    assert np.array_equal(table.ids("target").astype(int)[table["target"][:-1]], numbers[:, 1])
    assert table.where(149_999).endswith("a.gz, line 150000")
    assert table.where(150_000).endswith("table.csv, line 3")


def test_frames_and_parquet(tmp_path):
    stamps = pd.to_datetime([60, 120], unit="s", utc=True).tz_convert("Asia/Tokyo")
    frame = pd.DataFrame({"Time": stamps, "user": [2**63 - 1, -5]})
    frame.to_parquet(tmp_path / "t.parquet")
    typed = frame.astype({"user": "category"})
    for source in frame, typed, pa.table(frame), dict(frame), tmp_path / "t.parquet":
        assert rows_of(read_table(source, POSTS)) == [(str(2**63 - 1), 60), ("-5", 120)]
    assert rows_of(read_table([(1.0, "x"), (2.0, 7)], EDGES)) == [("1", "x"), ("2", "7")]
    with pytest.raises(HpcdiffError, match="row 2: the user is empty"):
        read_table({"user": ["a", None], "time": [1, 2]}, POSTS)


def test_chosen_and_optional_columns(saved):
    fields = [*POSTS, Field("size", "number", optional=True, blanks=True)]
    path = saved("who,t,size,town\na,1,,Rome\nb,2,5,\n")
    table = read_table(path, choosing(fields, user="WHO", time=2))
    assert np.array_equal(table["size"], [np.nan, 5], equal_nan=True)
    with pytest.raises(HpcdiffError, match="only one of"):
        read_table([saved("user,time,size\na,1,2\n"), saved("user,time\na,1\n", "b")], fields)


@pytest.mark.parametrize(
    ("name", "fields", "rows"),
    [
        ("collegemsg/CollegeMsg.txt", EDGES, 59_835),
        ("copenhagen/fb_friends.csv", EDGES, 6_429),
        ("email-eu-core/email-Eu-core.txt", EDGES, 25_571),
        ("facebook/facebook_combined.txt", EDGES, 88_234),
        ("pheme/follows.csv", EDGES, 61_824),
        ("pheme/posts.csv", POSTS, 48_620),
    ],
)
def test_public_tables(name, fields, rows):
    assert len(read_table(public_data(name), fields)) == rows


@given(
    st.lists(st.text("=+-@'5a ,;\"\t\n#", min_size=1, max_size=5), min_size=1, max_size=9),
    st.sampled_from(["t.csv", "t.tsv", "t.csv.gz", "t.parquet"]),
)
def test_written_ids_come_back(tmp_path, ids, name):
    times = np.arange(len(ids)) / 3
    write_table(tmp_path / name, {"user": coded(ids, np.arange(len(ids))), "time": times})
    assert rows_of(read_table(tmp_path / name, POSTS)) == list(zip(ids, times, strict=True))


def test_formulas_stay_text_in_csv_only(tmp_path):
    columns = {"=id": ["=1+1", "@a", "-5", "+x", "007"], "x": [-1.5, None, np.nan, 2, 1.6e12]}
    write_table(tmp_path / "t.csv", columns)
    lines = ["'=id,x", "'=1+1,-1.5", "'@a,", "-5,", "'+x,2", "007,1.6e+12"]
    assert (tmp_path / "t.csv").read_text().splitlines() == lines
    write_table(tmp_path / "t.parquet", columns)
    assert pq.read_table(tmp_path / "t.parquet")["=id"].to_pylist() == columns["=id"]


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet"])
def test_batches_are_written_whole_or_not_at_all(tmp_path, name):
    with table_writer(tmp_path / name) as write:
        write({"user": ["a"], "time": [1]})
        write({"user": ["b"], "time": [2]})
    with pytest.raises(KeyError), table_writer(tmp_path / name) as write:
        write({"user": ["c"], "time": [3]})
        raise KeyError
    assert rows_of(read_table(tmp_path / name, POSTS)) == [("a", 1), ("b", 2)]
    assert len(list(tmp_path.iterdir())) == 1
