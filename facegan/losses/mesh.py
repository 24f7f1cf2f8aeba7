"""Losses between batches of meshes. Each returns a scalar, the mean over the batch.

A mesh argument is a tensor of vertices (B, V, 3) or PyTorch3D's `Meshes`. `faces` is the triangles (F, 3) that the
batch shares, and can be left out for `Meshes`. In a loop, pass a `MeshGraph` of them, which is built only once.
"""

from dataclasses import dataclass

from torch import Tensor

from facegan.geometry.graph import soft_length
from facegan.geometry.neighbours import NeighbourSearch, gather_points
from facegan.losses.inputs import Faces, Mesh, graph_of, vertices_of
from facegan.networks.superposition import superpose


@dataclass(frozen=True)
class Pairs:
    """The nearest point each way between a prediction and the truth. Several losses can share one search."""

    in_truth: Tensor  # (B, V) for each predicted vertex
    in_prediction: Tensor  # (B, N) for each true one

    @classmethod
    def find(cls, predicted: Mesh, truth: Mesh | NeighbourSearch) -> Pairs:
        """Searches both ways. Give `truth` as a `NeighbourSearch` to index it only once."""
        own = NeighbourSearch(vertices_of(predicted))
        truth = truth if isinstance(truth, NeighbourSearch) else NeighbourSearch(vertices_of(truth))
        return cls(truth.nearest(own), own.nearest(truth))

    def both_ways(self, predicted: Tensor, truth: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each side's per-vertex values (B, V or N, C), paired with those of its nearest points on the other side."""
        return [(predicted, gather_points(truth, self.in_truth)), (truth, gather_points(predicted, self.in_prediction))]


def chamfer(predicted: Mesh, truth: Mesh, pairs: Pairs | None = None) -> Tensor:
    """The mean distance to the nearest point, each way, summed. The two may differ in their number of vertices."""
    pairs = pairs or Pairs.find(predicted, truth)
    there, back = (vertex_distance(*pair) for pair in pairs.both_ways(vertices_of(predicted), vertices_of(truth)))
    return there + back


def chamfer_squared(predicted: Mesh, truth: Mesh, pairs: Pairs | None = None) -> Tensor:
    """The mean squared distance to the nearest point, each way, summed: PyTorch3D's `chamfer_distance`."""
    pairs = pairs or Pairs.find(predicted, truth)
    there, back = (_mean_square(a - b) for a, b in pairs.both_ways(vertices_of(predicted), vertices_of(truth)))
    return there + back


def normal(predicted: Mesh, truth: Mesh, faces: Faces = None, true_faces: Faces = None) -> Tensor:
    """Minus the mean |cos| between the vertex normals of nearest points, each way, summed: -2 at best.

    `true_faces` are the truth's triangles, where they differ from `faces`.
    """
    true_faces = faces if true_faces is None and isinstance(truth, Tensor) else true_faces
    own = graph_of(predicted, faces).normals(vertices_of(predicted))
    return normal_alignment(own, graph_of(truth, true_faces).normals(vertices_of(truth)), Pairs.find(predicted, truth))


def normal_alignment(predicted_normals: Tensor, true_normals: Tensor, pairs: Pairs) -> Tensor:
    """`normal`, from unit normals (B, V, 3) and (B, N, 3) and their points' nearest neighbours."""
    there, back = ((a * b).sum(-1).abs().mean() for a, b in pairs.both_ways(predicted_normals, true_normals))
    return -there - back


def laplacian(before: Mesh, after: Mesh, faces: Faces = None) -> Tensor:
    """The mean squared change, from `before` to `after`, in each vertex's offset from the mean of its neighbours."""
    return _mean_square(graph_of(after, faces).laplacian(vertices_of(after) - vertices_of(before)))


def edge_length(mesh: Mesh, faces: Faces = None, weights: Tensor | float = 1.0) -> Tensor:
    """The mean squared edge length. Vertices gather where `weights` (E,), in `MeshGraph.edges`' order, are high."""
    return (graph_of(mesh, faces).edge_vectors(vertices_of(mesh)).square().sum(-1) * weights).mean()


def edge_mismatch(predicted: Mesh, truth: Mesh, faces: Faces = None) -> Tensor:
    """The mean squared difference from the true edge lengths, for meshes whose vertices correspond."""
    graph = graph_of(predicted, faces)
    own, true = (soft_length(graph.edge_vectors(vertices_of(mesh))) for mesh in (predicted, truth))
    return (own - true).square().mean()


def vertex_distance(predicted: Mesh, truth: Mesh) -> Tensor:
    """The mean distance between corresponding points."""
    return soft_length(vertices_of(predicted) - vertices_of(truth)).mean()


def aligned_vertex_distance(predicted: Mesh, truth: Mesh) -> Tensor:
    """`vertex_distance` after the best similarity transform of each prediction, so that only its shape counts."""
    return vertex_distance(superpose(vertices_of(predicted), vertices_of(truth)), truth)


def _mean_square(vectors: Tensor) -> Tensor:
    return vectors.square().sum(-1).mean()
