"""A folder of photos, each beside a landmark file of the same name."""

from pathlib import Path

import numpy as np

from facegan.io.folders import files_in, folder_holding, partner_of
from facegan.io.images import PHOTO_SUFFIXES, photo_size
from facegan.io.landmark_files import LANDMARK_SUFFIXES, read_landmarks


def annotated_photos(root: Path) -> tuple[list[Path], list[np.ndarray]]:
    """The photos, and their shapes (N, 2), which must all have as many points as the first."""
    photos, shapes = files_in(folder_holding(root, PHOTO_SUFFIXES, "photos"), PHOTO_SUFFIXES), list[np.ndarray]()
    for photo in photos:
        annotation = partner_of(photo, photo.parent, LANDMARK_SUFFIXES)
        shapes.append(read_landmarks(annotation, photo_size(photo), len(shapes[0]) if shapes else None)[:, :2])
    return photos, shapes
