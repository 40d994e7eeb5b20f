import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, strategies as st
from support import public_data

from hpcdiff import HpcdiffError
from hpcdiff.graphs import generators
from hpcdiff.graphs.graph import Graph
from hpcdiff.graphs.sources import load_graph

ARCS = {("007", "7"): 0.5, ("7", "b c"): 0.25, ("007", "-1"): 1.0}


def arcs(graph):
    graph = graph.stored()
    return list(zip(graph.names(graph.source()), graph.names(graph.target), strict=True))


def weighted(graph):
    return dict(zip(arcs(graph), graph.values("weight"), strict=True))


def from_text(tmp_path, text, directed=None):
    path = tmp_path / "edges.txt"
    path.write_bytes(text.encode())
    return load_graph(path, directed)


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7))), st.booleans())
def test_rows_are_the_sorted_set_of_arcs(edges, directed):
    source, target = np.array(edges, int).reshape(-1, 2).T
    graph = Graph.from_edges(8, source, target, directed=directed)
    expected = {(u, v) for u, v in edges if u != v}
    expected |= set() if directed else {(v, u) for u, v in expected}
    assert list(zip(graph.source(), graph.target, strict=True)) == sorted(expected)
    assert graph.edges + sum(graph.report.values()) == len(edges)
    assert set(arcs(graph.reversed())) == {(v, u) for u, v in arcs(graph)}


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\n007,7,0.5\n7,b c,0.25\n007,-1,1\n",
        "\ufeffP;To;FROM\r\n0.5;7;007\r\n\r\n0.25;b c;7\r\n1;-1;007\r\n",
        "# Directed graph\n# FromNodeId\tToNodeId\tWeight\n007\t7\t0.5\n7\tb c\t0.25\n007\t-1\t1\n",
        "follower,followee,weight\n7,007,0.5\nb c,7,0.25\n-1,007,1\n",
        "target_id,source_id,weight\n7,007,0.5\nb c,7,0.25\n-1,007,1\n",
        "follower_id,followee_id,weight\n7,007,0.5\nb c,7,0.25\n-1,007,1\n",
        "007,7,0.5\n7,b c,0.25\n007,-1,1\n007,7,0.5\n",
    ],
)
def test_edge_lists_keep_ids_weights_and_direction(tmp_path, text):
    assert weighted(from_text(tmp_path, text, True)) == ARCS
    both_ways = ARCS | {(v, u): weight for (u, v), weight in ARCS.items()}
    assert weighted(from_text(tmp_path, text, False)) == both_ways


def test_a_file_that_says_it_is_directed_is_believed(tmp_path):
    assert not from_text(tmp_path, "# Undirected graph\n0 1\n").directed
    assert not from_text(tmp_path, "# directed: false\n0 1\n").directed
    assert not from_text(tmp_path, "# Directed graph\n0 1\n", directed=False).directed
    assert from_text(tmp_path, "# Directed graph\n0 1\n").directed


def test_a_third_column_matters_only_when_it_is_used(tmp_path):
    graph = from_text(tmp_path, "0 1 {}\n1 2 {}\n")
    assert graph.edges == 2
    with pytest.raises(HpcdiffError, match="line 1"):
        graph.values("weight")
    with pytest.raises(HpcdiffError, match=r"from 0 to 1 .*--directed"):
        from_text(tmp_path, "0 1 0.1\n1 0 0.9\n").values("weight")


def test_netinf_networks_differ_from_tables_with_a_gap(tmp_path):
    graph = from_text(tmp_path, "0,a.com\n1,b.com\n2,c.com\n\n0,1\n2,1,0.0,0.3\n")
    assert arcs(graph) == [("a.com", "b.com"), ("c.com", "b.com")]
    assert from_text(tmp_path, "0,1\n1,2\n2,0\n\n0,2\n", True).edges == 4
    assert from_text(tmp_path, "0,a\n1,b\n\n2,a\n").edges == 3
    with pytest.raises(HpcdiffError, match="line 5"):
        from_text(tmp_path, "0,0\n1,1\n\n0,1\n0,9\n")


@pytest.mark.parametrize(
    "text",
    [
        "A title\n\n0,a\n1,b\n2,c\n\n0,1\n2,1\n",
        "\n0,a\n\n1,b\n2,c\n,\n0,1\n\n2,1\n",
        "0;a\r\n1;b\r\n2;c\r\n;\r\n0;1\r\n2;1\r\n",
        '"0"\t"a"\n"1"\t"b"\n"2"\t"c"\n\n"0"\t"1"\n"2"\t"1"\n',
    ],
)
def test_spellings_of_one_netinf_network(tmp_path, text):
    assert arcs(from_text(tmp_path, text)) == [("a", "b"), ("c", "b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"0,a\n1,b\n\n0,9\n0,1\n", "line 4: an edge must join two nodes"),
        (b"0,a\n1,Zo\xeb\n\n0,1\n", "line 2: it is not UTF-8"),
        (b"target source\n1 2 0.5\n2 3 0.5\n", "line 2: 3 cell"),
        (b"%%MatrixMarket matrix coordinate real general\n3 4 1\n1 2 0.5\n", "square"),
    ],
)
def test_bad_graph_files_are_named(tmp_path, content, message):
    (tmp_path / "edges.txt").write_bytes(content)
    with pytest.raises(HpcdiffError, match=message):
        load_graph(tmp_path / "edges.txt")


