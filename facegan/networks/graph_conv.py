"""PyG's `GraphConv` for a batch of meshes that share one graph."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear

from facegan.geometry.graph import MeshGraph

_CACHED_VALUES = 2**20


class MeshConv(nn.Module):
    """W₁·x + W₂·(mean of the neighbours' x) + b, with `GraphConv`'s names for the weights.

    `on_mesh` gives that, and the ReLU after it, with one sparse product for the batch. Its rows go vertex by vertex,
    (V·B, C), which makes that a plain matrix product.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.lin_rel = nn.Linear(in_channels, out_channels)
        self.lin_root = nn.Linear(in_channels, out_channels, bias=False)

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        """PyG's own layer with these weights, for any graph: (N, C) and an edge list (2, E)."""
        from torch_geometric.nn import GraphConv  # slow to import, and `on_mesh` doesn't need it

        layer = GraphConv(self.in_channels, self.out_channels, aggr="mean")
        return torch.func.functional_call(layer, dict(self.named_parameters()), (features, edges), strict=True)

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
            return _add_product(graph.neighbour_mean(linear(features, others)), features, own)
        # For a single mesh, one product gives both terms in alternate rows.
        return graph.own_plus_neighbour_mean(_tall_product(features, torch.cat([own, others])).reshape(-1, len(own)))


def meshes_at_a_time(meshes: Tensor, values_each: int) -> int:
    """A few meshes at a time stay in a CPU's cache. An accelerator takes them all."""
    return max(1, _CACHED_VALUES // values_each) if meshes.is_cpu else len(meshes)


def _tall_product(features: Tensor, weight: Tensor) -> Tensor:
    """`linear`. In float32 a CPU hands that to MKL, which on AMD's is half as fast as oneDNN's 1×1 convolution."""
    if not (features.is_cpu and features.dtype == torch.float32 and torch.backends.mkldnn.is_available()):
        return linear(features, weight)
    # The dilation changes nothing, but without it torch doesn't choose oneDNN on one thread.
    row = features[None, None].permute(0, 3, 1, 2)
    return conv2d(row, weight[..., None, None], dilation=2).permute(0, 2, 3, 1).flatten(0, 2)


def _add_product(total: Tensor, features: Tensor, weight: Tensor) -> Tensor:
    # In place, to save a pass over memory. Autocast leaves in-place operations alone, hence the casts.
    return total.addmm_(features.to(total.dtype), weight.T.to(total.dtype))
