"""Learn, predict and simulate how information spreads."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that a training rank imports only what training needs.
_EXPORTS = {
    "errors": ["HpcdiffError"],
    "io.cascades": ["CascadeData"],
    "contents.files": ["export", "info"],
    "io.sources": ["import_data", "read_cascades"],
    "embedding.estimator": ["CascadeEmbedding", "PairwiseEmbedding"],
    "embedding.model": ["Model", "load_model"],
    "embedding.network": ["rank_influence", "strongest_edges"],
    "embedding.training": ["train"],
    "analysis.communities": ["communities"],
    "analysis.describe": ["describe"],
    "analysis.learning": ["agreement_by_epoch"],
    "analysis.power_law": ["fit_power_law"],
    "analysis.neighbours": ["neighbours"],
    "analysis.virality.estimator": ["ViralityPredictor"],
    "analysis.virality.evaluation": ["evaluate_virality"],
    "analysis.topic_graphs": ["TopicAnalysis", "analyse_topics"],
    "simulation.rumour": ["never_told_limit"],
    "simulation.topics": ["topic_mean_field"],
    "simulation.engine": ["simulate", "sweep"],
    "simulation.graph": ["Graph"],
    "simulation.graph_sources": ["load_graph"],
    "simulation.results": ["Results", "read_results"],
    "simulation.sbm": ["generate_sbm", "read_truth"],
    "tbasic.corpus": ["read_corpus"],
    "tbasic.estimator": ["TBasic"],
    "tbasic.evaluation": ["evaluate_tbasic"],
    "tbasic.extraction": ["extract_cascades", "extract_network", "extract_ties"],
    "tbasic.generator": ["generate_posts"],
    "gossip.analysis": ["analyse_gossip"],
    "gossip.detection": ["detect_gossip"],
    "gossip.dgx": ["DGX", "fit_dgx"],
    "gossip.fitting": ["fit_gossip", "load_gossip_fit"],
    "gossip.generator": ["generate_calls"],
    "gossip.propagations": ["Propagations"],
    "gossip.records": ["Calls", "import_calls", "read_calls"],
    "cluster.diagnosis": ["doctor"],
    "cluster.planner": ["plan_ranks"],
    "cluster.projection": ["Machine"],
    "cluster.scripts": ["job_script"],
    "cluster.studies": ["bench"],
    "plots.files": ["plot"],
    "plots.gossip": ["plot_gossip"],
    "plots.scaling": ["plot_bench"],
    "plots.topics": ["plot_topics"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hpcdiff' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hpcdiff.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
