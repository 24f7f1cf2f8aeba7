"""A turned square of a photo, resampled to a fixed size."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Window:
    centre: np.ndarray  # (2,) in the photo
    side: float  # in the photo's pixels
    angle: float  # radians, clockwise from the photo's axes to the window's
    size: int  # in the window's pixels

    @classmethod
    def round(cls, points: np.ndarray, margin: float, size: int) -> Window:
        """Not turned, and `margin` times as large as the box of `points`, (N, 2) or (N, 3)."""
        low, high = points[:, :2].min(0), points[:, :2].max(0)
        return Window((low + high) / 2, margin * float((high - low).max()), 0, size)

    @property
    def zoom(self) -> float:
        return self.size / self.side

    def from_photo(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) or (N, 3) -> the same in the window. Depth is scaled with the rest."""
        turn, centre, middle = self._frame(points.shape[1])
        return (points @ (turn * self.zoom) + (middle - centre @ turn * self.zoom)).astype(np.float32)

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        """Undoes `from_photo`."""
        turn, centre, middle = self._frame(points.shape[1])
        return points @ (turn.T / self.zoom) + (centre - middle @ turn.T / self.zoom)

    def matrix(self) -> np.ndarray:
        """(3, 3): `to_photo` in homogeneous coordinates."""
        matrix = self.axes(3) / [self.zoom, self.zoom, 1]
        matrix[:2, 2] = self.to_photo(np.zeros((1, 2)))[0]
        return matrix

    def cut(
        self,
        image: np.ndarray,
        mirror_edges: bool = False,
        most_samples: int = 16,
        through: np.ndarray | None = None,
        repeat_edges: bool = False,
    ) -> np.ndarray:
        """(H, W, 3) uint8 -> (size, size, 3). Beyond the photo it is black, or the photo's reflection or last pixels.

        For a window on another view of `image`, `through` (3, 3) is the homography from that view to `image`.
        """
        # Sampling finely and averaging keeps a large face from aliasing. `most_samples` is along a pixel's side.
        fine = int(np.clip(np.ceil(1 / self.zoom - 0.4), 1, most_samples))
        samples = Window(self.centre, self.side, self.angle, self.size * fine).matrix()
        warp, matrix = (cv2.warpAffine, samples[:2]) if through is None else (cv2.warpPerspective, through @ samples)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        border = cv2.BORDER_REFLECT if mirror_edges else cv2.BORDER_REPLICATE if repeat_edges else cv2.BORDER_CONSTANT
        sampled = warp(image, matrix, (self.size * fine,) * 2, flags=flags, borderMode=border)
        return cv2.resize(sampled, (self.size, self.size), interpolation=cv2.INTER_AREA)

    def axes(self, dimensions: int) -> np.ndarray:
        """A rotation in 2 or 3 dimensions, whose columns are the window's axes in the photo."""
        turn = np.eye(dimensions)
        turn[:2, :2] = turned_axes(self.angle)
        return turn

    def _frame(self, dimensions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The window's axes, and its centre in the photo and in itself."""
        centre, middle = np.zeros((2, dimensions))
        centre[:2], middle[:2] = self.centre, (self.size - 1) / 2
        return self.axes(dimensions), centre, middle


def turned_axes(angle: float) -> np.ndarray:
    """(2, 2) whose columns are a window's x and y in the photo."""
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def angle_of_down(down: np.ndarray) -> float:
    """The angle of a window whose y axis runs along `down`, (2,) in the photo."""
    return float(np.arctan2(-down[0], down[1]))
