"""The training step as a direct port would write it, on facegan's own weights.

It is the speed peer, and the oracle that the tests hold the fast path to. Only the mesh operations differ:
PyG on batched edge lists, `grid_sample` on every channel, index arithmetic, and brute-force neighbours.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, grid_sample, linear
from torch_geometric.nn import global_mean_pool
from torch_geometric.utils import scatter, to_undirected

from facegan.data.examples import Example
from facegan.facemodel.fitting import fit_landmarks
from facegan.geometry.alignment import fit_similarity
from facegan.geometry.graph import MeshGraph
from facegan.networks.block import FACE_RADIUS_MM, ReconstructionBlock
from facegan.networks.discriminator import Discriminator
from facegan.training.module import ReconstructionGAN


def batched_edges(graph: MeshGraph, batch: int) -> Tensor:
    """(2, 2·E·B): one large graph of B separate meshes."""
    edges = to_undirected(graph.edges.T)
    return torch.cat([edges + index * graph.vertex_count for index in range(batch)], dim=1)


def sample_features(maps: Sequence[Tensor], points: Tensor) -> list[Tensor]:
    """`points` (B, V, 2) from 0 to 1 -> (B, V, C) from each map."""
    grid = points[:, None] * 2 - 1
    samples = [grid_sample(features, grid, padding_mode="border", align_corners=True) for features in maps]
    return [sample[:, :, 0].mT for sample in samples]


def nearest(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """For each of `a` (B, M, 3) its nearest in `b` (B, N, 3), and the reverse, one distance matrix at a time."""
    with torch.no_grad():
        found = [(d.min(1).indices, d.min(0).indices) for d in map(torch.cdist, a, b, strict=True)]
    return torch.stack([there for there, _ in found]), torch.stack([back for _, back in found])


def midpoints(values: Tensor, graph: MeshGraph) -> Tensor:
    return torch.cat([values, values[:, graph.edges].mean(2)], dim=1)


def laplacian(vertices: Tensor, graph: MeshGraph) -> Tensor:
    source, target = to_undirected(graph.edges.T)
    return vertices - scatter(vertices[:, source], target, dim=1, reduce="mean")


def normals(vertices: Tensor, graph: MeshGraph) -> Tensor:
    a, b, c = vertices[:, graph.triangles].unbind(2)
    per_corner = torch.linalg.cross(b - a, c - a).repeat_interleave(3, dim=1)
    summed = scatter(per_corner, graph.triangles.flatten(), dim=1, reduce="sum")
    return summed / (summed.square().sum(-1, keepdim=True) + 1e-6).sqrt()


def edge_lengths(vertices: Tensor, graph: MeshGraph) -> Tensor:
    return (vertices[:, graph.edges[:, 0]] - vertices[:, graph.edges[:, 1]]).norm(dim=-1)


def run_block(
    block: ReconstructionBlock,
    maps: list[Tensor],
    landmarks: Tensor,
    vertices: Tensor,
    points: Tensor,
    graph: MeshGraph,
) -> Tensor:
    batch, count, _ = vertices.shape
    inputs = [
        *sample_features(maps, points),
        landmarks[:, None].expand(-1, count, -1),
        block.vertex_code.expand(batch, -1, -1),
    ]
    weight = torch.cat([block.from_image.linear.weight, block.from_landmarks.weight, block.from_vertex.weight], dim=1)
    features = linear(torch.cat(inputs, dim=-1), weight, block.from_landmarks.bias)
    edges, positions = batched_edges(graph, batch), vertices.flatten(0, 1) / FACE_RADIUS_MM
    first, *others = block.convolutions
    features = first(features.relu().flatten(0, 1), edges).relu()
    for convolution in others:
        features = convolution(torch.cat([features, positions], dim=1), edges).relu()
    return block.offset(features).view_as(vertices)


def discriminate(discriminator: Discriminator, vertices: Tensor) -> Tensor:
    graph, batch = discriminator.graph, len(vertices)
    aligned = fit_similarity(vertices.detach(), discriminator.rest).apply(vertices)
    described = torch.cat([aligned / FACE_RADIUS_MM, laplacian(aligned, graph)], dim=-1).flatten(0, 1)
    edges, (first, *others) = batched_edges(graph, batch), discriminator.convolutions
    features = first(described, edges).relu()
    for convolution in others:
        features = torch.cat([features, convolution(features, edges).relu()], dim=1)
    mesh_of_vertex = torch.arange(batch, device=vertices.device).repeat_interleave(graph.vertex_count)
    return discriminator.logit(global_mean_pool(features, mesh_of_vertex))[:, 0]


def compute_gradients(module: ReconstructionGAN, batch: Example) -> dict[str, Tensor]:
    """`ReconstructionGAN.compute_losses` and the backward pass, with a discriminator and at most four blocks."""
    generator, discriminator, template = module.generator, module.discriminator, module.generator.template
    assert discriminator is not None
    fit = fit_landmarks(generator.face_model, batch.landmarks)
    start = template.start(generator.face_model, fit.coefficients)
    maps, described = (generator.backbone(generator.normalise(batch.image)), generator.describe(batch.landmarks, fit))
    finest = fit.pose.invert(batch.vertices)
    rows = torch.arange(len(start), device=start.device)[:, None]

    terms: dict[str, list[Tensor]] = defaultdict(list)
    offsets = torch.zeros_like(start[:, : template.graph(0).vertex_count])
    for level, block in enumerate(generator.blocks):
        assert isinstance(block, ReconstructionBlock)
        graph = template.graph(level)
        offsets = midpoints(offsets, template.graph(level - 1)) if level else offsets
        before = start[:, : graph.vertex_count] + offsets
        points = fit.pose.apply(before)[..., :2] / (generator.settings.image_size - 1)
        step = run_block(block, maps, described, before, points, graph) * generator.settings.offset_mm / 2**level
        after, offsets = before + step, offsets + step

        truth_graph = module.objective.true_graph or graph
        truth = finest[:, : truth_graph.vertex_count]
        there, back = nearest(after, truth)
        gaps = (after - truth[rows, there]).norm(dim=-1), (truth - after[rows, back]).norm(dim=-1)
        own, true = normals(after, graph), normals(truth, truth_graph)
        cosines = (own * true[rows, there]).sum(-1), (true * own[rows, back]).sum(-1)
        terms["chamfer"].append(gaps[0].mean() + gaps[1].mean())
        terms["chamfer_squared"].append(gaps[0].square().mean() + gaps[1].square().mean())
        terms["normal"].append(-cosines[0].abs().mean() - cosines[1].abs().mean())
        change = laplacian(after, graph) - laplacian(before, graph)
        terms["laplacian"].append(4**level * change.square().sum(-1).mean())
        lengths = edge_lengths(after, graph)
        if template.corresponds:
            terms["edge"].append(4**level * (lengths - edge_lengths(truth, graph)).square().mean())
            terms["vertex"].append((after - truth).norm(dim=-1).mean())
            terms["landmark"].append((after[:, :68] - fit.pose.invert(batch.true_landmarks)).norm(dim=-1).mean())
        else:
            terms["edge"].append(4**level * (module.objective.edge_weights(graph) * lengths.square()).mean())
            heights = ((after - truth[rows, there]) * true[rows, there]).sum(-1, keepdim=True)
            truth = (after - heights * true[rows, there]).detach()

    means = {name: torch.stack(values).mean() for name, values in terms.items()}
    fake, real = discriminate(discriminator, after), discriminate(discriminator, truth)
    cross_entropy, ones = binary_cross_entropy_with_logits, torch.ones_like(fake)
    means["adversarial"] = cross_entropy(fake, ones)
    judged = cross_entropy(real, ones) + cross_entropy(fake, 1 - ones)
    judged.backward(inputs=list(discriminator.parameters()), retain_graph=True)
    means = {name: means[name] for name in module.objective.weights}
    total = torch.stack([weight * means[name] for name, weight in module.objective.weights.items()]).sum()
    total.backward(inputs=list(generator.parameters()))
    return {name: value.detach() for name, value in {"loss": total, **means, "discriminator": judged}.items()}
