"""Damaged files are read or refused with a message: nothing else is raised, and no line is lost."""

import gzip
import random

import numpy as np
import pytest

from hpcdiff import HpcdiffError, load_graph, read_calls, read_cascades, read_corpus
from hpcdiff.io.labels import read_labels
from hpcdiff.io.read_options import LINE_FORMATS

ROUNDS = 40
PIECES = [
    *(bytes([byte]) for byte in b',;:/|"#% \t\r\n\0\xff-.e09a*[{'),
    *(b"\n\n", b"NA", b"[deleted]", b"1e999", b"9" * 30, b"\xef\xbb\xbf", b"\xc2\xa0", b"\xc2\xb2"),
]
COUNTS = "lines_above_table", "header_lines", "empty_or_comment_lines", "dropped_placeholders"


def labels(path, **_):
    return read_labels(path, np.array(["a", "b"], object))


def posts(path, **options):
    return read_corpus(path, time_unit="s", **options)


SAMPLES = [
    (read_cascades, b'cascade,node,time\nx,"a",1\nx,b,2.5\ny,b,3\n'),
    (read_cascades, b"1;2;14.03.2021 15:09\n1;3;15 Mar 2021 3:09 PM\n"),
    (read_cascades, b"cascade node date time\nx a 2024-01-31 09:00\nx b 2024-02-01 10:00\n"),
    (
        read_cascades,
        b'{"cascade": 1, "node": "a", "time": 1}\n{"cascade": 1, "node": "b", "time": 2}\n',
    ),
    (read_cascades, b"a,1 b,2\nc,3 a,4\n"),
    (read_cascades, b"3 8 160,5 190,\n8 460,3 520,\n"),
    (read_cascades, b"3 8 1 5 2 9 3\n8 2 4\n"),
    (read_cascades, b"cats 10,31 16,8\ndogs 40,82\n"),
    (read_cascades, b"0,a\n1,b\n\n0,1,1,2\n1,3,0,4\n"),
    (read_cascades, b"0,a\n1,b\n\nx;0,1,1,2\n"),
    (read_cascades, b"1\ta\t100\t2\ta:0 a/b:5\n2\t-1\t200\t1\t-1/b:1\n"),
    (read_cascades, (b"5\t20150218224500\t20150218230000\t1\ta.org" + b"\t" * 11 + b"\n") * 2),
    (read_cascades, gzip.compress(b"cascade,node,time\nx,a,1\n", mtime=0)),
    (read_calls, b"caller,callee,start,duration\na,b,2024-05-01 09:00:00,00:01:05\n"),
    (posts, b'user,time,text\na,1,"hi\n@b"\nb,2,ok\n'),
    (labels, b"node,label\na,x\nb,y\n"),
    (load_graph, b"% bip unweighted\n1 1 0.5\n1 2 0.5\n"),
    (load_graph, b"4 3\n0 1\n1 2\n2 3\n"),
    (load_graph, b"Source,Target,Type\na,b,Directed\nb,c,Undirected\n"),
    (load_graph, b",a,b,c\na,0,1,0\nb,0,0,2\nc,0,0,0\n"),
    (load_graph, b"0,a\n1,b\n\n0,1\n"),
    (load_graph, b"%%MatrixMarket matrix coordinate real general\n3 3 2\n2 1 0.5\n3 2 1\n"),
    (load_graph, b'*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n1 2 0.5\n'),
    (load_graph, b"graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 weight 2 ] ]"),
]
OPTIONS = [*[{}] * 8, {"skip": 1}, {"header": True}, {"header": False}, {"quotes": False}]
FORMATS = {
    read_cascades: [{"format": form} for form in ("table", "gdelt", *LINE_FORMATS)],
    load_graph: [{"graph_format": form} for form in ("edges", "matrix", "netinf", "pajek")],
}


def damaged(content, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(content) + 1)
        piece = rng.choice([b"", rng.choice(PIECES), rng.choice(PIECES), content[at : at + 20]])
        content = content[:at] + piece + content[at + rng.choice([0, 0, 1, 1, 3, 99]) :]
    return content


@pytest.mark.parametrize("number", range(len(SAMPLES)))
def test_damaged_files_are_read_or_refused(tmp_path, number):
    (read, sample), rng, path = SAMPLES[number], random.Random(number), tmp_path / "input"
    for _ in range(ROUNDS):
        path.write_bytes(content := damaged(sample, rng))
        options = rng.choice(OPTIONS + FORMATS.get(read, []))
        try:
            result = read(path, **options)
        except HpcdiffError:
            continue
        except BaseException as error:
            error.add_note(f"{content!r} with {options}")
            raise
        plain = number < 3 and b"\r" not in content and content.count(b'"') < 3
        if plain and result.report["format"] == "table":
            counted = sum(result.report.get(name, 0) for name in (*COUNTS, "events_read"))
            spanning = b"\n" in b"".join(content.split(b'"')[1:2])
            assert spanning or counted == len(content.splitlines()), content
