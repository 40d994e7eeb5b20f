import io
from itertools import pairwise
from string import ascii_lowercase

import networkx as nx
import pytest
from support import cli_json

from hpcdiff import HpcdiffError, load_graph

LETTERS = "".join(f"{a} {b}\n" for a, b in pairwise(ascii_lowercase))
VERTICES = '*Vertices 3\n1 "ann"\n2 "bob"\n3 "cy"\n'
GML = """graph [ directed 1
 node [ id 0 label "ann" ] node [ id 1 label "bob" ] node [ id 2 label "cy" ]
 edge [ source 0 target 1 ] edge [ source 1 target 2 ] edge [ source 1 target 2 ]
]"""


def written(write):
    saved = io.BytesIO()
    write(nx.DiGraph([("ann", "bob"), ("bob", "cy")]), saved)
    return saved.getvalue().decode()


def links(graph):
    """Such as `a>b` for an arc, or `a-b` for an edge."""
    ends = zip(graph.names(graph.source()), graph.names(graph.target), strict=True)
    return {f"{u}>{v}" if graph.directed else "-".join(sorted((u, v))) for u, v in ends}


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "graph").write_text(text, "utf-8")
        return load_graph(tmp_path / "graph", **options)

    return load


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LETTERS, LETTERS.replace(" ", "-")),
        ("u v\nv w\n", "u-v v-w"),
        ("node1 node2\nnode2 node3\n", "node1-node2 node2-node3"),
        ("Unnamed: 0,0,1\n0,10,11\n1,11,12\n", "10-11 11-12"),
        ("0 1 5\n0 2 7\n0 3 9\n0 4 2\n", "0-1 0-2 0-3 0-4"),
        ("u v\n1 2\n", "1-2"),
        ("a b NA\nb c 0.5\nc d 0.5\nd e 1\n", "a-b b-c c-d d-e"),
        ("% asym unweighted\n% 2 3 3\n1 2\n2 3\n", "1>2 2>3"),
        ("% bip unweighted\n% 3 2 2\n1 1\n1 2\n2 2\n", "L1-R1 L1-R2 L2-R2"),
        ("Source,Target,Type,Id\na,b,Directed,0\nb,c,Undirected,1\n", "a>b b>c c>b"),
        ("source,target,type\na,b,directed\nc,b,acted\nd,b,acted\n", "a-b b-c b-d"),
        ("source,target\n1,2.0\n2,1e+05\n", "1-2 100000-2"),
        ("source,target\n1,1.0\n01,1.5\n", "1-1.0 01-1.5"),
        (",0,1\n0,10,11\n1,11,12\n", "10-11 11-12"),
        ('"","V1","V2"\n"1",10,11\n"2",11,12\n', "10-11 11-12"),
        ('"","a","b"\n"1","ann","bob"\n"2","bob","cy"\n', "ann-bob bob-cy"),
        ('"from" "to"\n"1" 10 11\n"2" 11 12\n', "10-11 11-12"),
        ("0 1 0.5\n1 2 0.5\n2 0 0.5\n", "0-1 1-2 0-2"),
        ('{"source": 1, "target": 2}\n', "1-2"),
        ("%MatrixMarket matrix coordinate real general\n3 3 2\n2 1 0.5\n3 2 0\n", "2>1 3>2"),
        ("%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n", "1-2 2-3"),
        (GML, "ann>bob bob>cy"),
        (GML.replace('"cy"', '"ann"'), "0>1 1>2"),
        (written(nx.write_graphml), "ann>bob bob>cy"),
        (written(nx.write_gexf), "ann>bob bob>cy"),
        (VERTICES + "*Arcs\n1 2\n2 3\n", "ann>bob bob>cy"),
        (VERTICES + "*Arcs\n*Edges\n1 2\n", "ann-bob"),
        (VERTICES + "*Arcs\n1 2\n*Edges\n2 3\n", "ann>bob bob>cy cy>bob"),
        ("*Network n\n*Vertices 3\n*Edgeslist\n1 2 3\n", "1-2 1-3"),
    ],
    ids=lambda value: "",
)
def test_files_are_read_as_they_declare(load, text, expected):
    assert links(load(text)) == set(expected.split())


