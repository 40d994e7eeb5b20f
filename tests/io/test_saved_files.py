"""Files as people save them give the clean file's result, or a refusal that an option settles."""

import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from compression import zstd

import pytest

from hpcdiff import HpcdiffError, read_calls, read_cascades, read_corpus

ROWS = [
    *[("fire", "ann", 0), ("fire", "bob", 60), ("fire", "Zoë", 95)],
    *[("vote", "bob", 300), ("vote", "007", 420), ("vote", "ann", 500)],
]
TABLE = [("cascade", "node", "time"), *ROWS]
NUMBERED = "".join(f"{i % 7},{i},{i}\n" for i in range(400))


def text_of(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def workbook(**sheets):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        archive.writestr("xl/workbook.xml", f"<workbook><sheets>{listed}</sheets></workbook>")
        kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        links = [(name, "worksheet", f"worksheets/{name}.xml") for name in sheets]
        for path, targets in [
            ("xl/_rels/workbook.xml.rels", links),
            ("_rels/.rels", [("book", "officeDocument", "xl/workbook.xml")]),
        ]:
            tags = (
                f'<Relationship Id="{i}" Type="{kind}/{t}" Target="{p}"/>' for i, t, p in targets
            )
            archive.writestr(path, f"<Relationships>{''.join(tags)}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            sheet = f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            archive.writestr(f"xl/worksheets/{name}.xml", sheet)
    return saved.getvalue()


CLEAN = text_of(TABLE)
TITLES = "title", '"Big', "a", "b", '5"', "c", "d"
STRAY = [(*row, title) for row, title in zip(TABLE, TITLES, strict=True)]
RECORDS = [{"cascade": c, "node": n, "time": t, "edited": t or "no"} for c, n, t in ROWS]


@pytest.fixture
def read(tmp_path):
    def read(content, reader=read_cascades, **options):
        path = tmp_path / "input"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return reader(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        *(packer.compress(CLEAN.encode()) for packer in (gzip, bz2, lzma, zstd)),
        workbook(empty=[], events=[("A title",), (), *TABLE]),
        "".join(json.dumps(record) + "\n\n" for record in RECORDS),
        "".join(
            json.dumps(r | {"time": [str, float][r["time"] % 2](r["time"])}) + "\n" for r in RECORDS
        ),
        text_of(TABLE, end="\r\r\n"),
        text_of(TABLE, end="\r"),
        text_of(TABLE, "\r,"),
        ",0,1,2\n" + text_of((i, *row) for i, row in enumerate(ROWS)),
        CLEAN + "fire,Zoe\u0308,99\n",
        CLEAN + "# a, b, c\n#end\n",
        text_of((*row, "a\0b") for row in TABLE),
    ],
    ids=lambda content: "",
)
def test_other_forms_of_the_clean_file(read, content):
    assert read(content).fingerprint == read(CLEAN).fingerprint


@pytest.mark.parametrize(
    ("content", "asked", "options"),
    [
        (CLEAN.encode("cp1252"), "line 4.*--encoding", {"encoding": "cp1252"}),
        (text_of(TABLE, "\t", "\r\n").encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (text_of(STRAY, "\t"), "line 2.*--no-quotes", {"quotes": False}),
        (text_of(STRAY).replace('"Big', '"Big\n'), "line 2.*--no-quotes", {"quotes": False}),
        (text_of(TABLE, ":"), "--separator", {"separator": ":"}),
        ("run,7,12\n" + CLEAN, "line 2.*--skip 1", {"skip": 1}),
        (workbook(old=TABLE[:3], new=TABLE), "old, new.*--sheet", {"sheet": "new"}),
    ],
    ids=lambda value: "",
)
def test_an_option_settles_what_is_asked(read, content, asked, options):
    with pytest.raises(HpcdiffError, match=asked):
        read(content)
    assert read(content, **options).fingerprint == read(CLEAN).fingerprint


def test_standard_input(read, tmp_path):
    command = [sys.executable, "-m", "hpcdiff", "import", "-", "-o", tmp_path / "d.h5"]
    subprocess.run(command, input=gzip.compress(CLEAN.encode()), check=True, capture_output=True)
    assert read_cascades(tmp_path / "d.h5").fingerprint == read(CLEAN).fingerprint


@pytest.mark.parametrize("first_time", [1_246_573_330, 100])
def test_columns_in_another_order_are_asked_for(read, first_time):
    votes = text_of((first_time + 37 * i, i % 5, 1 + i // 3) for i in range(6))
    with pytest.raises(HpcdiffError, match=r"columns? 1.*--cascade-column"):
        read(votes)
    assert len(read(votes, cascade_column=3, node_column=2, time_column=1).cascades) == 2
    assert len(read(votes, cascade_column=1, node_column=2, time_column=3).cascades) == 6


def test_every_line_is_used_or_counted(read):
    text = "A title\n\n" + CLEAN + "\n# note\nfire,[deleted],5\nvote,[removed],9\nvote,bot,1\n\n"
    report = read(text, placeholder="bot").report
    counts = "lines_above_table", "header_lines", "empty_or_comment_lines", "dropped_placeholders"
    assert [report[name] for name in (*counts, "events_read")] == [2, 1, 3, 3, 6]
    report = read("Title\n0,a\n1,b\n\n0,1,1,2\n\n\n").report
    assert [report[name] for name in (counts[0], counts[2], "node_list_lines")] == [1, 3, 2]
    assert read("3 8 1,5 2,\n4\n").report["dropped_without_time"] == 1


def test_placeholders_are_nobody_in_every_reader(read):
    hawkes = read("1\t-1\t100\t2\t-1:0 -1/a:5 -1/a/b:7\n2\t-1\t200\t1\t-1/b:1\n")
    assert (sorted(hawkes.nodes.id), hawkes.report["dropped_placeholders"]) == (["a", "b"], 2)
    frame = {"cascade": [1, 1, 1], "node": [4, -1, 5], "time": [0, 1, 2]}
    assert (read_cascades(frame).events, read_cascades(frame, placeholder=[-1]).events) == (3, 2)
    posts = read("author,time\na,1\n[deleted],2\n", read_corpus, time_unit="s").report
    assert (posts["posts"], posts["dropped_placeholders"]) == (1, 1)
    calls = read("caller,callee,start\na,b,1\nhidden,b,2\n", read_calls, placeholder="hidden")
    assert (len(calls), calls.unused["dropped_placeholders"]) == (1, 1)


@pytest.mark.parametrize("late", [False, True])
def test_an_odd_row_means_the_same_early_and_late(read, late):
    def with_row(row, rows=NUMBERED):
        return read(
            "cascade,node,time\n".replace(",", rows[1]) + (rows + row if late else row + rows)
        )

    assert "#metoo" in with_row("#metoo,1,5\n").cascades.id
    assert with_row("#3,1,5\n").report["empty_or_comment_lines"] == 1
    for row, rows, cause in [
        ("1,NA,5\n", NUMBERED, "--placeholder 'NA'"),
        ("1,2,NA\n", NUMBERED, "the time 'NA'"),
        ("1;2;1.250\n", NUMBERED.replace(",", ";"), "'1.250' is ambiguous"),
        ("#metoo 1 5\n", NUMBERED.replace(",", " "), "--no-comments"),
    ]:
        with pytest.raises(HpcdiffError, match=f"line {402 if late else 2}: .*{cause}"):
            with_row(row, rows)


def test_a_point_in_one_block_and_a_comma_in_another_are_ambiguous(read):
    with pytest.raises(HpcdiffError, match="'2,5' is ambiguous"):
        read("cascade;node;time\n" + f"{'a' * 99};b;1.5\n" * 11_000 + "a;c;2,5\n" + "a;c;2\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "fire,a\0b,1\n", "line 8: the node holds a NUL"),
        ('{"cascade": 1, "node": "a\\u0000b", "time": 1}', "row 1: the node holds a NUL"),
        (CLEAN + "a,b,1\rc,d,2\n", "line 8: .*stray carriage return"),
        ("a,1 b,2\nc,3\rd,4\ne,5\n", "line 2: .*stray carriage return"),
        (workbook(one=[*TABLE, ("a", 1234567890123456789, 1)]), "line 8: the node has lost digits"),
        (json.dumps(RECORDS), "not JSON Lines"),
    ],
    ids=lambda value: "",
)
def test_what_cannot_be_read_is_named(read, content, cause):
    with pytest.raises(HpcdiffError, match=cause):
        read(content)


def test_durations_on_a_clock(read):
    def durations(*cells, **options):
        rows = "".join(f"a,b,2024-05-01 09:00:00,{cell}\n" for cell in cells)
        return read("caller,callee,start,duration\n" + rows, read_calls, **options).columns[
            "duration"
        ]

    assert durations("00:01:05", "1:00:00.5", "1 days 00:00:01").tolist() == [65, 3600.5, 86_401]
    assert durations("0", "01:05", "1:01:05").tolist() == [0, 65, 3665]
    assert durations("01:05", duration_unit="s") == [65]
    assert durations("01:05", duration_unit="m") == [3900]
    with pytest.raises(HpcdiffError, match="--duration-unit"):
        durations("01:05")
