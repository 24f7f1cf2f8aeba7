import subprocess
import sys

import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from facegan.geometry import neighbours
from facegan.geometry.neighbours import NeighbourSearch, gather_points
from facegan.geometry.surface import Surface, patch_centres

SQUARE = Surface(np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]), np.array([[0, 1, 2], [0, 2, 3]]))


def by_tree(queries, points):
    return NeighbourSearch(points).nearest(NeighbourSearch(queries))


@given(st.integers(0, 1000), st.integers(1, 700), st.booleans())
def test_the_cpus_search_finds_the_nearest_point(seed, count, with_duplicates):
    random = torch.Generator().manual_seed(seed)
    points, queries = torch.randn(2, count, 3, generator=random), 2 * torch.randn(2, 150, 3, generator=random)
    points = points.round() if with_duplicates else points
    found = gather_points(points, by_tree(queries, points))
    torch.testing.assert_close(
        (found - queries).norm(dim=-1), (queries[:, :, None] - points[:, None]).norm(dim=-1).amin(2)
    )


def test_the_accelerators_chunked_search_agrees_with_the_tree(monkeypatch):
    monkeypatch.setattr(neighbours, "_DISTANCES_PER_CHUNK", 4000)
    points, queries = torch.randn(2, 300, 3).double(), torch.randn(2, 101, 3).double()
    assert torch.equal(neighbours.nearest_by_distances(queries, points), by_tree(queries, points))


def test_the_gpus_kernel_agrees_with_the_tree_in_tritons_interpreter(monkeypatch):
    pytest.importorskip("triton")
    points, queries = torch.randn(3, 150, 3), torch.randn(3, 101, 3)
    points[2], queries[1, 0] = torch.nan, torch.inf
    torch.save((queries, points), "points.pt")
    monkeypatch.setenv("TRITON_INTERPRET", "1")  # read on import, hence another process
    program = "from facegan.geometry.neighbour_kernel import nearest_by_kernel as search; import torch; "
    program += "torch.save(search(*torch.load('points.pt')), 'found.pt')"
    subprocess.run([sys.executable, "-c", program], check=True)
    found = torch.load("found.pt")
    assert torch.equal(found[:2, 1:], by_tree(queries, points)[:2, 1:])
    assert found.min() >= 0 and found.max() < 150


def test_the_kernel_compiles_for_an_h100(monkeypatch, tmp_path):
    triton = pytest.importorskip("triton")
    from facegan.geometry.neighbour_kernel import TILE, search

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    types = dict(zip(search.arg_names, ["*fp32", "*fp32", "*i64", "i32", "i32", "constexpr", "constexpr"], strict=True))
    target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    assert triton.compile(triton.compiler.ASTSource(search, types, TILE), target).asm["cubin"]


def test_a_gpu_without_a_working_triton_searches_in_chunks(monkeypatch):
    monkeypatch.setitem(sys.modules, "facegan.geometry.neighbour_kernel", None)
    with pytest.warns(UserWarning, match="slower way"):
        assert neighbours._search_on.__wrapped__(torch.device("cuda")) is neighbours.nearest_by_distances


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("search", [by_tree, neighbours.nearest_by_distances])
def test_points_that_are_not_finite_still_give_valid_indices(search, bad):
    points = torch.randn(2, 100, 3)
    points[0], points[1, ::3] = bad, bad
    indices = search(points, points)
    assert indices.min() >= 0 and indices.max() < 100


@given(st.integers(0, 1000), st.integers(1, 60))
def test_the_nearest_place_on_a_surface_is_exact(seed, count):
    random = np.random.default_rng(seed)
    mesh = trimesh.Trimesh(random.normal(size=(3 * count, 3)), np.arange(3 * count).reshape(-1, 3), process=False)
    queries = 2 * random.normal(size=(30, 3))
    found = Surface(mesh.vertices, mesh.faces).nearest(queries).points
    np.testing.assert_allclose(found, trimesh.proximity.closest_point_naive(mesh, queries)[0], atol=1e-7)


def test_collapsed_triangles_are_segments_and_points():
    surface = Surface(np.array([[0, 0, 0], [2, 0, 0], [9, 9, 9]]), np.array([[0, 1, 1], [2, 2, 2]]))
    np.testing.assert_allclose(surface.nearest(np.array([[1, 1, 0], [8, 8, 8]])).points, [[1, 0, 0], [9, 9, 9]])


def test_only_queries_beyond_the_rim_land_on_it():
    queries = np.array([[0.5, 0.5, 1], [0.2, 0.7, -1], [1.5, 0.5, 0], [-1, -1, 0], [0.5, 2, 1]])
    assert SQUARE.on_boundary(SQUARE.nearest(queries)).tolist() == [False, False, True, True, True]


def test_sampling_goes_by_area_not_by_triangle():
    vertices = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0.05, 0.1, 0]])
    lopsided = Surface(vertices, np.array([[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]]))
    points = lopsided.sample(32000, np.random.default_rng(0))
    np.testing.assert_allclose(np.histogram2d(*points.T[:2], bins=4)[0], 2000, rtol=0.1)


def test_evenly_spread_points_keep_apart():
    points = patch_centres(SQUARE.sample_evenly(5000), 128, np.random.default_rng(0))
    assert (np.linalg.norm(points[:, None] - points, axis=2) + np.eye(128)).min() > 0.04
    np.testing.assert_allclose(np.histogram2d(*points.T[:2], bins=2, range=[[0, 1]] * 2)[0], 32, atol=2)
