"""Each fast mesh operation against its straightforward form, in values and gradients."""

import numpy as np
import pytest
import torch

from benchmarks import straightforward
from facegan.geometry.graph import MeshGraph
from facegan.geometry.sparse import weighted_rows
from facegan.geometry.topology import boundary_loops, subdivide, unique_edges


@pytest.fixture(scope="module")
def graph(face_model):
    return MeshGraph(face_model.triangle_levels[1])


@pytest.mark.parametrize(
    ("fast", "plain"),
    [
        (MeshGraph.laplacian, straightforward.laplacian),
        (MeshGraph.normals, straightforward.normals),
        (lambda graph, x: graph.midpoints.batch_first(x), straightforward.midpoints),
        (lambda graph, x: graph.edge_vectors(x).norm(dim=-1), straightforward.edge_lengths),
    ],
    ids=["laplacian", "normals", "midpoints", "edges"],
)
def test_sparse_operators(graph, assert_same_function, fast, plain):
    vertices = torch.randn(3, graph.vertex_count, 3, dtype=torch.float64, requires_grad=True)
    assert_same_function(fast(graph, vertices), plain(vertices, graph), [vertices])


def test_weighted_rows_with_repeated_and_unused_rows(assert_same_function):
    table, weights = torch.randn(9, 5, requires_grad=True), torch.randn(4, 2, 3, requires_grad=True)
    indices = torch.randint(1, 7, (4, 2, 3))
    plain = (table[indices] * weights[..., None]).sum(-2)
    assert_same_function(weighted_rows(table, indices, weights), plain, [table, weights])


def test_subdivision_keeps_the_surface_and_its_winding(graph, face_model):
    coarse = face_model.average()[None, : graph.vertex_count]
    fine, triangles = graph.midpoints.batch_first(coarse)[0].numpy(), face_model.triangle_levels[1]

    def areas(triangles):
        a, b, c = fine[triangles.T]
        return np.cross(b - a, c - a)

    np.testing.assert_allclose(areas(subdivide(triangles)), areas(triangles).repeat(4, axis=0) / 4, atol=1e-3)
    assert len(fine) == graph.vertex_count + len(unique_edges(triangles))
    assert len(boundary_loops(subdivide(triangles))) == 2


def test_second_derivatives_of_the_sparse_operators():
    graph = MeshGraph(np.array([[0, 1, 2], [0, 2, 3]]))
    vertices = torch.randn(2, 4, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(graph.normals, vertices)
    assert torch.autograd.gradgradcheck(lambda x: graph.laplacian(x).square(), vertices)


def test_second_derivatives_of_weighted_rows():
    table, weights = (torch.randn(*shape, dtype=torch.float64, requires_grad=True) for shape in ((5, 3), (2, 3, 4)))
    indices = torch.randint(5, weights.shape, dtype=torch.int32)
    assert torch.autograd.gradgradcheck(lambda t, w: weighted_rows(t, indices, w).square(), (table, weights))
