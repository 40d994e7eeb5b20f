import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import cli_error, cli_json, public_data

import hpcdiff
from hpcdiff import HpcdiffError
from hpcdiff.community.communities import communities
from hpcdiff.community.learning import agreement_by_epoch
from hpcdiff.community.neighbours import neighbours
from hpcdiff.io.labels import read_labels
from hpcdiff.io.storage.truth import read_truth

IDS = np.array(["007", "7", "b", "unlabelled"], dtype=object)


@pytest.mark.parametrize(("case", "floor"), [("easy", 0.96), ("hard", 0.87)])
def test_floors_on_the_block_models(case, floor):
    data, truth = hpcdiff.generate_sbm(case, seed=11)
    fitted = hpcdiff.CascadeEmbedding(dim=64).fit(data)
    found = communities(fitted, truth=dict(zip(truth.id, truth.block, strict=True)))
    assert found.report["ars"] > floor
    assert 95 <= found.k <= 105


def test_command_writes_labels_and_the_pairwise_table(planted, tmp_path):
    pytest.importorskip("igraph")
    data, model = planted
    output = tmp_path / "labels.csv"
    report = cli_json("communities", model, "--truth", data, "--network", data, "-o", output)
    table = pd.read_csv(output, dtype={"node": str})
    assert list(table) == ["node", "community"]
    assert table.groupby(table.node.astype(int) // 50).community.median().nunique() == 6
    rows = {row["method"]: row for row in report["pairwise_ars"]}
    assert len(rows) == 6
    assert rows["model"]["truth"] == rows["truth"]["model"] == report["ars"] > 0.9
    assert rows["multilevel"]["truth"] > 0.9
    assert communities(model, truth=output).report["ars"] == 1


@pytest.mark.mpi
def test_ranks_change_nothing(planted, tmp_path):
    cli_json("communities", planted[1], "-k", 7, "-o", tmp_path / "two.csv", ranks=2)
    communities(planted[1], 7, output=tmp_path / "one.csv", threads=1)
    assert (tmp_path / "one.csv").read_bytes() == (tmp_path / "two.csv").read_bytes()


def test_a_users_network_may_cover_only_some_nodes(planted):
    pytest.importorskip("igraph")
    truth = read_truth(planted[0])
    network = nx.Graph([(truth.id[u], truth.id[v]) for u, v in truth.edges if max(u, v) < 290])
    network.add_edge("stranger", truth.id[0])
    first, second = (communities(planted[1], network=network).report for _ in range(2))
    assert first == second
    assert first["pairwise_ami"][0]["multilevel"] > 0.85
    with pytest.raises(HpcdiffError, match="none of the model's"):
        communities(planted[1], network=[("x", "y")])


def test_the_network_needs_the_extra(planted, monkeypatch):
    monkeypatch.setitem(sys.modules, "igraph", None)
    assert communities(planted[1]).k == 6
    with pytest.raises(HpcdiffError, match=r"pip install.*analysis"):
        communities(planted[1], network=planted[0])


def test_pairwise_models_and_bare_vectors(planted):
    fitted = hpcdiff.PairwiseEmbedding(dim=8, holdout=0.1).fit(planted[0])
    assert communities(fitted, 6, truth=planted[0]).report["ars"] > 0.8
    bare = communities(fitted.node_vectors_, 6)
    assert np.array_equal(bare.labels, communities(fitted, 6, vectors_only=True).labels)
    assert not bare.report["corrected_by_responses"]


def test_given_data_stands_in_for_the_models_responses(planted):
    data, model = planted
    assert np.array_equal(communities(model, 9, data=data).labels, communities(model, 9).labels)
    few = {"cascade": [1, 1, 1], "node": ["0", "1", "stranger"], "time": [0, 1, 2]}
    assert communities(model, data=few, truth=data).report["ars"] > 0.9


def test_real_data_gets_a_usable_number():
    found = communities(hpcdiff.CascadeEmbedding(epochs=30).fit(public_data("memetracker")))
    assert 5 <= found.k <= 100
    assert found.report["largest"] < found.report["nodes"] / 2


@pytest.mark.parametrize(
    "text",
    [
        "node,label\n007,x\n7,y\nb,x\nunlabelled,\n",
        "007 x\r\n7 y\r\nb x\r\nb x\r\nstranger z\r\n",
        "\ufeffRegion;Site\nx;007\n\ny;7\nx;b\n",
        "outlet\tcountry\n007\tx\n7\ty\nb\tx\n",
    ],
)
def test_label_files_as_people_save_them(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    labels = read_labels(tmp_path / "labels.csv", IDS)
    assert labels.names[labels.code[:3]].tolist() == ["x", "y", "x"]
    assert labels.known.tolist() == [True, True, True, False]
    assert labels.unmatched == text.count("stranger")


def test_labels_from_python_objects():
    mapping = {"007": "x", 7: "y", "b": "x"}
    frame = pd.DataFrame({"node": ["007", "7", "b"], "region": list("pqq"), "tongue": list("xyx")})
    for source, column in (mapping, None), (pd.Series(mapping), None), (frame, "tongue"):
        labels = read_labels(source, IDS, column)
        assert labels.names[labels.code[labels.known]].tolist() == ["x", "y", "x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,label\nb,x\n7,x\nb,y\n", "line 4: this node has another label"),
        ("node,label\nq,x\n", "no node has a label"),
        ("node,region,language\nb,x,y\n", "--label-column"),
    ],
)
def test_bad_labels_are_refused(tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(HpcdiffError, match=message):
        read_labels(tmp_path / "labels.csv", IDS)


def test_bad_input_is_refused(planted):
    assert "needs a model file" in cli_error("communities", planted[0])
    with pytest.raises(HpcdiffError, match="not finite"):
        communities(np.array([[1, np.nan], [0, 1]]))
    with pytest.raises(HpcdiffError, match="fit the estimator"):
        communities(hpcdiff.CascadeEmbedding())
    with pytest.raises(HpcdiffError, match="model must be a path"):
        communities(5)
    with pytest.raises(HpcdiffError, match="unknown option 'trut'"):
        communities(planted[1], trut=planted[0])
    with pytest.raises(HpcdiffError, match="top must be a whole number"):
        neighbours(planted[1], "17", top="many")


def test_agreement_is_followed_through_training(planted):
    estimator = hpcdiff.CascadeEmbedding(dim=8, epochs=20)
    rows = agreement_by_epoch(planted[0], planted[0], estimator=estimator)
    assert [row["epoch"] for row in rows] == [1, 2, 4, 8, 16, 20]
    final = communities(estimator, 6, truth=planted[0], vectors_only=True).report
    assert rows[0]["ars"] < rows[-1]["ars"] == final["ars"]


def test_neighbours_are_the_highest_cosines(planted):
    model = hpcdiff.load_model(planted[1])
    unit = model.node_vectors / np.linalg.norm(model.node_vectors, axis=1, keepdims=True)
    cosines = unit @ unit[model.node_ids.tolist().index("17")]
    rows = cli_json("neighbours", planted[1], 17, "--top", 4)["neighbours"]
    assert [row["node"] for row in rows] == model.node_ids[np.argsort(-cosines)[1:5]].tolist()
    assert rows[0]["similarity"] == pytest.approx(np.sort(cosines)[-2], abs=1e-5)
    busy = neighbours(model, 17, top=1000, min_events=40)
    assert 0 < len(busy) < 299 and min(row["events"] for row in busy) >= 40
    with pytest.raises(HpcdiffError, match="similar ids are '17'"):
        neighbours(model, "17 ")
