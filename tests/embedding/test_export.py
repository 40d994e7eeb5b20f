import numpy as np
import pandas as pd
import pytest
from support import cli_error, cli_json

from hpcdiff import export, info, load_model, train

IDS = ["007", "-5", 'é"x', "1e3"]


def trained(path, ids=IDS, **options):
    events = {"cascade": [1, 1, 2, 2], "node": ids, "time": [0, 1, 2, 3]}
    train(events, path, dim=3, epochs=2, **options)
    return path


def test_word2vec_text_holds_the_exact_vectors(tmp_path):
    model = load_model(trained(tmp_path / "model.h5"))
    cli_json("export", "model.h5", "-o", "vectors.txt", cwd=tmp_path)
    header, *rows = map(str.split, (tmp_path / "vectors.txt").read_text().splitlines())
    assert header == ["4", "3"]
    assert [row[0] for row in rows] == model.node_ids.tolist()
    assert np.array_equal(np.array([row[1:] for row in rows], np.float32), model.node_vectors)


def test_word2vec_text_refuses_an_id_that_it_would_split(tmp_path):
    trained(tmp_path / "model.h5", ["a", "b", "c", "two words"])
    assert "two words" in cli_error("export", "model.h5", "-o", "vectors.txt", cwd=tmp_path)
    assert not (tmp_path / "vectors.txt").exists()


@pytest.mark.parametrize(
    ("model", "table", "array"),
    [("cascade", None, "nodes/vector"), ("pairwise", "influence", "nodes/influence")],
)
def test_tables_hold_the_ids_and_vectors(model, table, array, tmp_path):
    path = trained(tmp_path / "model.h5", model=model)
    export(path, tmp_path / "out.parquet", table)
    frame = pd.read_parquet(tmp_path / "out.parquet").set_index("node")
    assert sorted(frame.index) == sorted(IDS)
    assert np.array_equal(frame, load_model(path).arrays[array])


def test_a_checkpoint_shows_its_progress(tmp_path):
    trained(tmp_path / "model.h5", max_time="0s")
    summary = info(tmp_path / "model.h5.checkpoint")
    assert (summary["kind"], summary["epochs"], summary["tables"]) == ("checkpoint", 1, ["history"])
