"""Learn, predict and simulate how information spreads."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that a training rank imports only what training needs.
_HOMES = {
    "HpcdiffError": "errors",
    "CascadeData": "io.cascades",
    "import_data": "io.sources",
    "read_cascades": "io.sources",
    "export": "io.export",
    "info": "io.export",
    "simulate": "simulation.engine",
    "sweep": "simulation.engine",
    "generate_sbm": "simulation.sbm",
    "CascadeEmbedding": "embedding.estimator",
    "PairwiseEmbedding": "embedding.estimator",
    "strongest_edges": "embedding.network",
    "rank_influence": "embedding.network",
    "Model": "embedding.model",
    "load_model": "embedding.model",
    "train": "embedding.training",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hpcdiff' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hpcdiff.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
