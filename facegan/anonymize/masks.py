"""Fixed regions that the user wants hidden, such as a name badge."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facegan.errors import InputError


class Mask(NamedTuple):
    """In pixels, from the top left corner of the frame as a viewer shows it."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def of(cls, given: str | Sequence[int]) -> Mask:
        """From four whole numbers, or from text such as 300,240,60,80."""
        text = given if isinstance(given, str) else ",".join(map(str, given))
        numbers = re.fullmatch(r"\s*" + r"\s*,\s*".join([r"([0-9]{1,9})"] * 4) + r"\s*", text)
        if not numbers or not min((mask := cls(*map(int, numbers.groups())))[2:]):
            raise InputError(f"a mask is X,Y,W,H in whole pixels, with W and H above 0; not {text}")
        return mask

    def require_within(self, image: np.ndarray) -> None:
        height, width = image.shape[:2]
        if self.x >= width or self.y >= height:
            raise InputError(f"the mask {','.join(map(str, self))} lies outside the video's {width}×{height} pixels")

    def hide(self, picture: np.ndarray) -> None:
        """Fills the region with its mean colour."""
        if (patch := picture[self.y : self.y + self.height, self.x : self.x + self.width]).size:
            patch[:] = patch.mean((0, 1))
