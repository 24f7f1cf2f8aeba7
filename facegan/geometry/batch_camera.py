"""A batch of pinhole cameras, in torch. `pose.Pose` is one such camera as users get it."""

from typing import NamedTuple

import torch
from torch import Tensor


class BatchCamera(NamedTuple):
    """From the head frame to the image frame. With `inverse_distance` at 0 it is a `Similarity`."""

    rotation: Tensor  # (B, 3, 3)
    scale: Tensor  # (B,) pixels per millimetre at the depth of the head frame's origin
    translation: Tensor  # (B, 3) where that origin is in the image frame
    inverse_distance: Tensor  # (B,) per millimetre, from the camera to that origin
    principal_point: Tensor  # (B, 2)

    def apply(self, points: Tensor) -> Tensor:
        """(B, N, 3) in the head frame -> the image frame. Depth is only scaled."""
        turned = points @ self.rotation.mT
        placed = turned * self.scale[:, None, None] + self.translation[:, None]
        return self._zoomed(placed, self.magnification(turned[..., 2:]))

    def invert(self, points: Tensor) -> Tensor:
        """Undoes `apply`."""
        depths = (points[..., 2:] - self.translation[:, None, 2:]) / self.scale[:, None, None]
        placed = self._zoomed(points, 1 / self.magnification(depths))
        return (placed - self.translation[:, None]) @ self.rotation / self.scale[:, None, None]

    def magnification(self, depths: Tensor) -> Tensor:
        """(B, N, 1) millimetres beyond the origin -> how much larger things look there."""
        return 1 / (1 + depths * self.inverse_distance[:, None, None])

    def detach(self) -> BatchCamera:
        return BatchCamera(*(part.detach() for part in self))

    def _zoomed(self, points: Tensor, factor: Tensor) -> Tensor:
        centre = self.principal_point[:, None]
        return torch.cat([centre + (points[..., :2] - centre) * factor, points[..., 2:]], dim=2)
