"""A photo in, 3D faces out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from facegan.errors import InputError, require_within
from facegan.facemodel.given_landmarks import repair_landmarks
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.inference.engine import Engine, open_engine
from facegan.inference.estimator import Estimator
from facegan.inference.face import Face
from facegan.inference.fusion import fuse_faces
from facegan.inference.recognition import recognised_faces, shows_face
from facegan.inference.view_selection import views_of_one_person
from facegan.io.focal_length import exif_focal_px
from facegan.io.images import ImageLike, as_rgb
from facegan.io.landmark_files import checked_landmarks, read_landmarks
from facegan.landmarks.catalogue import load_landmarker, require_landmarker
from facegan.landmarks.protocol import Detection, Landmarker, QuickLandmarker
from facegan.networks.weights_file import RELEASE

if TYPE_CHECKING:
    from facegan.inference.stream import FaceStream
    from facegan.inference.video import VideoFrame
    from facegan.networks.generator import Generator
    from facegan.video.records import TrackedFrame

_SHORTEST_FOCAL_PX = 100  # a smaller number was probably meant as millimetres
_LONGEST_FOCAL_PX = 1e7
_REFINED_MM = 5.0  # the least error that is claimed for landmarks that the landmarker could not place itself


class Reconstructor:
    def __init__(
        self,
        generator: Generator | Engine,
        device: str = "auto",
        landmarker: str | Landmarker = "mediapipe",
        focal_px: float | None = None,
    ) -> None:
        require_landmarker(landmarker)
        if not isinstance(generator, Engine):
            from facegan.inference.torch_engine import TorchEngine

            generator = TorchEngine(generator, device)
        self.estimator, self._landmarker = Estimator(generator), landmarker
        self._focal_px = self._checked_focal_px(focal_px)

    @classmethod
    def from_pretrained(
        cls,
        checkpoint: str | Path = RELEASE,
        device: str = "auto",
        landmarker: str | Landmarker = "mediapipe",
        compiled: bool | None = None,
        focal_px: float | None = None,
    ) -> Reconstructor:
        """`checkpoint` is `release`; `large`, which is slower and more accurate; or a file or folder from training.

        `device` is auto, cpu, cuda or cuda:N. `landmarker` is mediapipe, fan, or any `Landmarker`.
        A `compiled` model runs on the CPU without torch; by default a shipped one is, unless there is a GPU.
        `focal_px` is the focal length in pixels, if all the photos, videos and streams will come from one camera.
        """
        return cls(open_engine(checkpoint, device, compiled), landmarker=landmarker, focal_px=focal_px)

    @cached_property
    def landmarker(self) -> Landmarker:
        """Loaded when it is first needed."""
        return load_landmarker(self._landmarker, self.estimator.device)

    def __call__(self, image: ImageLike, landmarks: Any = None, focal_px: float | None = None) -> list[Face]:
        """The faces in `image`, largest first. It is a path, a PIL image, or an RGB array or tensor.

        `landmarks` are (68, 2) for one face, (N, 68, 2) for several, or a landmark file. Nothing is then detected.
        `focal_px` is the focal length in pixels. By default it comes from the photo's EXIF data, or is estimated.
        """
        if isinstance(image, list | tuple):
            raise InputError("this takes one image; for several, use .batch(images)")
        return self.batch([image], [landmarks], focal_px)[0]

    def batch(
        self, images: Iterable[ImageLike], landmarks: Sequence[Any] | None = None, focal_px: float | None = None
    ) -> list[list[Face]]:
        """The same for many images, whose faces go through the network together."""
        images, focal_px = list(images), self._checked_focal_px(focal_px) or self._focal_px
        photos, reads_exif = [as_rgb(image) for image in images], self.estimator.layout.is_dense and not focal_px
        focals_px = [exif_focal_px(image) if reads_exif else focal_px for image in images]
        if landmarks is not None and len(landmarks) != len(photos):
            raise InputError(f"there are {len(photos)} images, but landmarks for {len(landmarks)}")
        given = [None] * len(photos) if landmarks is None else landmarks
        detections = [self.detections(photo, points) for photo, points in zip(photos, given, strict=True)]
        return [_ranked(faces) for faces in self.from_detections(photos, detections, focals_px)]

    def video(
        self,
        source: str | Path | Iterable[Any],
        start: float = 0,
        end: float | None = None,
        smooth: bool = True,
        fps: float | None = None,
    ) -> Iterator[VideoFrame]:
        """Reconstruct every face in a video. A person keeps their id throughout.

        Args:
            source: a video file or a folder of numbered frames, which is tracked as `facegan track` does. Or an
                iterable of images or of (image, seconds) tuples, which is read once, and tracked without an AAM.
            start: seconds.
            end: seconds, not included. By default it is the video's end.
            smooth: whether to hold each person's identity steady and take out the jitter, which looks 15 frames ahead.
            fps: the frame rate of images that have no times. By default it is 25.

        Yields:
            Each frame with its `number`, `time`, `image`, `faces` and `tracks`.
        """
        from facegan.io.frame_folder import open_video
        from facegan.io.frame_sequences import as_frames  # photos need no video decoder, and no tracker
        from facegan.io.video import Video
        from facegan.video.face_tracker import FaceTracker

        if not isinstance(source, str | Path | Video):
            tracker = FaceTracker(self.landmarker, self.refined_landmarks)
            return self.from_tracks(map(tracker, as_frames(source, fps, start, end)), smooth)
        from facegan.video.pipeline import VideoPipeline  # its AAMs need torch

        video = open_video(source, start, end, fps)
        pipeline = VideoPipeline(self.landmarker, self.refined_landmarks)
        return self.from_tracks(pipeline.follow(video, pipeline.calibrate(video), smooth), smooth)

    def stream(self, smooth: bool = True) -> FaceStream:
        """For live video: `faces = stream(frame, time)` keeps ids and smooths, with no look ahead."""
        from facegan.inference.stream import FaceStream
        from facegan.video.face_tracker import FaceTracker

        return FaceStream(FaceTracker(self.landmarker, self.refined_landmarks), self.from_detections, smooth)

    def from_tracks(self, frames: Iterable[TrackedFrame], smooth: bool = True) -> Iterator[VideoFrame]:
        """The same as `video`, from what a `Tracker` gives. A lost face has no mesh."""
        from facegan.inference.smoothing import smooth_faces
        from facegan.inference.steady_identity import with_steady_identities
        from facegan.inference.video import reconstruct_frames

        reconstructed = reconstruct_frames(self.from_detections, frames)
        return smooth_faces(with_steady_identities(reconstructed)) if smooth else reconstructed

    def fuse(self, images_or_video: Iterable[ImageLike] | str | Path) -> Face:
        """One neutral face, textured from all views, from photos of one person, a folder of them, or a video.

        The largest face of each photo is used, or a video's most prominent person.
        """
        return fuse_faces(views_of_one_person(self, images_or_video))

    def detections(self, photo: np.ndarray, landmarks: Any = None) -> list[Detection]:
        """What the landmarker finds in `photo`, or else `landmarks`, checked."""
        if landmarks is None:
            landmarker, engine = self.landmarker, self.estimator.engine
            # Beside an encoder's time the saving is nothing, and such a model is chosen for its accuracy.
            if isinstance(landmarker, QuickLandmarker) and engine.can_see and not engine.has_encoder:
                return landmarker.find_quickly(photo)
            return landmarker.find(photo)
        if isinstance(landmarks, str | Path):
            each = [read_landmarks(Path(landmarks).expanduser(), photo.shape[:2], LANDMARK_COUNT)]
        else:
            several = landmarks if len(landmarks) and np.ndim(landmarks[0][0]) == 1 else [landmarks]
            each = [checked_landmarks(points, photo.shape[:2], LANDMARK_COUNT) for points in several]
        return [Detection(self._repaired(photo, points[:, :2]), may_slide=True) for points in each]

    def from_detections(
        self,
        photos: Sequence[np.ndarray],
        detections: Sequence[Sequence[Detection]],
        focals_px: Sequence[float | None] = (),
    ) -> list[list[Face | None]]:
        """For each photo, a face for each of its detections, or None for one that proves not to be a face."""
        seen = [(photo, detection) for photo, own in zip(photos, detections, strict=True) for detection in own]
        cameras = zip(focals_px or [self._focal_px] * len(photos), detections, strict=True)
        faces = iter(recognised_faces(self.estimator, seen, [focal_px for focal_px, own in cameras for _ in own]))
        return [list(islice(faces, len(own))) for own in detections]

    def refined_landmarks(
        self, photos: Sequence[np.ndarray], detections: Sequence[Detection]
    ) -> list[Detection | None]:
        """For each photo and its one detection, the 3D face's landmarks, or None if it proves not to be a face."""
        faces = recognised_faces(self.estimator, list(zip(photos, detections, strict=True)))
        return [Detection(face.landmarks[:, :2], max(face.error_mm, _REFINED_MM)) if face else None for face in faces]

    def _repaired(self, photo: np.ndarray, points: np.ndarray) -> np.ndarray:
        can_see = self.estimator.engine.can_see
        return repair_landmarks(points, partial(shows_face, self.estimator, photo) if can_see else None)

    def _checked_focal_px(self, focal_px: float | None) -> float | None:
        if focal_px is None:
            return None
        if not self.estimator.layout.is_dense:
            raise InputError("this model's camera is orthographic, so it takes no focal length; use a shipped model")
        require_within("focal_px", focal_px, _SHORTEST_FOCAL_PX, _LONGEST_FOCAL_PX)
        return float(focal_px)


def _ranked(faces: list[Face | None]) -> list[Face]:
    largest_first = sorted(filter(None, faces), key=lambda face: -face.pose.scale)
    return [replace(face, id=rank) for rank, face in enumerate(largest_first)]
