"""The file that `gossip fit` writes, as the two generative models read it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hpcdiff.errors import require
from hpcdiff.io.storage.hdf5 import open_file, read_parameters
from hpcdiff.io.storage.inspection import Inspection, declare_kind
from hpcdiff.parameters import Parameter, path_like

_COUNT = range(1, 2**31)
_MODELS = {
    "day": {
        **dict.fromkeys(("calls_mu", "calls_sigma", "duration_mu", "duration_sigma", "gap"), float),
        **dict.fromkeys(("gap_mu", "gap_mu_slope", "gap_sigma", "gap_sigma_slope"), float),
        **dict.fromkeys(("max_calls", "min_calls", "min_subscribers"), _COUNT),
    },
    "tree": {
        "mu": [[float]],
        "sigma": [[float]],
        **dict.fromkeys(("root_mu", "root_sigma"), float),
        **dict.fromkeys(("min_size", "max_size", "max_depth"), _COUNT),
    },
}


def _declaration(file: Inspection) -> None:
    held = file.document("parameters", {"models": {}})["models"]
    file.document("parameters", {"models": {name: _MODELS.get(name, {}) for name in held}})
    file.document("report", {"rpis": int})
    series = {name: [(float, None)] for name in ("size", "data", "theory", "simulation")}
    sizes = file.document("sizes", {"model": [str], "topology": [str], **series})
    require(len(set(map(len, sizes.values()))) == 1, "the columns of sizes differ in length")


KIND = declare_kind("gossip-model", _declaration)
FITTED = Parameter("fitted", object, None, "a file from `gossip fit`, which replaces the defaults")


def fitted_values(source: object, model: str) -> dict[str, Any]:
    """One model's parameters from a file or from what `fit_gossip` returned."""
    if hasattr(source, "models"):
        models = source.models
    else:
        with open_file(replace(FITTED, type=path_like).checked(source), KIND) as file:
            models = read_parameters(file)["models"]
    require(model in models, f"that fit has no {model} model: there were too few RPIs for one")
    return models[model]


def overridable(
    defaults: Mapping[str, object], name: str, text: str, kind: object = float, **limits: Any
) -> Parameter:
    """A parameter whose default gives way to a fitted value."""
    return Parameter(name, kind, None, f"{text} (default: {defaults[name]})", **limits)


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: v for name, v in values.items() if v is not None and name != "fitted"}
