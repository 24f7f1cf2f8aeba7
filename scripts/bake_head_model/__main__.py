"""python -m scripts.bake_head_model, after `pip install -e ".[bake]"`."""

import numpy as np

from facegan.facemodel.head import HEAD_FILE, HeadModel
from facegan.facemodel.sampling import draw_expression
from scripts.bake_head_model.shapes import Shapes, build_shapes
from scripts.bake_head_model.template import build_template

CREDIT = "Derived from Anny 0.6.2 (NAVER), MakeHuman/MPFB2 (CC0) and Mika Suominen's Face Units (CC0)"


def pack(shapes: Shapes) -> HeadModel:
    anchors, anchor_weights, coarse_triangles = build_template(shapes)
    return HeadModel(
        mean=shapes.mean.astype(np.float32),
        identity=shapes.identity.astype(np.float16),
        expression=shapes.expression.astype(np.float16),
        expression_spread=_expression_spread(shapes.expression_names).astype(np.float32),
        triangles=shapes.mesh.triangles.astype(np.int16),
        traits=shapes.traits.astype(np.float32),
        part=shapes.mesh.part,
        lid_ring=shapes.mesh.lid_ring.astype(np.int8),
        lip_ring=shapes.mesh.lip_ring.astype(np.int8),
        ear=shapes.mesh.ear.astype(np.float16),
        anchors=anchors.astype(np.int16),
        anchor_weights=anchor_weights.astype(np.float32),
        coarse_triangles=coarse_triangles.astype(np.int16),
        expression_names=tuple(shapes.expression_names),
    )


def _expression_spread(names: list[str]) -> np.ndarray:
    """Rare actions get a tight prior. With one spread for all, fits combine them into creases."""
    random = np.random.default_rng(0)
    weights = np.array([draw_expression(random, names) for _ in range(5000)])
    return 1.5 * np.sqrt(np.square(weights).mean(0))


if __name__ == "__main__":
    pack(build_shapes()).save(HEAD_FILE, CREDIT)
    print(f"wrote {HEAD_FILE} ({HEAD_FILE.stat().st_size / 1e6:.1f} MB)")