@pytest.mark.parametrize(
    ("text", "asked", "options", "expected"),
    [
        ("4 3\n0 1\n1 2\n2 3\n", "--skip 1", {"skip": 1}, "0-1 1-2 2-3"),
        ("3 2\n2 1\n1 3\n", "--skip 0", {"skip": 0}, "1-2 1-3 2-3"),
        ("3 2\n0 1 0.5\n1 2 0.5\n", "--skip 1", {"skip": 1}, "0-1 1-2"),
        ("% no banner\n3 3 2\n1 2 1\n2 3 1\n", "--skip 2", {"skip": 2}, "1-2 2-3"),
        (
            "20 5 6\n20 6 7\n40 7 8\n60 5 6\n",
            "--source-column 2 --target-column 3",
            {"source_column": 2, "target_column": 3},
            "5-6 6-7 7-8",
        ),
        ("0,1,0\n1,0,1\n0,1,0\n", "--graph-format", {"graph_format": "matrix"}, "0-1 1-2"),
        (",a,b,c\na,0,1,0\nb,0,0,2\nc,0,0,0\n", "matrix", {"graph_format": "matrix"}, "a>b b>c"),
        (",0,1,2\n0,0,1,0\n1,0,0,2\n2,0,0,0\n", "matrix", {"graph_format": "matrix"}, "0>1 1>2"),
        ("a,b,c\n0,1,0\n0,0,2\n0,0,0\n", "matrix", {"graph_format": "matrix"}, "a>b b>c"),
        ("1,.5,0\n.5,1,.2\n0,.2,1\n", "matrix", {"graph_format": "matrix"}, "0-1 1-2"),
        (
            "1385982020\t4\t6\tMP\tMP\n1385982020\t1\t9\tPC\tPC\n",
            "--source-column 2",
            {"source_column": 2, "target_column": 3},
            "4-6 1-9",
        ),
        ("a b\nfrom to\nb c\n", "--no-header", {"header": False}, "a-b from-to b-c"),
        ("x y\n" + "1 2\n" * 400 + "y 1\n", "line 402.*--header", {"header": False}, "x-y 1-2 1-y"),
    ],
    ids=lambda value: "",
)
def test_an_option_settles_what_is_asked(load, text, asked, options, expected):
    with pytest.raises(HpcdiffError, match=asked):
        load(text)
    assert links(load(text, **options)) == set(expected.split())


def test_values_among_further_columns(load):
    graph = load("source,target,probability,delay,count,note\na,b,0.5,7,3,x\n", directed=True)
    assert (graph.values("weight"), graph.values("delay")) == ([0.5], [7])
    assert load("source,target,activation_prob\na,b,0.5\n", directed=True).values("weight") == [0.5]
    assert load("a b 0.5 monday\n", directed=True).values("weight") == [0.5]
    assert list(load("% asym positive\n1 2 0.5 1246573330\n").arc_values) == ["weight"]


def test_igraph_keeps_names_wherever_it_has_them():
    igraph = pytest.importorskip("igraph")
    assert links(load_graph(igraph.Graph.from_networkx(nx.Graph([("a", "b")])))) == {"a-b"}
    graph = igraph.Graph([(0, 1)], vertex_attrs={"id": [5.0, 7.0]})
    assert links(load_graph(graph)) == {"5-7"}
    graph.vs["name"] = ["a", None]
    with pytest.raises(HpcdiffError, match="others have none"):
        load_graph(graph)


def test_simulations_take_the_options(tmp_path):
    path = tmp_path / "contacts.txt"
    path.write_bytes("Contacts\n20 Zoë bob\n40 bob cy\n".encode("cp1252"))
    options = "--source-column 2 --target-column 3 --skip 1 --encoding cp1252 --p 1 --runs 1"
    graph = cli_json("simulate", "ic", "--graph", path, *options.split())["graph"]
    assert (graph["nodes"], graph["edges"], graph["lines_above_table"]) == (3, 2, 1)
