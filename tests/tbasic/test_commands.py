import csv

import pytest
from support import ROOT, cli_error, cli_json

FILES = "--posts", "posts.csv", "--follows", "follows.csv"


def read_rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_from_generated_files_to_a_plotted_forecast(tmp_path):
    def run(*args):
        return cli_json(*args, cwd=tmp_path)

    made = run("generate", "posts", "--users", 800, "--topics", 4, "--weight", "h=0", "-o", ".")
    assert made["true_weights"]["H"] == 0
    fit = run("tbasic", "fit", *FILES, "--topics", "topics.csv", "--bin", "12h", "-o", "m.h5")
    assert len(fit["coefficients"]) == 14
    assert all(row["low"] < row["weight"] < row["high"] for row in fit["coefficients"])
    assert run("info", "m.h5")["weights"]["H"] == fit["coefficients"][-1]["weight"]
    outputs = "-o", "f.csv", "--figure", "f.png"
    forecast = run("tbasic", "predict", "m.h5", *FILES, "--topic", made["last_topic"], *outputs)
    assert (forecast["bin"], forecast["adjustment"]) == ("12h", fit["adjustment"])
    written = [float(row["volume"]) for row in read_rows(tmp_path / "f.csv")]
    assert written == [row["volume"] for row in forecast["bins"]]
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")
    assert run("tbasic", "cascades", *FILES, "-o", "c.csv")["rows"] == fit["adoptions"]
    assert run("import", "c.csv", "-o", "c.h5")["events"] == fit["adoptions"]


@pytest.mark.mpi
def test_results_are_the_same_on_any_number_of_ranks(folder, made):
    topic = made.topics["topic"][3]
    for command in ["predict", "fitted.h5", "--topic", topic], ["evaluate", "--runs", 20]:
        alone, shared = (cli_json("tbasic", *command, *FILES, cwd=folder, ranks=n) for n in (1, 3))
        assert alone == shared
    assert {"gain_volume", "gain_dynamics"} <= alone.keys()


@pytest.mark.mpi
def test_an_unknown_topic_stops_every_rank(folder):
    args = "tbasic", "predict", "fitted.h5", *FILES, "--topic", "none"
    assert "'none' has no posts" in cli_error(*args, cwd=folder, ranks=2)


def test_the_sweep_file_runs(tmp_path):
    args = "sweep", ROOT / "jobs/tbasic.toml", "--runs", 5, "-o", "s.h5", "--figure", "s.png"
    assert cli_json(*args, cwd=tmp_path)["points"] == 6


def test_a_users_own_posts_are_never_replaced(tmp_path):
    (tmp_path / "posts.csv").write_text("mine")
    assert "was not generated" in cli_error("generate", "posts", "-o", tmp_path)
    assert (tmp_path / "posts.csv").read_text() == "mine"
