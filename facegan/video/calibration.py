"""Finding each person in a video, and taking pictures of their face."""

import math
from collections import defaultdict

import numpy as np

from facegan.io.prefetch import prefetched
from facegan.io.video import Video
from facegan.landmarks.protocol import Detection, FaceBox, Landmarker, LocalLandmarker
from facegan.video.face_tracker import FaceTracker
from facegan.video.finder import find_at, nearest
from facegan.video.frontal import faces_camera
from facegan.video.progress import Counted
from facegan.video.signer import Signer

_MAX_PEOPLE = 6
_BLOCKED_MM = 5.0  # when the landmarker expects a larger error on a face from the front, something is in the way
_MOST_SAMPLES = 240  # frames
_ENOUGH_SAMPLES = 120  # frames; with more, neighbours are too alike to add anything
_LEAST_STEP_SECONDS = 0.1  # between frames that are not too alike


class _EachFrameAfresh:
    """Runs a landmarker's `find` in place of its `near`, but only on the surroundings of the face.

    Pictures are ranked by the landmarker's expected error, which must not depend on the frame before.
    """

    def __init__(self, landmarker: Landmarker) -> None:
        self._landmarker = landmarker

    def find(self, image: np.ndarray) -> list[Detection]:
        return self._landmarker.find(image)

    def near(self, image: np.ndarray, points: np.ndarray) -> Detection | None:
        return nearest(find_at(self._landmarker, image, FaceBox.round(points)), points)


def people_in(video: Video, landmarker: Landmarker, counted: Counted) -> list[Signer]:
    """Each person's usable pictures, from frames spread over the video; the most prominent person first."""
    unlike = min(round(_LEAST_STEP_SECONDS * float(video.rate)), video.expected_frames // _ENOUGH_SAMPLES)
    stride = max(math.ceil(video.expected_frames / _MOST_SAMPLES), unlike)
    frames = counted(video.frames(lambda n: n % stride == 0), video.expected_frames // stride, "Calibrating on")
    prominence, pictures = defaultdict[int, float](float), defaultdict[int, list[Signer]](list)
    tracker = FaceTracker(_EachFrameAfresh(landmarker) if isinstance(landmarker, LocalLandmarker) else landmarker)
    for frame in (tracker(frame, boxes=[]) for frame in prefetched(frames)):
        for face in frame.faces:
            if found := face.detection:
                prominence[face.id] += found.side
                if faces_camera(found.points) and found.error_mm < _BLOCKED_MM:
                    pictures[face.id].append(Signer.seen_in(frame.image, found.points, found.error_mm))
    ranked = sorted(pictures, key=lambda face_id: -prominence[face_id])
    return [Signer.joined(pictures[face_id]) for face_id in ranked[:_MAX_PEOPLE]]
