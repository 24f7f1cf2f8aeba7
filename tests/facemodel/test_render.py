import numpy as np

from facegan.facemodel.head import load_head_model
from facegan.facemodel.render import portrait
from facegan.facemodel.render.portrait import render_portrait
from facegan.geometry.raster import rasterize


def render(seed):
    return render_portrait(load_head_model(), np.random.default_rng(seed), 128)


def test_a_seed_fixes_the_portrait():
    np.testing.assert_array_equal(render(1).image, render(1).image)
    assert np.abs(render(1).image.astype(int) - render(2).image).mean() > 10


def test_the_truth_lies_over_the_rendered_head(monkeypatch, face_model):
    monkeypatch.setattr(portrait, "draw_background", lambda _, size: np.full((size, size, 3), [0, 255, 0], np.uint8))
    monkeypatch.setattr(portrait, "photograph", lambda _, scene, blur: scene)
    monkeypatch.setattr(portrait, "draw_hair", lambda *_, **__: [])
    monkeypatch.setattr(portrait, "draw_occluders", lambda *_, **__: [])
    for seed in range(12):
        result = render(seed)
        background = (result.image == [0, 255, 0]).all(-1)

        def spill(shift, face=result.face, background=background):
            covered = rasterize(face + np.array([shift, 0, 0]), face_model.triangle_levels[-1], 128, 128).triangle >= 0
            return (covered & background).sum()

        assert spill(0) <= 3
        assert max(spill(-2), spill(2)) > 20
