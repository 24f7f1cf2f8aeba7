"""What all the faces from one generator share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facegan.errors import InputError
from facegan.facemodel.sliding_jaw import SlidingJaw
from facegan.facemodel.unknowns import EXPRESSION_COUNT


@dataclass(frozen=True, eq=False)
class Layout:
    rest: np.ndarray  # (V, 3) the template in the head frame
    triangles: np.ndarray  # (F, 3)
    uv: np.ndarray  # (V, 2) from 0 to 1, rightward and downward, and symmetric
    mean: np.ndarray  # (V', 3) the face model's average; V' is V but for the half sphere
    modes: np.ndarray  # (K + 52, V', 3) the face model's basis, in any float type
    spread: np.ndarray  # (K + 52,) the standard deviations of its coefficients
    expression_names: Sequence[str]
    has_landmarks: bool  # as its first 68 vertices; the half sphere hasn't
    is_dense: bool  # whether the generator has a dense stage, and so a pinhole camera and a head mask

    @cached_property
    def morphs(self) -> np.ndarray:
        """(52, V, 3): each expression's offsets on the face template, at full strength."""
        return self.modes[-EXPRESSION_COUNT:].astype(np.float32)

    @cached_property
    def identity_modes(self) -> np.ndarray:
        """(K, V, 3) float16: the offsets of one standard deviation of each identity coefficient."""
        return self.modes[:-EXPRESSION_COUNT].astype(np.float16)

    @cached_property
    def sliding_jaw(self) -> SlidingJaw:
        """For landmarks whose jaw may follow the silhouette."""
        return SlidingJaw(self.mean, self.modes, self.spread)

    def require_template(self, purpose: str) -> None:
        """Raises `InputError` for a half-sphere model, whose vertices are no fixed places on a face."""
        if not self.has_landmarks:
            raise InputError(f"{purpose} needs the face template, and this model starts from the half sphere")
