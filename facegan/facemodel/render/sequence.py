"""A seeded person who moves and pulls faces, with the truth of every frame."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from facegan.facemodel.head import HeadModel
from facegan.facemodel.render.portrait import Acting, Portrait, render_portrait
from facegan.facemodel.sampling import draw_expression

_FRAMES_PER_EXPRESSION, _FRAMES_PER_TURN = 10, 22
_GRAIN = 2.5


def render_sequence(head: HeadModel, seed: int, count: int, size: int) -> Iterator[Portrait]:
    """`count` frames, paced for 30 a second, with yaw to about ±25°."""
    random = np.random.default_rng([seed, count])
    keys = np.arange(0, count + _FRAMES_PER_EXPRESSION, _FRAMES_PER_EXPRESSION)
    expressions = PchipInterpolator(keys, [0.8 * draw_expression(random, head.expression_names) for _ in keys])
    keys = np.arange(0, count + _FRAMES_PER_TURN, _FRAMES_PER_TURN)
    motion = CubicSpline(keys, random.uniform(-1, 1, (len(keys), 5)) * [22, 10, 8, 20, 12], bc_type="natural")
    for frame in range(count):
        yaw, pitch, roll, *shift = motion(frame)
        acting = Acting(expressions(frame).astype(np.float32), (yaw, pitch, roll), np.array([*shift, 0], np.float32))
        # The same draws in every frame give the same person, light and background.
        portrait = render_portrait(head, np.random.default_rng(seed), size, acting=acting)
        noisy = portrait.image + random.normal(0, _GRAIN, portrait.image.shape)
        yield replace(portrait, image=noisy.clip(0, 255).astype(np.uint8))
