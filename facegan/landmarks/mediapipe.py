"""The default landmarker: YuNet's search, then MediaPipe's face mesh, and its detectors where either fails."""

from functools import cached_property

import numpy as np

from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.geometry.window import Window, angle_of_down
from facegan.landmarks.detector import Box, Detector, merge
from facegan.landmarks.mesh import PRESENT, MeshModel
from facegan.landmarks.photo_search import PhotoSearch, is_subject
from facegan.landmarks.point_maps import load_point_maps
from facegan.landmarks.protocol import Detection, FaceBox

_SMALLEST_FACE = 12  # pixels
_SURE_BOX = 0.5  # BlazeFace's score, above which a face that the mesh model rejects is still passed on, unconfirmed
_PLAIN_SCORE = 0.8  # the search's, from which one sure look of the mesh model confirms a face
_PLAIN_ROLL = 0.45  # radians, beyond which the box's own roll is unreliable
_WHOLE_REACH = 0.55  # sides, from the centre of a box, which ends at the edge that cuts its face
_CLEAR_MM = 4  # the expected error on a face that is in plain view and the right way up
_CLEARLY_BETTER = 0.6  # the ratio of expected errors at which one view of a face replaces another
_NEAR_MARGIN = 2.0  # face sides in a close-up for the short-range detector
_FAR_MARGIN = 4.0  # and for the full-range one
_MIRRORED_MARGIN = 1.4  # picture sides in a view that reflects the edges


