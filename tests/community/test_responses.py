"""A model file lists no responses, so `communities` looks for them."""

import h5py
import numpy as np
import pytest
from support import ROOT, cli_json

import hpcdiff
from hpcdiff import HpcdiffError, communities


def lists_responses(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
    return any("partner" in name for name in names)


def test_raw_files_are_read_again_until_they_move_or_change(planted, tmp_path, monkeypatch):
    raw, model = tmp_path / "events.csv", tmp_path / "model.h5"
    hpcdiff.export(planted[0], raw)
    raw.write_text("a,b,c\n" + raw.read_text().partition("\n")[2])
    reading = {"cascade_column": "a", "node_column": "b", "time_column": "c"}
    monkeypatch.chdir(tmp_path)
    hpcdiff.train("events.csv", model, dim=2, **reading)
    monkeypatch.chdir(tmp_path.parent)
    corrected, alone = communities(model, 6), communities(model, 6, vectors_only=True)
    assert not lists_responses(model) and not np.array_equal(corrected.labels, alone.labels)
    assert np.array_equal(corrected.labels, communities(model, 6, data=raw, **reading).labels)
    with pytest.raises(HpcdiffError, match="also an input"):
        communities(model, output=raw)

    moved = raw.rename(tmp_path / "moved.csv")
    for text in None, moved.read_text() + "new,0,1\n", "unreadable\n":
        if text:
            raw.write_text(text)
        found = communities(model, 6)
        assert np.array_equal(found.labels, alone.labels)
        assert not found.report["corrected_by_responses"]
        assert "moved or changed" in found.report["responses"]
    flags = "--cascade-column", "a", "--node-column", "b", "--time-column", "c"
    assert cli_json("communities", model, "--data", moved, *flags)["corrected_by_responses"]


@pytest.mark.parametrize("kind", [hpcdiff.CascadeEmbedding, hpcdiff.PairwiseEmbedding])
def test_a_model_in_memory_keeps_the_responses_and_never_saves_them(kind, planted, tmp_path):
    fitted = kind(dim=2, epochs=3).fit(hpcdiff.read_cascades(planted[0]))
    assert np.array_equal(
        communities(fitted.model_, 6).labels, communities(fitted, 6, data=planted[0]).labels
    )
    fitted.save(path := tmp_path / "model.h5")
    assert not lists_responses(path) and "--data" in communities(path).report["responses"]


def test_a_format_1_model_uses_its_own_but_is_saved_without(tmp_path):
    old = ROOT / "tests/stored/1/model.h5"
    found = communities(old, 3)
    assert found.report["responses"] == "from the model file"
    assert np.array_equal(found.labels, communities(old, 3, data=old.with_stem("cascades")).labels)
    hpcdiff.load_model(old).save(path := tmp_path / "model.h5")
    assert not lists_responses(path)
    assert np.array_equal(
        communities(path, 3).labels, communities(old, 3, vectors_only=True).labels
    )
