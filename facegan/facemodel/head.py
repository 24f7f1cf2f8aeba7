"""The embedded head model, baked from Anny by `scripts/bake_head_model`."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from facegan.io.stored import StoredFormat

HEAD_FILE = Path(__file__).parent / "assets" / "head.safetensors"
_FORMAT = StoredFormat("head model", 1)


class Part(IntEnum):
    SKIN = 0
    EYE = 1
    TEETH = 2
    TONGUE = 3


@dataclass(frozen=True, eq=False)
class HeadModel:
    """A linear head and shoulders facing the camera, in millimetres, with the origin between the eyeballs."""

    mean: np.ndarray  # (N, 3)
    identity: np.ndarray  # (K, N, 3) per standard deviation
    expression: np.ndarray  # (52, N, 3) at full strength
    expression_spread: np.ndarray  # (52,) how large each weight tends to be: the prior when fitting
    triangles: np.ndarray  # (T, 3)
    traits: np.ndarray  # (2, K + 1): age and femininity, each about 0 to 1, as affine functions of identity
    part: np.ndarray  # (N,) a `Part`
    lid_ring: np.ndarray  # (N,) edge loops from the lids' rim; negative inside the socket
    lip_ring: np.ndarray  # (N,) the same from the lips' rim
    ear: np.ndarray  # (N,) from 0 to 1
    # The face template: each of its finest vertices is a weighted sum of three of the head's.
    anchors: np.ndarray  # (V, 3)
    anchor_weights: np.ndarray  # (V, 3)
    coarse_triangles: np.ndarray  # (F, 3); the first 68 vertices are the landmarks
    expression_names: tuple[str, ...]

    def vertices(self, identity: np.ndarray, expression: np.ndarray) -> np.ndarray:
        """(K,), (52,) -> (N, 3)."""
        # einsum stays on this thread, where a BLAS product would compete with training for the cores.
        shape = self.mean + np.einsum("k,knc->nc", identity.astype(np.float32), self.identity)
        active = np.flatnonzero(expression)
        return shape + np.einsum("k,knc->nc", expression[active].astype(np.float32), self.expression[active])

    def face_of(self, vertices: np.ndarray) -> np.ndarray:
        """A head (N, 3) -> the face template on it, (V, 3)."""
        return np.einsum("vk,vkc->vc", self.anchor_weights, vertices[self.anchors])

    def with_template_vertices(self) -> HeadModel:
        """The same head, with each of the template's vertices added as one that no triangle uses."""

        def extended(values: np.ndarray) -> np.ndarray:
            return np.concatenate([values, self.face_of(values)])

        added = len(self.mean) + np.arange(len(self.anchors))
        labels: dict[str, Any] = {
            name: np.pad(getattr(self, name), (0, len(added))) for name in ("part", "lid_ring", "lip_ring", "ear")
        }
        return replace(
            self,
            mean=extended(self.mean),
            identity=np.stack([extended(mode) for mode in self.identity]),
            expression=np.stack([extended(mode) for mode in self.expression]),
            anchors=added[:, None].repeat(3, axis=1),
            anchor_weights=np.tile(np.array([1, 0, 0], np.float32), (len(added), 1)),
            **labels,
        )

    def save(self, path: Path, credit: str) -> None:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        header = {"expression_names": arrays.pop("expression_names"), "credit": credit}
        _FORMAT.write(path, arrays, header)


@cache
def load_head_model(path: Path = HEAD_FILE) -> HeadModel:
    arrays, header = _FORMAT.read(path)
    widened = {
        name: array.astype(np.float32 if array.dtype.kind == "f" else np.int64) for name, array in arrays.items()
    }
    return HeadModel(**widened, expression_names=tuple(header["expression_names"]))
