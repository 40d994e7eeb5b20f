import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import zeta
from support import cli_error, cli_json

from hpcdiff.description.describe import describe
from hpcdiff.description.power_law import fit_power_law, tail_chances

CASCADES = {"a": "uvwxyz", "b": "uv", "c": "xu", "d": "z", "e": "uvwqr"}
EVENTS = [(c, n, 60.0 * t) for c, nodes in CASCADES.items() for t, n in enumerate(nodes)]
TABLE = dict(zip(("cascade", "node", "time"), map(list, zip(*EVENTS, strict=True)), strict=True))
GROUPS = dict.fromkeys("uvwqr", "north") | dict.fromkeys("xy", "south")


def plain_fit(counts):
    fits = []
    for xmin in np.unique(counts)[:-1]:
        tail = np.sort(counts[counts >= xmin])
        if len(tail) >= 50:
            alpha = minimize_scalar(
                lambda a, t=tail: a * np.log(t).mean() + np.log(zeta(a, t[0])),
                bounds=(1.01, 80),
                options={"xatol": 1e-8},
            ).x
            every = np.arange(xmin, tail[-1] + 1)
            fitted = 1 - zeta(alpha, every + 1) / zeta(alpha, xmin)
            seen = np.searchsorted(tail, every, side="right") / len(tail)
            fits.append((np.abs(fitted - seen).max(), xmin, alpha))
    return min(fits)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.zipf(2.3, 3000),
        lambda rng: 1 + rng.poisson(30, 2000),
        lambda rng: 1 + rng.lognormal(2, 1, 1000).astype(int),
    ],
)
def test_fit_equals_the_plain_definition(draw):
    counts = draw(np.random.default_rng(0))
    law = fit_power_law(counts, bootstraps=0)
    assert (law.ks_distance, law.xmin, law.alpha) == pytest.approx(plain_fit(counts), rel=1e-3)


def test_p_values_are_spread_out_for_true_power_laws_and_small_otherwise():
    rng = np.random.default_rng(1)
    laws = [fit_power_law(rng.zipf(2.2, 1000), bootstraps=60, seed=seed) for seed in range(40)]
    assert np.median([law.alpha for law in laws]) == pytest.approx(2.2, abs=0.05)
    assert 0.35 < np.mean([law.p_value for law in laws]) < 0.65
    assert fit_power_law(rng.integers(1, 40, 5000), bootstraps=100).verdict == "ruled out"


def test_tail_chances_equal_the_zeta_distribution():
    expected = np.arange(3, 8) ** -1.7 / zeta(1.7, 3)
    assert tail_chances(1.7, 3, 2048)[:5] == pytest.approx(expected, rel=1e-6)


def test_too_little_gives_no_fit():
    assert fit_power_law(np.arange(1, 30)) is None
    assert fit_power_law(np.full(500, 3)) is None


def test_a_small_table_by_hand():
    described = describe(TABLE, groups=GROUPS, time_unit="s")
    report = described.report
    assert (report["events"], report["cascades"], report["nodes"]) == (16, 5, 8)
    assert report["size"] == {"mean": 3.2, "least": 1, "median": 2, "90%": 6, "99%": 6, "most": 6}
    assert (report["time_unit"], report["duration"]["most"]) == ("m", 5)
    largest = {"cascade": "a", "size": 6, "time_to_half": 2, "duration": 5}
    assert report["largest_cascades"][0] == largest
    assert report["busiest_nodes"][0] == {"node": "u", "reports": 4}
    reached = np.floor(described.growth_times + 1e-6) + 1
    assert described.growth["next 40%"] == pytest.approx((reached + np.minimum(reached, 5)) / 2)

    crossing = report["crossing"]
    assert (crossing["cascades_with_labels"], crossing["share_crossing"]) == (4, 0.5)
    staying = np.mean([(11 / 14) ** n + (3 / 14) ** n for n in (5, 2, 2, 5)])
    assert crossing["share_crossing_by_chance"] == pytest.approx(1 - staying)
    assert [row["mean_size"] for row in crossing["by_groups_reached"]] == [3.5, 4]
    assert [row["mean_size"] for row in crossing["by_first_5_reports"]] == [5, 6]
    homes = [(row["group"], row["share_crossing"]) for row in crossing["by_first_group"]]
    assert homes == [("north", 1 / 3), ("south", 1)]


def test_command_reads_raw_files_and_draws(tmp_path):
    events, groups, picture = (tmp_path / name for name in ("events.csv", "groups.csv", "d.png"))
    events.write_text("cascade,node,time\n" + "".join(f"{c},{n},{t}\n" for c, n, t in EVENTS))
    groups.write_text("site,region\n" + "".join(f"{n},{g}\n" for n, g in GROUPS.items()))
    report = cli_json("describe", events, "--groups", groups, "-o", picture)
    assert report["crossing"]["share_crossing"] == 0.5
    assert report["time_unit"] is None
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert ".png" in cli_error("describe", events, "-o", tmp_path / "d.csv")
