"""The file that `gossip fit` writes, as the two generative models read it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hpcdiff.errors import require
from hpcdiff.io.storage.hdf5 import open_file, read_parameters
from hpcdiff.parameters import Parameter, path_like

KIND = "gossip-model"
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
