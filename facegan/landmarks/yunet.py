"""YuNet, a fully convolutional detector of faces from about 10 to 300 pixels."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from facegan.errors import InputError
from facegan.io.onnx_session import open_session
from facegan.landmarks.model_files import YUNET, model_file
from facegan.landmarks.protocol import FaceBox

_STRIDES = (8, 16, 32)  # pixels
_SHEET_SIDE = 640  # pixels; larger inputs fall out of the processor's cache
_NEIGHBOURS = np.ones((3, 3), np.uint8)

Place = tuple[int, int, int, int]  # of a picture on a sheet: top, left, bottom and right


class View(NamedTuple):
    """A picture that was resampled from an image."""

    picture: np.ndarray  # (H, W, 3) uint8 RGB
    to_image: np.ndarray  # (2, 3): a similarity, from the picture's pixels to the image's

    def turned(self) -> View:
        """The view turned a quarter clockwise."""
        last_row = len(self.picture) - 1
        return View(
            cv2.rotate(self.picture, cv2.ROTATE_90_CLOCKWISE), self.to_image @ [[0, 1, 0], [-1, 0, last_row], [0, 0, 1]]
        )

    def right_angles(self) -> list[View]:
        """The view at each of the four right angles."""
        views = [self]
        for _ in range(3):
            views.append(views[-1].turned())
        return views

    def mirrored(self) -> View:
        last_column = self.picture.shape[1] - 1
        return View(cv2.flip(self.picture, 1), self.to_image @ [[-1, 0, last_column], [0, 1, 0], [0, 0, 1]])


class YuNet:
    """It finds faces that are within about 45° of upright. One face may get two boxes."""

    def __init__(self) -> None:
        path = model_file(YUNET)
        try:
            self._session = open_session(path.read_bytes())
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise InputError(f"{path} is damaged; delete it, and it will be fetched again") from error

    def detect(self, picture: np.ndarray, least_score: float) -> list[FaceBox]:
        """The faces in `picture`, (H, W, 3) uint8 RGB."""
        return self.detect_each([View(picture, np.eye(2, 3))], least_score)[0]

    def detect_each(self, views: Sequence[View], least_score: float) -> list[list[FaceBox]]:
        """The faces in each of `views`, in its image's pixels.

        They are packed into sheets, which halves the cost of small ones. Many sheets are shared between all cores.
        """
        sheets, detect = (
            _packed([view.picture.shape[:2] for view in views]),
            partial(self._on_sheet, views, least_score),
        )
        if len(sheets) > 2:
            with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as threads:
                each = list(threads.map(detect, sheets))
        else:
            each = list(map(detect, sheets))
        found = {index: boxes for sheet in each for index, boxes in sheet.items()}
        return [found.get(index, []) for index in range(len(views))]

    def _on_sheet(
        self, views: Sequence[View], least_score: float, places: dict[int, Place]
    ) -> dict[int, list[FaceBox]]:
        bounds = np.array(list(places.values()))
        size = bounds[:, 2:].max(0)
        sheet = np.zeros((*(size + -size % _STRIDES[-1]), 3), np.uint8)
        for index, (top, left, bottom, right) in places.items():
            sheet[top:bottom, left:right] = views[index].picture
        rows = self._run(sheet, least_score)
        centres = rows[:, 1::-1].clip(0, size - 1)  # a face that the edge cuts may have its centre just beyond it
        inside = ((bounds[:, None, :2] <= centres) & (centres < bounds[:, None, 2:])).all(2)
        return {
            index: _in_image(rows[own] - [left, top, 0, 0, 0], views[index].to_image)
            for (index, (top, left, _, _)), own, has_any in zip(places.items(), inside, inside.any(1), strict=True)
            if has_any
        }

    def _run(self, sheet: np.ndarray, least_score: float) -> np.ndarray:
        """(N, 5): each box's x, y, side, angle and score."""
        rows, least_logit = [np.empty((0, 5))], math.log(least_score**2 / (1 - least_score**2))
        for stride, (maps,) in zip(_STRIDES, self._session.run(None, {"image": sheet[None]}), strict=True):
            if np.minimum(maps[0], maps[1]).max() < least_logit:
                continue
            scores = ((1 + np.exp(-maps[:2].clip(-30))).prod(0)) ** -0.5
            y, x = np.nonzero((scores >= least_score) & (scores == cv2.dilate(scores, _NEIGHBOURS)))
            offset, log_size, *keypoints = maps[2:, y, x].reshape(7, 2, -1)
            across, down = keypoints[3] + keypoints[4] - keypoints[0] - keypoints[1]  # from the eyes to the mouth
            centres, sides = (offset + np.array([x, y])) * stride - 0.5, np.exp(log_size.max(0)) * stride
            rows.append(np.column_stack([*centres, sides, np.arctan2(-across, down), scores[y, x]]))
        return np.concatenate(rows)


def _in_image(rows: np.ndarray, to_image: np.ndarray) -> list[FaceBox]:
    """`rows` (N, 5) in a view's pixels, as boxes in its image's."""
    linear = to_image[:, :2]
    across, down = linear @ [-np.sin(rows[:, 3]), np.cos(rows[:, 3])]
    centres, sides = rows[:, :2] @ linear.T + to_image[:, 2], rows[:, 2] * math.hypot(*linear[0])
    return list(
        map(FaceBox, centres, sides.tolist(), np.arctan2(-across, down).tolist(), rows[:, 4].tolist(), strict=True)
    )


def _packed(sizes: Sequence[tuple[int, ...]]) -> list[dict[int, Place]]:
    """First-fit shelf packing of pictures of these heights and widths. For each sheet, their places on it, by index."""
    sheets, shelves, bottom = list[dict[int, Place]](), list[list[int]](), _SHEET_SIDE
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index][0]):
        height, width = (length + -length % _STRIDES[0] for length in sizes[index])
        shelf = next((one for one in shelves if one[2] + width <= _SHEET_SIDE), None)
        if shelf is None:
            if bottom + height > _SHEET_SIDE:
                sheets.append({})
                bottom = 0
            shelves.append(shelf := [len(sheets) - 1, bottom, 0])
            bottom += height
        sheet, top, left = shelf
        sheets[sheet][index] = top, left, top + sizes[index][0], left + sizes[index][1]
        shelf[2] += width
    return sheets
