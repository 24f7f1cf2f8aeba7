"""Live video: frames in one at a time, smoothed faces with lasting ids out."""

import math
from dataclasses import replace
from time import monotonic

from facegan.errors import InputError
from facegan.inference.face import Face
from facegan.inference.smoothing import LiveSmoother
from facegan.inference.steady_identity import SteadyIdentities
from facegan.inference.video import FacesFromDetections, reconstruct_frames
from facegan.io.images import ImageLike, as_rgb
from facegan.io.video import Frame
from facegan.video.face_tracker import FaceTracker


class FaceStream:
    """What `Reconstructor.stream` returns. Call it on each frame of one camera in turn."""

    def __init__(self, tracker: FaceTracker, from_detections: FacesFromDetections, smooth: bool) -> None:
        self._tracker, self._from_detections, self._smooth = tracker, from_detections, smooth
        self._smoothers: dict[int, LiveSmoother] = {}
        self._identities = SteadyIdentities()
        self._frame_count, self._time = 0, -math.inf

    def __call__(self, frame: ImageLike, time: float | None = None) -> list[Face]:
        """
        Args:
            frame: an image, as for a photo.
            time: seconds on any clock that runs forward. By default it is the moment of the call.

        Returns:
            The faces in view, by id.
        """
        if time is None:
            time = max(monotonic(), math.nextafter(self._time, math.inf))  # some clocks tick slower than a camera
        if not self._time < time < math.inf:
            raise InputError(f"a frame's time must be later than the last one's, {self._time:g} s, and it is {time:g}")
        image = as_rgb(frame).copy()  # a camera may fill the same buffer before a face's texture or gaze is asked for
        tracked = self._tracker(Frame(self._frame_count, time, image))
        self._frame_count, self._time = self._frame_count + 1, time
        reconstructed = next(reconstruct_frames(self._from_detections, [tracked]))
        if not self._smooth:
            return reconstructed.faces
        self._identities.add(reconstructed)
        faces = self._identities(reconstructed).faces
        self._smoothers = {face.id: self._smoothers.get(face.id) or LiveSmoother() for face in faces}
        smoothed = (self._smoothers[face.id](face, time) for face in faces)
        return [replace(face, weights=face.weights.clip(0, 1)) for face in smoothed]  # the filter can overshoot
