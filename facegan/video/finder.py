"""Any `Landmarker`, as the tracker asks it about one frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from facegan.geometry.window import Window
from facegan.landmarks.protocol import Detection, FaceBox, Landmarker, LocalLandmarker

# Each image and detection in; a network's landmarks for it out, or None where it proves not to be a face.
Refiner = Callable[[Sequence[np.ndarray], Sequence[Detection]], list[Detection | None]]
_SURROUNDINGS_SIDES = 2.0  # of a face's box
_SURROUNDINGS_SIZE = 256  # pixels, at most
_AT_PLACE_SIDES = 0.6  # of a face's box, from its centre


class LandmarkFinder:
    """Runs the landmarker on the whole of `image` at most once, and only if that is needed."""

    def __init__(self, image: np.ndarray, landmarker: Landmarker, refiner: Refiner | None) -> None:
        self.image, self._landmarker, self._refiner = image, landmarker, refiner

    def near(self, points: np.ndarray) -> Detection | None:
        """The face that was at `points` (68, 2) a moment ago, if it is surely still there."""
        if isinstance(self._landmarker, LocalLandmarker):
            return self._landmarker.near(self.image, points)
        return nearest(self._detections, points)

    def others(self, followed: Sequence[Detection], places: Sequence[FaceBox] | None = None) -> list[Detection]:
        """The faces apart from `followed`. An unconfirmed one, such as a profile, needs the refiner's agreement.

        With `places`, only faces at those are looked for.
        """
        each = self._detections if places is None else self._at(places)
        new = [found for found in each if not any(map(found.overlaps, followed))]
        doubtful = [found for found in new if not found.confirmed]
        refined = self._refiner([self.image] * len(doubtful), doubtful) if self._refiner and doubtful else []
        return [found for found in new if found.confirmed] + [found for found in refined if found]

    def _at(self, places: Sequence[FaceBox]) -> list[Detection]:
        kept: list[Detection] = []
        for place in places:
            kept += [one for one in find_at(self._landmarker, self.image, place) if not any(map(one.overlaps, kept))]
        return kept

    @cached_property
    def _detections(self) -> list[Detection]:
        return self._landmarker.find(self.image)


def find_at(landmarker: Landmarker, image: np.ndarray, place: FaceBox) -> list[Detection]:
    """The faces that `landmarker` finds at `place`, given only its surroundings, which is quick."""
    side = 2 * math.ceil(_SURROUNDINGS_SIDES * place.side / 2)
    window = Window(place.centre.round() + 0.5, side, 0, min(side, _SURROUNDINGS_SIZE))  # on whole pixels
    found = landmarker.find(window.cut(image, mirror_edges=True, most_samples=2))
    in_image = (replace(one, points=window.to_photo(one.points)) for one in found)
    return [one for one in in_image if math.dist(one.centre, place.centre) < _AT_PLACE_SIDES * place.side]


def nearest(detections: Sequence[Detection], points: np.ndarray) -> Detection | None:
    """Of the confirmed `detections` that overlap the face at `points` (68, 2), the nearest to it."""
    before = Detection(points)
    nearby = (found for found in detections if found.confirmed and found.overlaps(before))
    return min(nearby, key=lambda found: float(np.linalg.norm(found.centre - before.centre)), default=None)