class MediaPipeLandmarker:
    def __init__(self) -> None:
        self._near, self._far, self._mesh, self._maps = Detector.near(), Detector.far(), MeshModel(), load_point_maps()

    def __reduce__(self) -> tuple[type[MediaPipeLandmarker], tuple[()]]:
        return type(self), ()  # LiteRT's interpreters can't be pickled, so they are loaded again

    def find(self, image: np.ndarray) -> list[Detection]:
        """Every face in `image`, (H, W, 3) uint8 RGB, at any angle."""
        return self._find(image, quick=False)

    def find_quickly(self, image: np.ndarray) -> list[Detection]:
        """As `find`, but a face in plain view gets one look of the mesh model, and the search is a quick one."""
        return self._find(image, quick=True)

    def near(self, image: np.ndarray, points: np.ndarray) -> Detection | None:
        """The face that was at `points` (N, 2) a moment ago, if it is surely still there. It runs no detector."""
        face = Detection(points)
        down = points[8] - points[27] if len(points) == LANDMARK_COUNT else np.array([0, 1])
        window = self._mesh.window(face.centre - 0.1 * down, 1.15 * face.side, angle_of_down(down))
        found = self._maps.of_meshes(*self._mesh.look_twice(image, window))
        return found if found.confirmed else None

    def starts(self, image: np.ndarray, true_points: np.ndarray) -> list[Detection]:
        """For training: the face at `true_points` (68, 2) as `find` gives it, then by its box alone; or neither."""
        face = Detection(true_points)
        boxes = self._near.detect(image, _whole(image, self._near)) or self.boxes(image)
        box = next((box for box in boxes if self._maps.of_box(box).overlaps(face)), None)
        return [self._in_box(image, box), self._maps.of_box(box)] if box else []

    def boxes(self, image: np.ndarray) -> list[Box]:
        """What MediaPipe's two detectors find in the whole picture, upright."""
        return merge([box for one in (self._near, self._far) for box in one.detect(image, _whole(image, one))])

    @cached_property
    def _search(self) -> PhotoSearch:
        return PhotoSearch()

    def _find(self, image: np.ndarray, quick: bool) -> list[Detection]:
        faces = self._search(image, quick)
        whole = [face for face in faces if _is_within(face, image)]
        detections = _with_better([], [self._at(image, face, quick) for face in whole])
        if not any(is_subject(face, image) for face in whole):
            detections = self._with_missed(image, detections)
        # These come last, since the box of a face that is cut off is too small, and the mesh gets squeezed into it.
        placed = [FaceBox.round(found.points) for found in detections if found.confirmed]
        cut_off = [face for face in faces if not _is_within(face, image) and not any(map(face.overlaps, placed))]
        return _with_better(detections, [self._at(image, face, quick=False) for face in cut_off])

    def _at(self, image: np.ndarray, face: FaceBox, quick: bool) -> Detection:
        """The landmarks at one of the search's boxes."""
        direct = self._mesh(image, self._mesh.window_for(face))
        is_plain = face.score >= _PLAIN_SCORE and np.cos(face.angle) > np.cos(_PLAIN_ROLL)
        if quick and is_plain and (found := self._maps.of_plain_mesh(direct)):
            return found
        if direct.presence > PRESENT:
            found = self._maps.of_meshes(direct, self._mesh.look_again(image, direct))
            if found.confirmed or face.is_sure:
                return found
        if boxes := self._close_up(image, face):
            was_well_framed = face.is_sure or is_subject(face, image)  # so the mesh model would fail again
            return self._maps.of_box(boxes[0]) if was_well_framed else self._in_box(image, boxes[0])
        return self._maps.of_doubted_mesh(direct)

    def _with_missed(self, image: np.ndarray, detections: list[Detection]) -> list[Detection]:
        """`detections`, and what BlazeFace adds: a face may be half behind a hand, or half beyond the edge."""
        confirmed = [found for found in detections if found.confirmed]
        boxes = self._near.detect(image, _whole(image, self._near)) if confirmed else self.boxes(image)
        new = [box for box in boxes if not any(box.covers(found.centre, found.side) for found in confirmed)]
        detections = _with_better(detections, self._in_boxes(image, new))
        if any(found.confirmed and found.error_mm < _CLEAR_MM for found in detections):
            return detections
        cut_off = self._in_boxes(image, self._boxes_with_mirrored_edges(image))
        return _with_better(detections, [found for found in cut_off if found.confirmed])

    def _close_up(self, image: np.ndarray, face: FaceBox) -> list[Box]:
        """BlazeFace's box for `face`, if it has one. The mesh model and the point maps were made for those."""
        for detector, margin in ((self._near, _NEAR_MARGIN), (self._far, _FAR_MARGIN)):
            window = Window(face.centre, margin * face.side, face.angle, detector.size)
            if boxes := [box for box in detector.detect(image, window) if box.covers(face.centre, face.side)]:
                return boxes[:1]
        return []

    def _boxes_with_mirrored_edges(self, image: np.ndarray) -> list[Box]:
        boxes, reach = [], np.array(image.shape[1::-1]) / 2
        for detector in (self._near, self._far):
            boxes += detector.detect(image, _whole(image, detector, _MIRRORED_MARGIN), mirror_edges=True)
        return merge([box for box in boxes if (abs(box.centre - reach) < reach + box.side / 4).all()])

    def _in_boxes(self, image: np.ndarray, boxes: list[Box]) -> list[Detection]:
        kept: list[Detection] = []
        for box in (box for box in boxes if box.side >= _SMALLEST_FACE):
            detection = self._in_box(image, box)
            if (detection.confirmed or box.score > _SURE_BOX) and not any(map(detection.overlaps, kept)):
                kept.append(detection)
        return kept

    def _in_box(self, image: np.ndarray, box: Box) -> Detection:
        views = self._mesh.look_twice(image, self._mesh.window(box.centre, box.side, box.angle))
        present = max(view.presence for view in views) > PRESENT
        return self._maps.of_meshes(*views) if present else self._maps.of_box(box)


def _is_within(face: FaceBox, image: np.ndarray) -> bool:
    """Whether the picture's edges leave `face` whole."""
    reach = np.array(image.shape[1::-1]) / 2
    return bool((abs(face.centre - reach) < reach - _WHOLE_REACH * face.side).all())


def _with_better(detections: list[Detection], others: list[Detection]) -> list[Detection]:
    """`detections`, and each of `others` that is of a new face, or is a clearly better view of one of them."""
    for other in others:
        same = list(filter(other.overlaps, detections))
        if all(other.confirmed and other.error_mm < _CLEARLY_BETTER * found.error_mm for found in same):
            detections = [found for found in detections if not found.overlaps(other)] + [other]
    return detections


def _whole(image: np.ndarray, detector: Detector, margin: float = 1) -> Window:
    height, width = image.shape[:2]
    return Window(np.array([width - 1, height - 1]) / 2, margin * max(height, width), 0, detector.size)
