"""The upright square round a face that the generator looks at."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from facegan.facemodel.landmarks import LEFT_EYE, OUTER_LIPS, RIGHT_EYE

_FOREHEAD = 0.3  # added above the landmarks, as a share of their height
_MARGIN = 1.08


@dataclass(frozen=True)
class Crop:
    centre: np.ndarray  # (2,) in the photo
    side: float  # in the photo's pixels
    angle: float  # radians, clockwise from the photo's axes to the crop's
    size: int  # in the crop's pixels

    @classmethod
    def around(cls, landmarks: np.ndarray, size: int) -> "Crop":
        """`landmarks` (68, 2). Upright is from the mouth to the eyes, which holds in profile too."""
        down = landmarks[OUTER_LIPS].mean(0) - landmarks[[*RIGHT_EYE, *LEFT_EYE]].mean(0)
        angle = float(np.arctan2(-down[0], down[1]))
        upright = landmarks @ _axes(angle)
        low, high = upright.min(0), upright.max(0)
        low[1] -= _FOREHEAD * (high[1] - low[1])
        return cls(_axes(angle) @ (low + high) / 2, float(_MARGIN * (high - low).max()), angle, size)

    @property
    def zoom(self) -> float:
        return self.size / self.side

    def from_photo(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) or (N, 3) -> the same in the crop. Depth is scaled with the rest."""
        flat = (points[:, :2] - self.centre) @ _axes(self.angle) * self.zoom + (self.size - 1) / 2
        return np.column_stack([flat, points[:, 2:] * self.zoom]).astype(np.float32)

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        """Undoes `from_photo`."""
        flat = (points[:, :2] - (self.size - 1) / 2) @ _axes(self.angle).T / self.zoom + self.centre
        return np.column_stack([flat, points[:, 2:] / self.zoom])

    def cut(self, image: np.ndarray) -> np.ndarray:
        """(H, W, 3) uint8 -> (size, size, 3), black beyond the photo."""
        # Sampling finely and averaging keeps a large face from aliasing.
        fine = max(1, int(np.ceil(1 / self.zoom - 0.4)))
        matrix = _axes(self.angle) / (self.zoom * fine)
        # Pillow puts (0, 0) at the corner of the first pixel, not at its centre.
        corner = self.to_photo(np.full((1, 2), -0.5))[0] + 0.5
        affine = np.column_stack([matrix, corner]).ravel().tolist()
        square = (self.size * fine, self.size * fine)
        sampled = Image.fromarray(image).transform(square, Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR)
        return np.array(sampled.reduce(fine))


def _axes(angle: float) -> np.ndarray:
    """(2, 2) whose columns are the crop's x and y in the photo."""
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