def test_other_libraries_keep_ids_weights_and_direction():
    rows = [(*ends, weight) for ends, weight in ARCS.items()]
    network = nx.DiGraph()
    network.add_weighted_edges_from(rows)
    network.add_node("alone")
    assert load_graph(network).nodes == 5
    assert weighted(load_graph(network)) == ARCS
    assert load_graph(network, directed=False).arcs == load_graph(network.to_undirected()).arcs == 6
    frame = pd.DataFrame(rows, columns=["source", "target", "weight"])
    assert weighted(load_graph(frame, True)) == weighted(load_graph(rows, True)) == ARCS
    with pytest.raises(HpcdiffError, match="undirected"):
        load_graph(nx.path_graph(3), directed=True)
    with pytest.raises(HpcdiffError, match="same id"):
        load_graph(nx.Graph([(1, "1")]))


def test_igraph_keeps_ids_weights_and_direction():
    igraph = pytest.importorskip("igraph")
    rows = [(*ends, weight) for ends, weight in ARCS.items()]
    assert weighted(load_graph(igraph.Graph.TupleList(rows, directed=True, weights=True))) == ARCS


def test_a_matrix_is_directed_unless_it_is_symmetric():
    matrix = scipy.sparse.csr_array(np.array([[0, 0.5, 0], [0, 0, 0], [0.25, 0, 0]]))
    assert weighted(load_graph(matrix)) == {("0", "1"): 0.5, ("2", "0"): 0.25}
    symmetric = load_graph(matrix + matrix.T)
    assert not symmetric.directed
    assert weighted(symmetric) == weighted(load_graph(matrix, directed=False))


@pytest.mark.parametrize(
    ("name", "directed", "nodes", "edges"),
    [
        ("facebook/facebook_combined.txt", False, 4039, 88234),
        ("email-eu-core/email-Eu-core.txt", True, 1005, 25571 - 642),
        ("netinf/example-network.txt", None, 32, 63),
    ],
)
def test_public_graphs(name, directed, nodes, edges):
    graph = load_graph(public_data(name), directed)
    assert (graph.nodes, graph.edges) == (nodes, edges)


def test_a_complete_graph_stores_nothing():
    assert load_graph("complete:1000000000").target.size == 0
    assert len(set(arcs(load_graph("complete:5")))) == 20
    assert all(u != v for u, v in arcs(load_graph("complete:5")))


@pytest.mark.parametrize("p", [0, 0.1, 1])
def test_small_worlds_cluster_as_theory_says(p):
    graph = generators.watts_strogatz(1500, 6, p)
    assert graph.edges == 4500
    clustering = nx.average_clustering(nx.Graph(arcs(graph)))
    assert clustering == pytest.approx(0.6 * (1 - p) ** 3, abs=0.025)


def test_dense_small_worlds_end():
    assert generators.watts_strogatz(5, 4, 1.0).edges == 10


def test_preferential_attachment_gives_the_known_degrees():
    graph = generators.barabasi_albert(50_000, 3)
    assert graph.edges == 3 * (50_000 - 3)
    degree = np.arange(3, 8)
    expected = 2 * 3 * 4 / (degree * (degree + 1) * (degree + 2))
    assert np.bincount(graph.out_degree())[degree] / 50_000 == pytest.approx(expected, abs=0.006)


def test_block_models_have_their_densities():
    graph = generators.sbm(20, 100, 0.2, 0.01)
    inside = (graph.source() // 100 == graph.target // 100).sum() / 2
    assert inside == pytest.approx(0.2 * 20 * 4950, rel=0.025)
    assert graph.edges - inside == pytest.approx(0.01 * 190 * 10_000, rel=0.025)
    assert generators.erdos_renyi(30, 1.0).edges == 435
    assert generators.erdos_renyi(30, 0.0).edges == 0


@pytest.mark.parametrize("name", ["ws:50,4,0.5", "ba:50,2", "er:50,0.1", "sbm:5,10,0.5,0.1"])
def test_the_seed_decides_the_graph(name):
    first, again, other = (load_graph(name, seed=seed).fingerprint for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("watts-strogatz:100,4", "NODES,DEGREE,P"),
        ("ws:100,3,0.1", "even"),
        ("complete:many", "complete:NODES"),
        ("complete:0", "from 1"),
        ("er:10,2", "probability"),
        ("er:100000000,0.5", "GiB"),
        ("compleet:10", "no such file"),
    ],
)
def test_impossible_graphs_are_refused(name, cause):
    with pytest.raises(HpcdiffError, match=cause):
        load_graph(name)
