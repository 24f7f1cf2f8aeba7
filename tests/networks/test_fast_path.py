"""The networks' fast path against the straightforward port, in values and gradients."""

import pytest
import torch

from benchmarks import straightforward
from facegan.geometry.graph import MeshGraph
from facegan.networks import block as block_module
from facegan.networks.block import ReconstructionBlock
from facegan.networks.discriminator import Discriminator
from facegan.networks.graph_conv import MeshConv
from facegan.networks.vertex_alignment import VertexAlignment, sample_table

CHANNELS = [3, 5, 4, 6]


@pytest.fixture(scope="module")
def graph(face_model):
    return MeshGraph(face_model.triangle_levels[0])


@pytest.fixture
def maps():
    sizes = [(9, 7), (5, 5), (2, 3), (1, 1)]
    return [torch.randn(3, c, *size, requires_grad=True) for c, size in zip(CHANNELS, sizes, strict=True)]


@pytest.fixture
def faces(face_model, graph):
    return (face_model.average()[: graph.vertex_count] + torch.randn(3, graph.vertex_count, 3)).requires_grad_()


def test_projecting_before_sampling(maps, assert_same_function):
    layer = VertexAlignment(CHANNELS, 8)
    points = (torch.rand(3, 200, 2) * 1.4 - 0.2).requires_grad_()  # some lie outside the image
    tables, sizes = layer.project(maps)
    fast = sample_table(torch.cat(tables, dim=1), sizes, points.transpose(0, 1)).transpose(0, 1)
    plain = layer.linear(torch.cat(straightforward.sample_features(maps, points), dim=-1))
    assert_same_function(fast, plain, [*maps, points, layer.linear.weight])


@pytest.mark.parametrize("with_positions", [False, True])
def test_one_sparse_operator_for_the_batch_is_pygs_convolution(graph, assert_same_function, with_positions):
    convolution, features = MeshConv(12, 7), torch.randn(3, graph.vertex_count, 12, requires_grad=True)
    *parts, last = features.transpose(0, 1).flatten(0, 1).split([4, 5, 3], dim=1)
    fast = convolution.on_mesh(parts, graph, last) if with_positions else convolution.on_mesh([*parts, last], graph)
    plain = convolution(features.flatten(0, 1), straightforward.batched_edges(graph, 3)).relu()
    assert_same_function(
        fast.view(-1, 3, 7).transpose(0, 1), plain.view(3, -1, 7), [features, *convolution.parameters()]
    )


@pytest.mark.parametrize("cached_values", [2000, 10**9], ids=["in groups", "whole batch"])
def test_a_block(graph, maps, faces, assert_same_function, monkeypatch, cached_values):
    monkeypatch.setattr(block_module, "_CACHED_VALUES", cached_values)
    block = ReconstructionBlock(CHANNELS, 10, 8, faces[0].detach(), octaves=2)
    torch.nn.init.normal_(block.offset.weight)
    arguments = maps, torch.randn(3, 10), faces, faces[..., :2] / 200 + 0.4, graph
    plain = straightforward.run_block(block, *arguments)
    assert_same_function(block(*arguments), plain, [*maps, faces, *block.parameters()])


def test_the_discriminator(graph, faces, face_model, assert_same_function):
    discriminator = Discriminator(graph, face_model.average())
    plain = straightforward.discriminate(discriminator, faces)
    assert_same_function(discriminator(faces), plain, [faces, *discriminator.parameters()])
