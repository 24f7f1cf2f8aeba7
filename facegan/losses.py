"""The reconstruction losses. Meshes are (B, V, 3) in millimetres; each loss is a mean over the batch."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import softplus

from facegan.geometry.graph import MeshGraph, soft_length
from facegan.geometry.neighbours import NeighbourSearch, gather_points


@dataclass(frozen=True)
class Pairs:
    """The nearest point each way between a prediction and the truth."""

    in_truth: Tensor  # (B, V) for each predicted vertex
    in_prediction: Tensor  # (B, N) for each true one

    @classmethod
    def find(cls, predicted: Tensor, truth: NeighbourSearch) -> "Pairs":
        own = NeighbourSearch(predicted)
        return cls(truth.nearest(own), own.nearest(truth))

    def both_ways(self, predicted: Tensor, truth: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Per-vertex values of each side, beside those of their partners."""
        return [(predicted, gather_points(truth, self.in_truth)), (truth, gather_points(predicted, self.in_prediction))]


def chamfer(predicted: Tensor, truth: Tensor, pairs: Pairs) -> Tensor:
    """The mean distance to the nearest point, each way, summed."""
    there, back = (vertex_distance(*pair) for pair in pairs.both_ways(predicted, truth))
    return there + back


def chamfer_squared(predicted: Tensor, truth: Tensor, pairs: Pairs) -> Tensor:
    """The mean squared distance to the nearest point, each way, summed."""
    there, back = (_mean_square(a - b) for a, b in pairs.both_ways(predicted, truth))
    return there + back


def normal(predicted_normals: Tensor, true_normals: Tensor, pairs: Pairs) -> Tensor:
    """Minus the mean |cos| between the normals of nearest pairs, each way, summed: -2 at best."""
    there, back = ((a * b).sum(-1).abs().mean() for a, b in pairs.both_ways(predicted_normals, true_normals))
    return -there - back


def laplacian(before: Tensor, after: Tensor, graph: MeshGraph) -> Tensor:
    """The squared change, across a block, in each vertex's offset from the mean of its neighbours."""
    return _mean_square(graph.laplacian(after - before))


def edge_length(vertices: Tensor, graph: MeshGraph, weights: Tensor) -> Tensor:
    """Squared edge length. Vertices gather where `weights` (E,) are high."""
    return (graph.edge_vectors(vertices).square().sum(-1) * weights).mean()


def edge_mismatch(vertices: Tensor, truth: Tensor, graph: MeshGraph) -> Tensor:
    """The squared difference from the true edge lengths, for meshes whose vertices correspond."""
    return (soft_length(graph.edge_vectors(vertices)) - soft_length(graph.edge_vectors(truth))).square().mean()


def vertex_distance(predicted: Tensor, truth: Tensor) -> Tensor:
    """The mean distance between corresponding points."""
    return soft_length(predicted - truth).mean()


def adversarial(generated_logits: Tensor) -> Tensor:
    """The generator's non-saturating loss."""
    return softplus(-generated_logits).mean()


def discrimination(true_logits: Tensor, generated_logits: Tensor) -> Tensor:
    """The discriminator's cross-entropy: 2 ln 2 when it can't tell."""
    return softplus(-true_logits).mean() + softplus(generated_logits).mean()


def _mean_square(vectors: Tensor) -> Tensor:
    return vectors.square().sum(-1).mean()
