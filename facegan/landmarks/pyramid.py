"""An image and its halvings, from which views of any scale are resampled cheaply and without aliasing."""

import math

import cv2
import numpy as np

from facegan.geometry.window import Window


class Pyramid:
    """Each halving is made when it is first needed."""

    def __init__(self, image: np.ndarray) -> None:
        """`image` is (H, W, 3) uint8."""
        self.size = np.array(image.shape[1::-1])  # width and height
        self._octaves = {0: image}

    def scaled(self, zoom: float) -> np.ndarray:
        """The whole image, at `zoom` times its size."""
        octave, reduction = self._octave_for(zoom)
        size = (self.size * zoom).round().clip(1).astype(int)
        return octave if zoom * reduction == 1 else cv2.resize(octave, size.tolist())

    def cut(self, window: Window, mirror_edges: bool = False) -> np.ndarray:
        """As `Window.cut`."""
        return self.warp(window.matrix()[:2], window.size, window.size, mirror_edges)

    def warp(self, to_image: np.ndarray, width: int, height: int, mirror_edges: bool = False) -> np.ndarray:
        """(height, width, 3): the view whose pixels the similarity `to_image` (2, 3) takes to the image's."""
        octave, reduction = self._octave_for(1 / math.hypot(*to_image[0, :2]))
        to_octave = to_image / reduction
        to_octave[:, 2] += 0.5 / reduction - 0.5
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        border = cv2.BORDER_REFLECT if mirror_edges else cv2.BORDER_CONSTANT
        return cv2.warpAffine(octave, to_octave, (width, height), flags=flags, borderMode=border)

    def _octave_for(self, zoom: float) -> tuple[np.ndarray, int]:
        """The smallest halving that is no smaller than `zoom`, and how many times it is reduced."""
        index = max(0, min(math.floor(1e-6 - math.log2(zoom)), int(self.size.min()).bit_length() - 2))
        for missing in range(len(self._octaves), index + 1):
            larger = self._octaves[missing - 1]
            self._octaves[missing] = cv2.resize(larger, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return self._octaves[index], 2**index
