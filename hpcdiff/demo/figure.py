"""The demo's figure: from bare cascades to the communities behind them."""

import numpy as np

from hpcdiff.aliases import Axes, Figure, PathLike
from hpcdiff.community.communities import Communities
from hpcdiff.community.figures import node_map
from hpcdiff.community.layout import Excerpt
from hpcdiff.io.storage.cascades import CascadeData
from hpcdiff.plots.figure import new_figure
from hpcdiff.rng import generator

_LEAST_RESPONSES = 6  # among the nodes shown, for a cascade to be shown


def draw(
    data: CascadeData, nodes: Excerpt, found: Communities, output: PathLike | None = None
) -> Figure:
    """`nodes` are grouped by their true blocks, which set the colours and nothing else."""
    rng = generator(0, "demo figure")
    shuffled = rng.permutation(len(nodes.rows))
    rows, colours = nodes.rows[shuffled], np.array([f"C{g}" for g in nodes.group[shuffled]])
    responded = np.zeros((len(data.cascades), len(rows)), bool)
    for column, row in enumerate(rows):
        responded[data.nodes.partner[slice(*data.nodes.offset[row : row + 2])], column] = True
    responded = rng.permutation(responded[responded.sum(axis=1) >= _LEAST_RESPONSES])
    community = found.labels[rows]
    home = [np.bincount(community[cascade]).argmax() for cascade in responded]
    by_cascade, by_node = np.argsort(home, kind="stable"), np.argsort(community, kind="stable")

    with new_figure(output, 3, size=(3.5, 3.9)) as (figure, (given, ordered, mapped)):
        _responses(given, responded, colours, "Input: who responded to what")
        sorted_responses = responded[by_cascade][:, by_node]
        _responses(ordered, sorted_responses, colours[by_node], "Sorted by the communities found")
        node_map(mapped, nodes, named=False)
        mapped.set_title("The learnt vectors, mapped", fontsize=11)
        figure.suptitle(
            f"{found.k} communities of {len(found.labels):,} nodes, "
            f"from {len(data.cascades):,} cascades and no network",
            fontweight="bold",
        )
        figure.supxlabel(
            f"{len(rows)} nodes of {len(nodes.names)} true blocks are shown, a colour to a block. "
            f"Adjusted Rand score over all nodes: {found.report['ars']:.3f}",
            fontsize=9.5,
            color="0.3",
        )
    return figure


def _responses(axes: Axes, responded: np.ndarray, colours: np.ndarray, title: str) -> None:
    cascade, node = np.nonzero(responded)
    axes.scatter(node, -cascade, s=1.1, c=colours[node], marker="s", linewidths=0)
    axes.set(xticks=[], yticks=[], xlabel="nodes", ylabel="cascades", xmargin=0.01, ymargin=0.01)
    axes.spines[:].set(visible=True, color="0.8")
    axes.set_title(title, fontsize=11)
