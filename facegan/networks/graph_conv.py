"""PyG's graph convolutions, applied to a batch of meshes that share one graph.

Each has `on_mesh`, which includes the ReLU. Its rows go vertex by vertex, (V·B, C).
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch_geometric.nn import FeaStConv, GATConv, GCNConv, GraphConv, SAGEConv

from facegan.geometry.graph import MeshGraph
from facegan.networks.pointwise import suits_onednn, tall_product

_CACHED_VALUES = 2**20
_FEAST_HEADS = 4  # with PyG's default of one, the attention is constant


class MeshConv(GraphConv):
    """PyG's `GraphConv`: W₁·x + W₂·(mean of the neighbours' x) + b.

    Calling it runs PyG's message passing, on any graph. `on_mesh` gives the same with one sparse product for the batch.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, aggr="mean")

    def on_mesh(self, features: Tensor, graph: MeshGraph, positions: Tensor | None = None) -> Tensor:
        """`features` (V·B, C) and `positions` (V·B, 3) stand for their concatenation, which is never built."""
        widths = [features.shape[1], 0 if positions is None else 3]
        own, own_rest = self.lin_root.weight.split(widths, dim=1)
        others, others_rest = self.lin_rel.weight.split(widths, dim=1)
        bias = self.lin_rel.bias
        total = self._mixed(features, own, others, graph)
        if positions is None:
            return total.add_(bias.to(total.dtype)).relu_()
        # A thin product costs a pass over the output however thin it is, so three of them are made one.
        thin = torch.cat([positions, graph.neighbour_mean(positions), torch.ones_like(positions[:, :1])], dim=1)
        return _add_product(total, thin, torch.cat([own_rest, others_rest, bias[:, None]], dim=1)).relu_()

    @staticmethod
    def _mixed(features: Tensor, own: Tensor, others: Tensor, graph: MeshGraph) -> Tensor:
        # Averaging and projecting commute, and projecting first averages no more channels than come out.
        if torch.onnx.is_in_onnx_export() or len(features) > graph.vertex_count:
            return _add_product(graph.neighbour_mean(tall_product(features, others)), features, own)
        # For a single mesh, one product gives both terms in alternate rows.
        return graph.own_plus_neighbour_mean(tall_product(features, torch.cat([own, others])).reshape(-1, len(own)))


class MessagePassingConv(nn.Module):
    """Any other PyG layer, run by PyG on the batch's edge list.

    The self-loops are put in the list here, since PyG's own way to add them waits for a GPU and doesn't export.
    """

    def __init__(
        self, layer: Callable[..., nn.Module], in_channels: int, out_channels: int, self_loops: bool = True
    ) -> None:
        super().__init__()
        options = {"add_self_loops": False} if self_loops else {}
        self.layer, self.self_loops = layer(in_channels, out_channels, **options), self_loops

    def on_mesh(self, features: Tensor, graph: MeshGraph, positions: Tensor | None = None) -> Tensor:
        """`features` (V·B, C), joined to `positions` (V·B, 3) if given -> (V·B, out_channels)."""
        inputs = features if positions is None else torch.cat([features, positions.to(features.dtype)], dim=1)
        edges = graph.batched_edges(features.shape[0] // graph.vertex_count, self.self_loops)
        return self.layer(inputs, edges).relu()


# The choices of `model.conv`. Each takes the numbers of input and output channels.
CONVOLUTIONS: dict[str, Callable[[int, int], nn.Module]] = {
    "graph": MeshConv,
    "sage": partial(MessagePassingConv, SAGEConv, self_loops=False),
    "gcn": partial(MessagePassingConv, GCNConv),
    "gat": partial(MessagePassingConv, GATConv),
    "feast": partial(MessagePassingConv, partial(FeaStConv, heads=_FEAST_HEADS)),
}


def meshes_at_a_time(meshes: Tensor, values_each: int) -> int:
    """A few meshes at a time stay in a CPU's cache. An accelerator takes them all."""
    return max(1, _CACHED_VALUES // values_each) if meshes.is_cpu else len(meshes)


def _add_product(total: Tensor, features: Tensor, weight: Tensor) -> Tensor:
    if suits_onednn(total):
        return total.add_(tall_product(features, weight))
    # In place, to save a pass over memory. Autocast leaves in-place operations alone, hence the casts.
    return total.addmm_(features.to(total.dtype), weight.T.to(total.dtype))
