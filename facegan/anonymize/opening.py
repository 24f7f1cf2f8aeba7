"""Coordinates in and round an opening of the face: between the lids, or between the lips."""

from typing import NamedTuple

import numpy as np

from facegan.landmarks import mesh_regions as regions


class Opening(NamedTuple):
    """Two edges that share their ends, in the frame of the line between those ends."""

    origin: np.ndarray  # (2,) the first end, in pixels
    axes: np.ndarray  # (2, 2): pixels for the whole way along, and for a millimetre toward the chin
    upper: np.ndarray  # (N, 2) in that frame
    lower: np.ndarray

    @classmethod
    def of(cls, mesh: np.ndarray, upper: np.ndarray, lower: np.ndarray, per_mm: float) -> Opening:
        """`upper` and `lower` (N,) index the edges in `mesh` (478, 3), which has `per_mm` pixels a millimetre."""
        points = mesh[:, :2].astype(np.float32)
        origin, along = points[upper[0]], points[upper[-1]] - points[upper[0]] + 1e-3
        down = np.array([-along[1], along[0]]) / np.linalg.norm(along)
        down *= np.copysign(per_mm, (points[regions.CHIN] - points[regions.FOREHEAD_TOP]) @ down)
        axes = np.array([along, down])
        return cls(origin, axes, *((points[edge] - origin) @ np.linalg.inv(axes) for edge in (upper, lower)))

    def edges_at(self, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The heights, in millimetres, of the upper and the lower edge at these shares of the way along."""
        top, bottom = (np.interp(along, np.sort(own[:, 0]), own[:, 1]) for own in (self.upper, self.lower))
        return top.astype(np.float32), np.maximum(top, bottom).astype(np.float32)

    def to_pixels(self, places: np.ndarray) -> np.ndarray:
        """(..., 2) in the opening's frame -> the same in pixels."""
        return (places @ self.axes + self.origin).astype(np.float32)

    def patch(self, colours: np.ndarray, margin_mm: float) -> Patch:
        """The part of `colours` (C, C, 3) within `margin_mm` of the opening."""
        points, margin = self.to_pixels(np.vstack([self.upper, self.lower])), margin_mm * np.linalg.norm(self.axes[1])
        corners = np.array([points.min(0) - margin, points.max(0) + margin]).clip(0, len(colours) - 1).astype(int)
        (left, top), (right, bottom) = corners
        places = np.dstack(np.meshgrid(np.arange(left, right + 1), np.arange(top, bottom + 1))).astype(np.float32)
        along, down = np.moveaxis((places - self.origin) @ np.linalg.inv(self.axes).astype(np.float32), 2, 0)
        upper, lower = self.edges_at(along)
        return Patch(colours[top : bottom + 1, left : right + 1], places, along, down - upper, lower - down)


class Patch(NamedTuple):
    colours: np.ndarray  # (h, w, 3): a view, to be drawn on
    places: np.ndarray  # (h, w, 2) in pixels
    along: np.ndarray  # (h, w): 0 at the opening's first end, and 1 at the other
    below_upper: np.ndarray  # (h, w) in millimetres
    above_lower: np.ndarray

    @property
    def inset_mm(self) -> np.ndarray:
        """(h, w): the distance inside the nearer edge, which is negative outside."""
        return np.minimum(self.below_upper, self.above_lower)


def ramp(values: np.ndarray, start: float, stop: float) -> np.ndarray:
    """(h, w) -> (h, w, 1) that goes from 0 at `start` to 1 at `stop`."""
    return ((values - float(start)) / float(stop - start)).clip(0, 1)[..., None]
