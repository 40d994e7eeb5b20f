"""The sweep engine's models, an import each. GOSSIP_DAY is the model called gossip-day."""

from typing import TYPE_CHECKING

from hpcdiff.lazy import deferred_imports
from hpcdiff.simulation.model import MODELS

if TYPE_CHECKING:
    # isort: off
    from hpcdiff.spread.cascade_models import IC as IC, ASIC as ASIC, LT as LT
    from hpcdiff.spread.rumour_model import RUMOUR as RUMOUR
    from hpcdiff.topics.model import TOPICS as TOPICS
    from hpcdiff.tbasic.simulation import TBASIC as TBASIC
    from hpcdiff.gossip.day_model import GOSSIP_DAY as GOSSIP_DAY
    from hpcdiff.gossip.tree_model import GOSSIP_TREE as GOSSIP_TREE


def register_models() -> None:
    for name, load in deferred_imports(__file__).items():
        MODELS[name.lower().replace("_", "-")] = load
