"""Learn, predict and simulate how information spreads."""

from typing import TYPE_CHECKING

from hpcdiff.lazy import deferred_imports
from hpcdiff.models import register_models
from hpcdiff.version import __version__ as __version__

# Names load on first use, so that a training rank imports only what training needs.
if TYPE_CHECKING:
    from hpcdiff.cli.scripting import job_script as job_script
    from hpcdiff.community.communities import communities as communities
    from hpcdiff.community.learning import agreement_by_epoch as agreement_by_epoch
    from hpcdiff.community.neighbours import neighbours as neighbours
    from hpcdiff.contents import export as export, info as info
    from hpcdiff.description.describe import describe as describe
    from hpcdiff.description.power_law import fit_power_law as fit_power_law
    from hpcdiff.embedding.estimator import (
        CascadeEmbedding as CascadeEmbedding,
        PairwiseEmbedding as PairwiseEmbedding,
    )
    from hpcdiff.embedding.model import Model as Model, load_model as load_model
    from hpcdiff.embedding.network import (
        rank_influence as rank_influence,
        strongest_edges as strongest_edges,
    )
    from hpcdiff.embedding.training import train as train
    from hpcdiff.errors import HpcdiffError as HpcdiffError
    from hpcdiff.figures import plot as plot
    from hpcdiff.forecast.adoption.prediction import predict_next as predict_next
    from hpcdiff.forecast.virality.estimator import ViralityPredictor as ViralityPredictor
    from hpcdiff.forecast.virality.evaluation import evaluate_virality as evaluate_virality
    from hpcdiff.gossip.analysis import analyse_gossip as analyse_gossip
    from hpcdiff.gossip.detection import detect_gossip as detect_gossip
    from hpcdiff.gossip.dgx import DGX as DGX, fit_dgx as fit_dgx
    from hpcdiff.gossip.figures import plot_gossip as plot_gossip
    from hpcdiff.gossip.fitting import fit_gossip as fit_gossip, load_gossip_fit as load_gossip_fit
    from hpcdiff.gossip.generator import generate_calls as generate_calls
    from hpcdiff.gossip.propagations import Propagations as Propagations
    from hpcdiff.gossip.records import (
        Calls as Calls,
        import_calls as import_calls,
        read_calls as read_calls,
    )
    from hpcdiff.graphs.graph import Graph as Graph
    from hpcdiff.graphs.sources import load_graph as load_graph
    from hpcdiff.hpc.diagnosis import doctor as doctor
    from hpcdiff.hpc.figures import plot_bench as plot_bench
    from hpcdiff.hpc.planner import plan_ranks as plan_ranks
    from hpcdiff.hpc.projection import Machine as Machine
    from hpcdiff.hpc.studies import bench as bench
    from hpcdiff.io.sources import import_data as import_data, read_cascades as read_cascades
    from hpcdiff.io.storage.cascades import CascadeData as CascadeData
    from hpcdiff.io.storage.truth import read_truth as read_truth
    from hpcdiff.network.inference import (
        InferredNetwork as InferredNetwork,
        infer_network as infer_network,
    )
    from hpcdiff.report import Report as Report
    from hpcdiff.simulation.engine import simulate as simulate, sweep as sweep
    from hpcdiff.simulation.results import Results as Results, read_results as read_results
    from hpcdiff.spread.rumour import never_told_limit as never_told_limit
    from hpcdiff.spread.sbm import generate_sbm as generate_sbm
    from hpcdiff.targeting.blocking import choose_blockers as choose_blockers
    from hpcdiff.targeting.picks import Picks as Picks
    from hpcdiff.targeting.seeds import choose_seeds as choose_seeds
    from hpcdiff.tbasic.corpus import read_corpus as read_corpus
    from hpcdiff.tbasic.estimator import TBasic as TBasic
    from hpcdiff.tbasic.evaluation import evaluate_tbasic as evaluate_tbasic
    from hpcdiff.tbasic.extraction import (
        extract_cascades as extract_cascades,
        extract_network as extract_network,
        extract_ties as extract_ties,
    )
    from hpcdiff.tbasic.generator import generate_posts as generate_posts
    from hpcdiff.topics.analysis import (
        TopicAnalysis as TopicAnalysis,
        analyse_topics as analyse_topics,
    )
    from hpcdiff.topics.figures import plot_topics as plot_topics
    from hpcdiff.topics.model import topic_mean_field as topic_mean_field
else:
    _PUBLIC = deferred_imports(__file__)
    __all__ = sorted(_PUBLIC)

    def __getattr__(name: str) -> object:
        if name not in _PUBLIC:
            raise AttributeError(f"module 'hpcdiff' has no attribute {name!r}")
        return _PUBLIC[name]()

    def __dir__() -> list[str]:
        return __all__


register_models()
