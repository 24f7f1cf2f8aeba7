"""Tracked faces with their 3D faces and expressions, which describing and anonymising both start from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from facegan.describe.neutral import resting_weights
from facegan.describe.reader import read_weights
from facegan.inference.face import Face
from facegan.inference.reconstructor import Reconstructor
from facegan.inference.smoothing import smooth_faces
from facegan.inference.video import VideoFrame
from facegan.landmarks.protocol import Detection
from facegan.video.records import TrackedFrame
from facegan.video.signer import Signer


def with_expressions(model: Reconstructor, frames: Iterable[TrackedFrame]) -> Iterator[VideoFrame]:
    """Each frame with its 3D faces, whose weights are the expression reader's."""
    reconstructed = model.from_tracks(frames, smooth=False)
    return smooth_faces(frame._replace(faces=_read(frame.faces)) for frame in reconstructed)


def profile_rest(model: Reconstructor, signer: Signer) -> np.ndarray:
    """(52,): the neutral face in a profile's pictures."""
    detections = map(Detection, signer.shapes, signer.errors_mm.tolist(), strict=True)
    faces = model.estimator(list(zip(signer.pictures, detections, strict=True)))
    return resting_weights(read_weights(faces), model.estimator.layout.expression_names)


def _read(faces: Sequence[Face]) -> list[Face]:
    return [replace(face, weights=read_weights([face])[0]) for face in faces]
