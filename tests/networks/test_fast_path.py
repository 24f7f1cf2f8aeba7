"""The networks' fast path against the straightforward port, in values and gradients."""

import pytest
import torch
from scipy.spatial.transform import Rotation

from benchmarks import straightforward
from facegan.geometry.alignment import fit_similarity
from facegan.geometry.graph import MeshGraph
from facegan.networks import graph_conv
from facegan.networks.block import ReconstructionBlock
from facegan.networks.depthwise import DepthwiseConv, speed_up_depthwise
from facegan.networks.discriminator import Discriminator
from facegan.networks.graph_conv import MeshConv
from facegan.networks.pointwise import PointwiseConv, speed_up_pointwise
from facegan.networks.superposition import superpose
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


@pytest.mark.parametrize("meshes", [1, 3])
@pytest.mark.parametrize("with_positions", [False, True])
def test_one_sparse_operator_for_the_batch_is_pygs_convolution(graph, assert_same_function, with_positions, meshes):
    convolution, features = MeshConv(12, 7), torch.randn(meshes, graph.vertex_count, 12, requires_grad=True)
    rows = features.transpose(0, 1).flatten(0, 1)
    fast = convolution.on_mesh(rows[:, :9], graph, rows[:, 9:]) if with_positions else convolution.on_mesh(rows, graph)
    plain = convolution(features.flatten(0, 1), straightforward.batched_edges(graph, meshes)).relu()
    assert_same_function(
        fast.view(-1, meshes, 7).transpose(0, 1), plain.view(meshes, -1, 7), [features, *convolution.parameters()]
    )


@pytest.mark.parametrize("cached_values", [2000, 10**9], ids=["in groups", "whole batch"])
def test_a_block(graph, maps, faces, assert_same_function, monkeypatch, cached_values):
    monkeypatch.setattr(graph_conv, "_CACHED_VALUES", cached_values)
    block = ReconstructionBlock(CHANNELS, 10, 8, faces[0].detach(), octaves=2)
    torch.nn.init.normal_(block.offset.weight)
    arguments = maps, torch.randn(3, 10), faces, faces[..., :2] / 200 + 0.4, graph
    plain = straightforward.run_block(block, *arguments)
    assert_same_function(block(*arguments), plain, [*maps, faces, *block.parameters()])


def test_the_discriminator(graph, faces, face_model, assert_same_function):
    discriminator = Discriminator(graph, face_model.average())
    plain = straightforward.discriminate(discriminator, faces)
    assert_same_function(discriminator(faces), plain, [faces, *discriminator.parameters()])


@pytest.mark.parametrize(("size", "stride", "side"), [(3, 2, 8), (3, 2, 7), (5, 1, 4), (5, 2, 8), (5, 2, 3), (7, 3, 9)])
def test_depthwise_gradients(assert_same_function, size, stride, side):
    layer = torch.nn.Conv2d(6, 6, size, stride, size // 2, groups=6, bias=False)
    maps = torch.randn(2, 6, side, side + 1, requires_grad=True)
    plain = layer(maps)
    speed_up_depthwise(layer)
    assert isinstance(layer, DepthwiseConv)
    assert_same_function(layer(maps), plain, [maps, layer.weight])


@pytest.mark.parametrize(("stride", "groups"), [(1, 1), (2, 1), (1, 2)])
def test_pointwise_convolutions(assert_same_function, monkeypatch, stride, groups):
    monkeypatch.setattr("facegan.networks.pointwise._HAS_WIDE_ONEDNN", True)
    layer, maps = torch.nn.Conv2d(6, 4, 1, stride, groups=groups), torch.randn(2, 6, 5, 8, requires_grad=True)
    plain = layer(maps)
    speed_up_pointwise(layer)
    assert isinstance(layer, PointwiseConv)
    assert_same_function(layer(maps), plain, [maps, *layer.parameters()])


def test_other_convolutions_are_left_alone():
    unusual = [{"padding": 0}, {"dilation": 2}, {"bias": True}, {"groups": 2}, {"padding_mode": "reflect"}]
    layers = [torch.nn.Conv2d(6, 6, 5, **{"padding": 2, "groups": 6, "bias": False} | change) for change in unusual]
    speed_up_depthwise(torch.nn.Sequential(*layers))
    assert {type(layer) for layer in layers} == {torch.nn.Conv2d}


@pytest.mark.parametrize("stretch", [(1, 1, 1), (1, 1, 0), (-1, 1, 1), (1, 0.2, 0.2)], ids=str)
def test_superposing_is_the_least_squares_similarity(faces, assert_same_function, stretch):
    turns = torch.tensor(Rotation.from_rotvec([[0, 0, 0], [0, torch.pi, 0], [1, -2, 0.5]]).as_matrix()).float()
    meshes, target = 0.03 * (faces * torch.tensor(stretch)) @ turns + 5, faces[0].detach() / 100
    assert_same_function(superpose(meshes, target), fit_similarity(meshes.detach(), target).apply(meshes), [faces])
