"""Fitting the generative models to call records, and setting them beside the data."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from hpcdiff.aliases import PathLike
from hpcdiff.arguments import public
from hpcdiff.durations import in_time_unit
from hpcdiff.errors import require
from hpcdiff.gossip.day_fit import LeaderDays, fit_day_model
from hpcdiff.gossip.day_model import SHAPE, DayModel
from hpcdiff.gossip.days import UTC_OFFSET, Clock
from hpcdiff.gossip.detection import collect, find_trees, order, rules_and_reading
from hpcdiff.gossip.dgx import fit_dgx
from hpcdiff.gossip.fitted import KIND
from hpcdiff.gossip.propagations import Propagations
from hpcdiff.gossip.records import CallSource, read_calls
from hpcdiff.gossip.topology import TOPOLOGIES
from hpcdiff.gossip.tree_fit import Sample, fit_tree_model
from hpcdiff.gossip.tree_model import DEGREES, LAYERS
from hpcdiff.io.storage.hdf5 import create_file, open_file, read_parameters, to_json
from hpcdiff.parallel.exchange import to_root
from hpcdiff.parallel.world import Comm, joined
from hpcdiff.parameters import Parameter
from hpcdiff.report import Report
from hpcdiff.rng import stream_key
from hpcdiff.simulation.model import Batch, Runner

LEAST_TO_FIT = 100
SERIES = "data", "theory", "simulation"
RUNS = Parameter("runs", int, 10**6, "simulated runs of each model", low=1, high=10**8)

_RUNS_IN_A_BATCH = 2**20
_FREQUENT = 10  # RPIs of one size. Sizes seen once or twice lower R² even under the true model.
_SIZES = "model", "topology", "size", *SERIES


@dataclass(repr=False)
class GossipFit:
    """`models` holds the parameters of "day" and "tree", where there were RPIs enough to fit."""

    settings: dict[str, Any]
    seed: int
    report: Report
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The RPIs of each size that were found, and that theory and simulation expect.
    sizes: dict[str, list[Any]] = field(default_factory=lambda: {name: [] for name in _SIZES})

    def __repr__(self) -> str:
        return f"GossipFit({self.report['rpis']:,} RPIs, models: {', '.join(self.models) or '-'})"

    @public
    def save(self, path: PathLike) -> None:
        parameters = {**self.settings, "models": self.models}
        with create_file(path, KIND, parameters, self.seed) as file:
            file["report"], file["sizes"] = to_json(self.report), to_json(self.sizes)

    def _compare(self, model: str, topology: str, counts: np.ndarray) -> dict[str, float | None]:
        """Record data, theory and simulation, the rows of `counts`, and return their R²."""
        shown = np.flatnonzero((counts[0] > 0) | (counts[1] > 0.1))
        columns: list[Any] = [[model] * len(shown), [topology] * len(shown), shown.tolist()]
        for name, column in zip(_SIZES, [*columns, *counts[:, shown].tolist()], strict=True):
            self.sizes[name] += column
        return {
            "r2_theory": r_squared(counts[0], counts[1]),
            "r2_frequent": r_squared(counts[0] * (counts[0] >= _FREQUENT), counts[1]),
            "r2_simulation": r_squared(counts[0], counts[2]),
        }


@public
def fit_gossip(
    source: CallSource,
    *,
    runs: int = 10**6,
    seed: int = 0,
    utc_offset: float = 0.0,
    comm: Comm = None,
    **options: object,
) -> GossipFit:
    """Detect RPIs, fit both models, and simulate each `runs` times. Options: see detect_gossip."""
    (rules, reading), key = rules_and_reading(options), stream_key(seed, "gossip fit")
    runs, utc_offset = RUNS.checked(runs), UTC_OFFSET.checked(utc_offset)
    with joined(comm) as world:
        calls = read_calls(source, world, **reading)
        clock = Clock(calls.seconds("fitting"), utc_offset)
        ordered, records = order(world, calls, rules)
        found = collect(world, find_trees(world, ordered, calls, rules), calls, rules, records)
        leads = np.zeros(calls.codes, bool)
        leads[world.broadcast(found.leader_counts()[0])] = True
        placed = to_root(world, ordered.calls.compress(leads[ordered.calls["caller"]]))
        gap = in_time_unit(rules.gap, calls.time_unit) * clock.seconds
        del calls, ordered

        def fit() -> GossipFit:
            require(
                len(found) >= LEAST_TO_FIT,
                f"too few RPIs to fit: {len(found)} were found, and a fit needs {LEAST_TO_FIT}; "
                "try more records, a longer --gap, or lower --min-calls and --min-subscribers",
            )
            result = GossipFit(dict(found.settings), seed, Report(records, rpis=len(found)))
            limits = DayModel(
                gap=gap, min_calls=rules.min_calls, min_subscribers=rules.min_subscribers
            )
            result.report.update(
                sizes=_fit_sizes(result, found),
                day_model=_fit_days(result, found, LeaderDays(placed, clock, limits), key, runs),
                tree_model=_fit_trees(result, found, key, runs),
            )
            reason = result.report["tree_model"].get("reason")
            require(result.sizes["size"], f"too few RPIs to fit: {reason}")
            return result

        return world.on_root(fit)


@public
def load_gossip_fit(path: PathLike) -> GossipFit:
    with open_file(path, KIND) as file:
        settings = read_parameters(file)
        report, sizes = (json.loads(file[name][()]) for name in ("report", "sizes"))
        seed = int(file.attrs["seed"])
        return GossipFit(settings, seed, Report(report), settings.pop("models"), sizes)


def r_squared(observed: np.ndarray, expected: np.ndarray) -> float | None:
    """On log frequencies, over the sizes where both are above 0. It needs three such sizes."""
    both = (observed > 0) & (expected > 0)
    seen, told = np.log(observed[both]), np.log(expected[both])
    if len(seen) < 3 or not np.ptp(seen):
        return None
    return float(1 - np.mean((seen - told) ** 2) / seen.var())


def _too_few(count: int, what: str) -> dict[str, object]:
    return {"fitted": False, "reason": f"only {count} {what}; a fit needs {LEAST_TO_FIT}"}


def _fit_sizes(result: GossipFit, found: Propagations) -> dict[str, object]:
    least = found.sure_size
    sizes = found.rpis["subscribers"][found.rpis["subscribers"] >= least]
    if len(sizes) < LEAST_TO_FIT:
        return _too_few(len(sizes), f"RPIs have {least} or more subscribers")
    if not np.ptp(sizes):
        return {"fitted": False, "reason": "the RPIs all have one size"}
    dgx, data = fit_dgx(sizes, least), np.bincount(sizes)
    theory = len(sizes) * dgx.pmf(np.arange(len(data)))
    r2 = result._compare("dgx", "all", np.array([data, theory, np.full(len(data), np.nan)]))
    del r2["r2_simulation"]
    return {"fitted": True, "min_size": least, "mu": dgx.mu, "sigma": dgx.sigma, **r2}


def _fit_days(
    result: GossipFit, found: Propagations, days: LeaderDays, key: int, runs: int
) -> dict[str, object]:
    least, sizes = found.sure_size, found.rpis["subscribers"]
    sizes = sizes[
        (found.rpis["leader"] >= 0) & (sizes >= least) & (sizes <= days.rules.max_calls + 1)
    ]
    if min(len(sizes), len(days.calls)) < LEAST_TO_FIT:
        what = f"leaders' days gave a star-like RPI of {least} or more subscribers"
        return _too_few(min(len(sizes), len(days.calls)), what)
    model = fit_day_model(days)
    result.models["day"] = asdict(model)
    counts = np.zeros((3, model.max_calls + 2))
    counts[:2] = np.bincount(sizes, minlength=counts.shape[1]), model.expected_sizes()
    for batch in _batches(model, key, runs, ["sizes"]):
        counts[2, : batch.totals["sizes"].shape[1]] += batch.totals["sizes"][0]
    return {
        "fitted": True,
        "leader_days": len(days.calls),
        "rpis": len(sizes),
        "share_of_rpis": len(sizes) / len(found),
        **{parameter.name: getattr(model, parameter.name) for parameter in SHAPE},
        **result._compare("day", "with a leader", _scaled(counts)),
    }


def _fit_trees(result: GossipFit, found: Propagations, key: int, runs: int) -> dict[str, object]:
    sample = Sample(found)
    if len(sample.degrees) < LEAST_TO_FIT:
        return _too_few(len(sample.degrees), f"RPIs have {sample.min_size} or more subscribers")
    model = fit_tree_model(sample)
    result.models["tree"] = asdict(model)
    counts = np.zeros((3, len(TOPOLOGIES), model.max_size + 1))
    kept = [found.rpis[name][sample.admitted] for name in ("topology", "subscribers")]
    np.add.at(counts[0], tuple(kept), 1)
    counts[1] = model.class_chances()
    # Each admitted tree costs 1 / admitted draws, which a fit to large trees can make dear.
    admitted = 1 - model.size_chances(model.min_size - 1).sum()
    for batch in _batches(model, key, max(1, int(runs * min(1, 50 * admitted))), []):
        np.add.at(counts[2], (batch.scalars["topology"], batch.scalars["size"]), 1)
    counts = _scaled(counts)
    shares = counts.sum(axis=2) / len(sample.degrees)
    return {
        "fitted": True,
        "rpis": len(sample.degrees),
        "share_of_rpis": len(sample.degrees) / len(found),
        "min_size": model.min_size,
        "root_mu": model.root_mu,
        "root_sigma": model.root_sigma,
        "children": [
            {"depth": layer + 1, "degree_from": degree, "mu": mu, "sigma": sigma}
            for layer in range(LAYERS)
            for group, (degree, mu, sigma) in enumerate(
                zip(DEGREES, model.mu[layer], model.sigma[layer], strict=True)
            )
            if not group or mu != model.mu[layer][group - 1]
        ],
        "topologies": [
            {
                "topology": name,
                **dict(zip(SERIES, shares[:, code].tolist(), strict=True)),
                **result._compare("tree", name, counts[:, code]),
            }
            for code, name in enumerate(TOPOLOGIES)
        ],
    }


def _batches(model: Runner, key: int, runs: int, record: list[str]) -> Iterator[Batch]:
    for first in range(0, runs, _RUNS_IN_A_BATCH):
        yield model(key, first, min(_RUNS_IN_A_BATCH, runs - first), record)


def _scaled(counts: np.ndarray) -> np.ndarray:
    """Theory and simulation with as many RPIs in all as the data has."""
    return np.array([part * (counts[0].sum() / (part.sum() or 1)) for part in counts])
