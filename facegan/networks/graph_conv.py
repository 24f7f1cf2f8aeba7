"""PyG's `GraphConv` for a batch of meshes that share one graph."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch_geometric.nn import GraphConv

from facegan.geometry.graph import MeshGraph


class MeshConv(GraphConv):
    """W₁·x + W₂·(mean of the neighbours' x) + b.

    Calling it on an edge list works as in PyG. `on_mesh` gives the same, and the ReLU after it, with one sparse
    product for the batch. Its rows go vertex by vertex, (V·B, C), which makes that a plain matrix product.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, aggr="mean")

    def on_mesh(self, parts: Sequence[Tensor], graph: MeshGraph, positions: Tensor | None = None) -> Tensor:
        """`parts` (V·B, Ci), then `positions` (V·B, 3), stand for their concatenation, which is never built."""
        widths = [*(part.shape[1] for part in parts), 0 if positions is None else 3]
        *own, own_rest = self.lin_root.weight.split(widths, dim=1)
        *others, others_rest = self.lin_rel.weight.split(widths, dim=1)
        bias = self.lin_rel.bias
        # Averaging and projecting commute, and projecting first averages no more channels than come out.
        total = graph.neighbour_mean(_add_products(linear(parts[0], others[0]), parts[1:], others[1:]))
        total = _add_products(total, parts, own)
        if positions is None:
            return total.add_(bias).relu_()
        # A thin product costs a pass over the output however thin it is, so three of them are made one.
        thin = torch.cat([positions, graph.neighbour_mean(positions), torch.ones_like(positions[:, :1])], dim=1)
        return _add_products(total, [thin], [torch.cat([own_rest, others_rest, bias[:, None]], dim=1)]).relu_()


def _add_products(total: Tensor, parts: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
    # In place, to save passes over memory. Autocast leaves in-place operations alone, hence the casts.
    for part, weight in zip(parts, weights, strict=True):
        total.addmm_(part.to(total.dtype), weight.T.to(total.dtype))
    return total
