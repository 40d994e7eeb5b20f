import json

import matplotlib
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from support import cli_json, run_python

import hpcdiff
from hpcdiff import HpcdiffError
from hpcdiff.community.layout import ModelView
from hpcdiff.figures import plot

WITHOUT_EXTRAS = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("igraph", "pandas", "networkx", "powerlaw", "mpi4py"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
from hpcdiff.cli.main import main
sys.exit(main())
"""


def drawn_text(tmp_path, source, figure=None, **options):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot(source, tmp_path / "figure.svg", figure, **options)
    return (tmp_path / "figure.svg").read_text()


def test_the_kind_of_file_chooses_the_figures(planted, tmp_path):
    data, model = planted
    text = drawn_text(tmp_path, model)
    assert all(title in text for title in ("Distances between", "Multidimensional", "Training"))
    text = drawn_text(tmp_path, data, labels=data)
    assert all(title in text for title in ("Sizes", "Growth", "power law", "Crossing groups"))
    assert "adjusted Rand score" in drawn_text(tmp_path, data, "agreement")


def test_a_figure_is_returned_and_needs_no_path(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert plot(planted[0], figure="sizes").axes[0].get_title() == "Sizes"
    assert plot(planted[1], figure="training").axes[0].get_title() == "Training"
    assert not list(tmp_path.iterdir())


def test_command_draws_a_sweep(tmp_path):
    sweep, picture = tmp_path / "sweep.h5", tmp_path / "sweep.pdf"
    cli_json("simulate", "rumour", "--graph", "complete:30", "--runs", 20, "-o", sweep)
    cli_json("plot", sweep, "-o", picture)
    assert picture.read_bytes().startswith(b"%PDF")


def test_labels_stay_text(planted, tmp_path):
    labels = {node: "$x^$" if node < 50 else "other" for node in range(100)}
    assert "$x^$" in drawn_text(tmp_path, hpcdiff.load_model(planted[1]), "map", labels=labels)


def test_cascades_of_one_moment_can_be_drawn(tmp_path):
    data = {"cascade": [1, 1, 2], "node": ["a", "b", "a"], "time": [3, 3, 4]}
    assert "lasts no time" in drawn_text(tmp_path, data)
    assert "Training" in drawn_text(tmp_path, hpcdiff.CascadeEmbedding(dim=1, epochs=2).fit(data))


def test_the_map_keeps_distances(planted):
    nodes = ModelView(planted[1], labels=planted[0], nodes=120).excerpt
    assert np.bincount(nodes.group).tolist() == [20] * 6
    assert nodes.distances == pytest.approx(squareform(pdist(nodes.vectors, "cosine")), abs=1e-5)
    assert np.corrcoef(pdist(nodes.map()), pdist(nodes.vectors, "cosine"))[0, 1] > 0.7


@pytest.mark.parametrize(
    ("which", "options", "message"),
    [
        (1, {"figure": "sizes"}, "use distances, map, training"),
        (1, {"figure": "agreement"}, "give it the data"),
        (1, {"time_unit": "s"}, "--time-unit does not apply"),
        (1, {"nodes": 10**6}, "from 2 to"),
        (0, {"figure": "crossing"}, "--groups"),
        (0, {"lables": {}}, "did you mean labels"),
        (1, {"nodes": "many"}, "nodes must be a whole number"),
        (0, {"k": 3}, "-k does not apply"),
    ],
)
def test_what_does_not_apply_is_refused(planted, tmp_path, which, options, message):
    with pytest.raises(HpcdiffError, match=message):
        plot(planted[which], tmp_path / "figure.png", **options)
    assert not list(tmp_path.iterdir())


def test_demo_needs_no_extras(tmp_path):
    result = run_python("-c", WITHOUT_EXTRAS, "demo", "-o", tmp_path, "--json")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["ars"] > 0.96 and report["communities"] == 100
    assert (tmp_path / "communities.png").read_bytes().startswith(b"\x89PNG")
