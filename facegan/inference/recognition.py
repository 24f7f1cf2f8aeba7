"""Deciding whether a rough detection is a face, by the error that the network expects of its own result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facegan.inference.estimator import Estimator, Seen
from facegan.inference.face import Face
from facegan.landmarks.protocol import Detection

_ROUGH_MM = 5.5  # landmarks that claim more error than this may crop the face badly
_RECOGNISED_MM = 8.5  # on what isn't a face, the network expects to be further off than this, however it is cropped
_SURE_MM = 7.5  # the limit beside a confirmed face, where a print on a shirt could pass for the largest face
_DOUBTED_MM = 12  # the error claimed for landmarks, to make the network judge by the photo alone
_LOCATED_MM = 7  # and for its own, when it looks again
_CROP_SCALES = (1.25, 0.8, 1)  # tried in turn after the detection's own: detectors often misjudge a profile's size


def recognised_faces(
    estimator: Estimator, seen: Sequence[Seen], focals_px: Sequence[float | None] = ()
) -> list[Face | None]:
    """A face for each of `seen`, or None for an unconfirmed detection that the network doesn't recognise.

    The first stage alone looks at a rough or unconfirmed detection, so the whole network runs once, on a good crop.
    """
    rough = [index for index, (_, found) in enumerate(seen) if found.error_mm > _ROUGH_MM or not found.confirmed]
    rough = rough if estimator.engine.can_see else []
    starts = {index: one for index, one in enumerate(seen) if one[1].confirmed}
    for scale in (None, *_CROP_SCALES):
        own = [seen[index] for index in rough]
        located = dict(zip(rough, _located(estimator, own, scale) if scale else estimator.locate(own), strict=True))
        rough = [index for index, found in located.items() if not found.error_mm < _RECOGNISED_MM]
        for index in located.keys() - rough:
            starts[index] = seen[index][0], replace(located[index], error_mm=_LOCATED_MM)
    faces = estimator(list(starts.values()), focals_px and [focals_px[index] for index in starts])
    finite = {index: face for index, face in zip(starts, faces, strict=True) if np.isfinite(face.pose.scale)}
    with_confirmed = {id(photo) for photo, found in seen if found.confirmed}
    doubted = {
        index for index, (photo, found) in enumerate(seen) if id(photo) in with_confirmed and not found.confirmed
    }
    kept = {index: face for index, face in finite.items() if index not in doubted or face.error_mm < _SURE_MM}
    return [kept.get(index) for index in range(len(seen))]


def shows_face(estimator: Estimator, photo: np.ndarray, points: np.ndarray, limit_mm: float = _RECOGNISED_MM) -> bool:
    """Whether the network, which must be able to see, recognises a face in `photo` at `points` (68, 2)."""
    return _located(estimator, [(photo, Detection(points))], 1)[0].error_mm < limit_mm


def _located(estimator: Estimator, seen: Sequence[Seen], scale: float) -> list[Detection]:
    """For each of `seen`, the first stage's second look, after a first one in a crop of `scale` times the size."""
    scaled = [(photo, Detection(one.centre + scale * (one.points - one.centre), _DOUBTED_MM)) for photo, one in seen]
    first_looks = zip(seen, estimator.locate(scaled), strict=True)
    return estimator.locate([(photo, replace(found, error_mm=_LOCATED_MM)) for (photo, _), found in first_looks])
