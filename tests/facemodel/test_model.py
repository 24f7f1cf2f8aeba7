import numpy as np
import pytest
import torch

from facegan.facemodel import landmarks as groups
from facegan.facemodel.head import HEAD_FILE, load_head_model
from facegan.facemodel.sampling import draw_angles, draw_expression
from facegan.geometry.topology import boundary_loops, unique_edges


def test_the_head_model_is_compact_and_has_the_52_expressions():
    head = load_head_model()
    assert HEAD_FILE.stat().st_size <= 5_000_000
    assert len(set(head.expression_names)) == 52
    assert (np.abs(head.expression).max((1, 2)) > 1).all()


def test_edges_run_along_the_lids_and_lips_and_the_mouth_is_open(face_model):
    coarse = face_model.triangle_levels[0]
    edges = set(map(frozenset, unique_edges(coarse).tolist()))
    for loop in (groups.RIGHT_EYE, groups.LEFT_EYE, groups.OUTER_LIPS, groups.INNER_LIPS):
        assert {frozenset((a, b)) for a, b in zip(loop, np.roll(loop, 1).tolist(), strict=True)} <= edges
    assert set(min(boundary_loops(coarse), key=len)) == set(groups.INNER_LIPS)


def test_lips_part(face_model):
    coefficients = torch.zeros(2, len(face_model.basis))
    coefficients[1, load_head_model().expression_names.index("jawOpen") - 52] = 1
    closed, opened = (face[66, 1] - face[62, 1] for face in face_model(coefficients))
    assert closed < 3 and opened > 25


def test_the_torch_model_is_the_heads_face(face_model):
    head, random = load_head_model(), np.random.default_rng(0)
    identity, expression = (random.normal(size=len(head.identity)), draw_expression(random, head.expression_names))
    coefficients = torch.tensor(np.concatenate([identity, expression]), dtype=torch.float32)[None]
    expected = head.face_of(head.vertices(identity, expression))
    np.testing.assert_allclose(face_model(coefficients)[0], expected, atol=1e-3)
    np.testing.assert_allclose(face_model.landmarks(coefficients)[0], expected[:68], atol=1e-3)


def test_draws_use_every_expression_full_blinks_and_profiles():
    names, random = load_head_model().expression_names, np.random.default_rng(0)
    weights = np.array([draw_expression(random, names) for _ in range(2000)])
    assert weights.min() == 0 and weights.max() == 1
    assert (weights.max(0) > 0.25).all()
    assert 0.03 < (weights[:, names.index("eyeBlinkLeft")] == 1).mean() < 0.2
    yaws = [draw_angles(random, 0.6)[0] for _ in range(500)]
    assert (min(yaws), max(yaws)) == pytest.approx((-90, 90), abs=3)
