"""Identity modes for how a face rests. Without them, low brows and narrow eyes are explained as expressions."""

import numpy as np

from facegan.facemodel.face import LEVELS
from facegan.facemodel.head import HeadModel
from facegan.geometry.raster import vertex_normals
from facegan.geometry.topology import subdivision_levels

_BROW_HEIGHT_MM = 1.7  # standard deviations
_BROW_TILT_MM = 0.9
_LID_CLOSURE = 0.1  # of a blink
_BROW_MIDDLE, _BROW_INNER_END = 19, 21  # landmarks


def resting_modes(head: HeadModel) -> np.ndarray:
    """(3, N, 3): the brows' height, their tilt, and the lids' opening. `head` has its template's vertices."""
    face = head.anchors[:, 0]
    template = face[subdivision_levels(head.coarse_triangles, LEVELS)[-1]]
    normals = vertex_normals(head.mean, np.concatenate([head.triangles, template]))

    def movement(action: str) -> np.ndarray:
        return head.expression[[name.startswith(action) for name in head.expression_names]].sum(0)

    def slide(action: str, landmark: int) -> np.ndarray:
        """The action's part along the skin, which leaves the bone's shape alone. It moves `landmark` by 1 mm."""
        moves = movement(action) - normals * (movement(action) * normals).sum(1, keepdims=True)
        return moves / np.linalg.norm(moves[face[landmark]])

    inner, outer = slide("browInnerUp", _BROW_INNER_END), slide("browOuterUp", _BROW_MIDDLE)
    modes = _BROW_HEIGHT_MM * (inner + outer), _BROW_TILT_MM * (inner - outer), _LID_CLOSURE * movement("eyeBlink")
    return np.stack(modes)
