"""Textures of the teeth, gums and tongue. Few viewers cast shadows, so they darken toward the back of the mouth."""

from functools import cache

import numpy as np

from facegan.facemodel.render.patterns import ramp
from facegan.inference.head.parts import mixed, texel_centres
from facegan.inference.head.teeth import ARCH_HEIGHT_MM, BITING_EDGE_V, CROWN_HEIGHT_MM, TOOTH_WIDTHS_MM

# Colours relative to white.
THROAT = np.array([0.1, 0.03, 0.035], np.float32)
_ENAMEL = np.array([1.02, 0.96, 0.89], np.float32)
_GUM = np.array([0.8, 0.44, 0.45], np.float32)
_TONGUE = np.array([0.84, 0.5, 0.5], np.float32)


@cache
def paint_teeth(height: int, width: int, jaw: str) -> np.ndarray:
    """(height, width, 3) for `dental_arch(jaw)`, relative to white."""
    u, v = texel_centres(height, width)
    edges = np.cumsum([0, *TOOTH_WIDTHS_MM[jaw]])
    length = abs(u - 0.5) / 0.49 * edges[-1]
    across = abs(2 * (np.interp(length, edges, np.arange(len(edges))) % 1) - 1)  # 0 mid-tooth, 1 between teeth
    up = np.where(v < 0.75, (1 - v / BITING_EDGE_V) * ARCH_HEIGHT_MM, (v - 0.78) * 100)
    gum_line = CROWN_HEIGHT_MM - 0.04 * length - 3.5 * across**2.5
    enamel = _ENAMEL * (1 - ramp(up, 3, 11)[..., None] * np.array([0.05, 0.09, 0.16], np.float32))
    enamel = mixed(enamel, np.array([0.45, 0.33, 0.27], np.float32), 0.7 * ramp(across, 0.8, 1.02))
    colour = mixed(enamel, _GUM, ramp(up - gum_line, -0.4, 0.4))
    shade = np.maximum(0.97 * ramp(length, 10, 44), np.maximum(ramp(up, 11, 20), ramp(v, 0.8, 0.9)))
    return mixed(colour, THROAT, shade + (1 - shade) * 0.15 * (jaw == "lower"))


@cache
def paint_tongue(size: int) -> np.ndarray:
    """(size, size, 3) relative to white, seen from above with the tip at the top."""
    u, v = texel_centres(size, size)
    papillae = 1 + 0.03 * np.random.default_rng(0).normal(size=u.shape) - 0.12 * ramp(abs(u - 0.5), 0.06, 0)
    shade = 1 - ramp(v, 0.6, -0.05) * ramp(abs(u - 0.5), 0.75, 0.1)
    return mixed(_TONGUE * papillae[..., None], THROAT, shade)
