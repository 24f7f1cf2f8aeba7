"""A donor known from photos of the same units as the person's own."""

from collections.abc import Callable, Mapping

import numpy as np

from facegan.anonymize.face_view import FaceView
from facegan.anonymize.light import GAMMA
from facegan.anonymize.transfer import Transfer
from facegan.describe.chart import Chart
from facegan.errors import InputError
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.inference.face import Face

_SIZE = 128
_SHAPE_WEIGHT = 0.7  # per millimetre; an expression then weighs about as much in shape as in texture
_MAX_REMEMBERED = 100  # faces
_SHAPE = 3 * LANDMARK_COUNT


class PhotoDonor:
    follows_mesh = False

    def __init__(self, own: Mapping[str, Face], donor: Mapping[str, Face], method: str) -> None:
        """Both are as `read_units` gives them."""
        if unpaired := sorted(own.keys() ^ donor.keys()):
            raise InputError(f"the person and the donor need photos of the same units; only one has {unpaired[0]}")
        self._chart = Chart(next(iter(own.values())).layout, _SIZE)
        tables = [np.stack([self.vector(faces[name]) for name in own]) for faces in (own, donor)]
        self.transfer, self._neutral = Transfer(method, *tables), tables[0][0]

    def vector(self, face: Face) -> np.ndarray:
        """(D,): the shape, then the texture."""
        texture = self._chart.texture(face.image, face.landmarks[:, :2])
        return np.concatenate([face.shape_landmarks.ravel() * _SHAPE_WEIGHT, texture.ravel()], dtype=np.float32)

    def reader(self) -> Callable[[Face, bool], np.ndarray]:
        """For one video: a function from a face, and whether it is occluded, to the units (K,) of a `Performance`.

        Behind a hand the shape goes on, and the texture is held as it last was on that same face.
        """
        last_clear: dict[int, np.ndarray] = {}

        def read(face: Face, occluded: bool) -> np.ndarray:
            vector = self.vector(face)
            if occluded:
                vector[_SHAPE:] = last_clear.get(face.id, self._neutral)[_SHAPE:]
            last_clear.pop(face.id, None)
            last_clear[face.id] = vector
            if len(last_clear) > _MAX_REMEMBERED:
                del last_clear[next(iter(last_clear))]
            return self.transfer.coefficients(vector)

        return read

    def draw(self, view: FaceView, hands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        performance, window = view.capture.performance, view.canvas
        assert performance.units is not None
        shape, texture = np.split(self.transfer.render(performance.units), [_SHAPE])
        landmarks = window.from_photo(performance.pose.apply(shape.reshape(-1, 3) / _SHAPE_WEIGHT)[:, :2])
        colours, covered = self._chart.draw(texture.reshape(_SIZE, _SIZE, 3), landmarks, window.size)
        lit = colours * 255 * performance.light[0].clip(0) ** (1 / GAMMA)
        return view.softened(lit.clip(0, 255).astype(np.float32)), covered
