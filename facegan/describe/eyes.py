"""How far a face's lids are closed, and where it looks.

The expression reader takes tightly shut eyes for a half blink and a downward gaze, so closure is also measured from the
gap between the lids.
"""

from collections.abc import Sequence

import numpy as np

from facegan.inference.face import Face
from facegan.landmarks.attention_mesh import AttentionMeshModel
from facegan.landmarks.mesh import PRESENT
from facegan.landmarks.mesh_regions import EYE_CORNERS, LOWER_LIDS, UPPER_LIDS
from facegan.video.forehead import with_forehead

_SIDES = ("Right", "Left")  # in the mesh's order
_EYE_SPAN_MM = 90  # between the outer corners
_CLOSING_MM = (2.0, 3.5)  # the gaps between the lids at which an eye is shut, and is surely not
_MAX_CLOSURE = 0.5  # of the more open eye, for a gaze


class EyeReader:
    def __init__(self) -> None:
        self._model = AttentionMeshModel()

    def __call__(self, face: Face) -> tuple[np.ndarray, np.ndarray]:
        """Each eye's closure (2,) from 0 to 1, and the gaze (2,) in degrees, which is NaN if both are shut."""
        closures = self._closures(face)
        return closures, np.array(face.gaze) if closures.min() < _MAX_CLOSURE else np.full(2, np.nan)

    def _closures(self, face: Face) -> np.ndarray:
        landmarks = face.landmarks[:, :2]
        mesh = self._model(face.image, self._model.window(with_forehead(landmarks), landmarks[45] - landmarks[36]))
        if mesh.presence < PRESENT:
            return np.zeros(2)
        gaps = np.linalg.norm((mesh.points[UPPER_LIDS[:, 0]] - mesh.points[LOWER_LIDS[:, 0]])[..., :2], axis=2).max(1)
        span = np.linalg.norm(np.subtract(*mesh.points[EYE_CORNERS[:, 0]]))
        return np.interp(gaps * _EYE_SPAN_MM / span, _CLOSING_MM, (1, 0))


def with_closures(intensities: np.ndarray, closures: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """`intensities` (T, 52), with eyes that are shut by `closures` (T, 2) blinking fully and looking nowhere."""
    changed = intensities.copy()
    for side, closure in zip(_SIDES, closures.T, strict=True):
        blink = names.index(f"eyeBlink{side}")
        changed[:, blink] += closure * (1 - changed[:, blink])
        needs_open_eye = [name.startswith(("eyeLook", "eyeWide")) and name.endswith(side) for name in names]
        changed[:, needs_open_eye] *= 1 - closure[:, None]
    return changed
