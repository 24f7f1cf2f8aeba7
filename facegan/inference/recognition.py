"""Deciding whether a rough detection is a face, by the error that the network expects of its own result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facegan.inference.estimator import Estimator, Seen
from facegan.inference.face import Face
from facegan.landmarks.protocol import Detection

_ROUGH_MM = 5.5  # landmarks that claim more error than this may crop the face badly
_RECOGNISED_MM = 8.5  # on what isn't a face, the network expects to be further off than this, however it is cropped
_DOUBTED_MM = 12  # the error claimed for landmarks, to make the network judge by the photo alone
_LOCATED_MM = 7  # and for its own, when it looks again
_CROP_SCALES = (1.25, 0.8, 1)  # detectors often misjudge a profile's size


def recognised_faces(
    estimator: Estimator, seen: Sequence[Seen], focals_px: Sequence[float | None] = ()
) -> list[Face | None]:
    """A face for each of `seen`, or None for an unconfirmed detection that the network doesn't recognise.

    Where it doesn't recognise a rough detection at once, it tries other crops, and starts again from one that it does.
    """
    faces, can_see = estimator(seen, focals_px), estimator.engine.can_see
    doubted = [
        index
        for index, (face, (_, found)) in enumerate(zip(faces, seen, strict=True))
        if can_see and face.error_mm >= _RECOGNISED_MM and (found.error_mm > _ROUGH_MM or not found.confirmed)
    ]
    again: dict[int, Seen] = {}
    for scale in _CROP_SCALES:
        waiting = [index for index in doubted if index not in again]
        for index, found in zip(waiting, _located(estimator, [seen[at] for at in waiting], scale), strict=True):
            if found.error_mm < _RECOGNISED_MM:
                again[index] = seen[index][0], replace(found, error_mm=_LOCATED_MM)
    second_looks = estimator(list(again.values()), focals_px and [focals_px[index] for index in again])
    for index, face in zip(again, second_looks, strict=True):
        faces[index] = face

    def is_face(index: int, face: Face) -> bool:
        is_recognised = index in again or (can_see and face.error_mm < _RECOGNISED_MM)
        return bool(np.isfinite(face.pose.scale)) and (seen[index][1].confirmed or is_recognised)

    return [face if is_face(index, face) else None for index, face in enumerate(faces)]


def shows_face(estimator: Estimator, photo: np.ndarray, points: np.ndarray) -> bool:
    """Whether the network, which must be able to see, recognises a face in `photo` at `points` (68, 2)."""
    return _located(estimator, [(photo, Detection(points))], 1)[0].error_mm < _RECOGNISED_MM


def _located(estimator: Estimator, seen: Sequence[Seen], scale: float) -> list[Detection]:
    """For each of `seen`, the first stage's second look, after a first one in a crop of `scale` times the size."""
    scaled = [(photo, Detection(one.centre + scale * (one.points - one.centre), _DOUBTED_MM)) for photo, one in seen]
    first_looks = zip(seen, estimator.locate(scaled), strict=True)
    return estimator.locate([(photo, replace(found, error_mm=_LOCATED_MM)) for (photo, _), found in first_looks])
