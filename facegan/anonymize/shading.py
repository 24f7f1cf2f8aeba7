"""The shading that the scene's light gives to any face: a shaded side of the nose, and shaded eye sockets."""

from functools import cache

import cv2
import numpy as np

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.skin_light import BROWS, CENTRAL_BLUR_MM, EYES, LIPS, SIZE, blurred, edge_distance_mm, plain_skin
from facegan.geometry.raster import vertex_normals

_SOCKET_MM = 9  # how far the shade reaches from an eye
_RIDGE = 0.002
_LIMITS = np.array([[-0.6, -0.6], [0.6, 0]])  # of the light's x and y, in log brightness; it seldom comes from below
_SOCKET_SHADE = 0.3  # times the light's y


def shading(unexplained: np.ndarray, average: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """An average face's shading, in the light that best explains a person's.

    Args:
        unexplained: (SIZE, SIZE, 3) the person's log colours, less their broad light.
        average: (SIZE, SIZE, 3) the same of the average portrait, which has a studio's shading already.
        seen: (SIZE, SIZE) bool.

    Returns:
        (SIZE, SIZE, 1) log brightness. It holds two numbers about the person, and none of their features.
    """
    terms, is_skin = _terms()
    used = is_skin & seen
    known, wanted = np.column_stack([terms[used], average[used].mean(1)]), unexplained[used].mean(1).clip(-0.6, 0.6)
    x, y = np.linalg.solve(known.T @ known + _RIDGE * is_skin.sum() * np.eye(4), known.T @ wanted)[:2].clip(*_LIMITS)
    # The sockets' fitted shade is left out: deep-set or made-up eyes are the person's, and not the light's.
    return (terms @ [x, y, _SOCKET_SHADE * y])[..., None].astype(np.float32)


@cache
def _terms() -> tuple[np.ndarray, np.ndarray]:
    """(SIZE, SIZE, 3): the normal's x and y, and nearness to an eye; and (SIZE, SIZE) where they are fitted."""
    atlas = load_atlas()
    normals = vertex_normals(atlas.template, atlas.triangles)
    normals *= -np.sign(normals[:, 2].mean())  # toward the camera
    inward = np.sin((edge_distance_mm() / 35).clip(0, 1) * np.pi / 2) ** 2
    sockets = np.exp(-np.square(atlas.distance_mm(EYES, SIZE) / _SOCKET_MM))
    terms = cv2.GaussianBlur(np.dstack([atlas.spread(normals[:, :2], SIZE), sockets]), (0, 0), 1.8)
    terms = (terms - blurred(terms, plain_skin(), CENTRAL_BLUR_MM)) * inward[..., None]
    return terms, (inward > 0.6) & (atlas.distance_mm([*EYES, *BROWS, LIPS], SIZE) > 0)
