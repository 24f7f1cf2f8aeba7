"""AFLW2000-3D: `NAME.jpg` beside `NAME.mat`. No Basel file is needed; the dense truth is fitted."""

import zlib
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from facegan.data.fitted_truth import FittedTruth
from facegan.data.sample import Sample
from facegan.data.splits import digest, split_of
from facegan.errors import InputError
from facegan.facemodel.face import FaceModel
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.io.folders import files_in, folder_holding
from facegan.io.images import read_image

_JPEG = (".jpg", ".jpeg")
# Edits of one photo, or frames of one sitting; model-labelled from the most alike pairs in half of the set.
# fmt: off
_SITTINGS = [
    (118, 731), (182, 486), (203, 3669, 3673, 3675, 3693, 3703, 3705, 3708), (209, 3711, 3731, 3733), (214, 3780),
    (535, 832), (597, 727, 2332), (839, 1000), (1775, 4314), (3543, 3570), (3715, 3800), (3740, 3744, 3746),
    (3812, 3817), (3949, 3956),
]
# fmt: on
_SUBJECTS = {f"image{number:05d}": f"image{sitting[0]:05d}" for sitting in _SITTINGS for number in sitting}


class AFLW2000:
    """The set names no subjects, so it is split by photo, but for the known sittings."""

    truth = "fitted"
    endless = False

    def __init__(self, root: Path, split: str, model: FaceModel | None = None) -> None:
        """`model` is the one to fit; by default the embedded one."""
        pairs = _find_pairs(root)
        self._photos = [photo for photo, _ in pairs]
        landmarks, self._yaws = zip(*(_read_annotation(annotation) for _, annotation in pairs), strict=True)
        self._landmarks = np.stack(landmarks)
        self._fitted = FittedTruth(self._landmarks, model or FaceModel.embedded())
        subjects = [_SUBJECTS.get(photo.stem.lower(), photo.stem.lower()) for photo in self._photos]
        self._rows = [row for row, subject in enumerate(subjects) if split in ("all", split_of(subject))]
        if not self._rows:
            raise InputError(f"none of the {len(pairs)} photos in {root} falls in the {split} split")

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Sample:
        row = self._rows[index]
        photo, landmarks = self._photos[row], self._landmarks[row]
        image = read_image(photo)
        centre = landmarks[:, :2].mean(0)
        if not ((centre >= 0) & (centre < image.shape[1::-1])).all():
            raise InputError(f"the landmarks of {photo} don't lie over it; was it resized or cropped?")
        return Sample(photo.stem, image, landmarks, *self._fitted[row], self._yaws[row])

    def fingerprints(self) -> list[set[int]]:
        """By the photo's bytes and by its landmarks, so renaming or re-encoding doesn't hide it."""
        return [{digest(self._photos[row].read_bytes()), digest(self._landmarks[row].tobytes())} for row in self._rows]


def _find_pairs(root: Path) -> list[tuple[Path, Path]]:
    folder = folder_holding(root, _JPEG, "AFLW2000-3D photos (NAME.jpg beside NAME.mat)")
    photos, annotations = ({path.stem: path for path in files_in(folder, suffixes)} for suffixes in (_JPEG, [".mat"]))
    if single := sorted(photos.keys() ^ annotations.keys()):
        example = (photos | annotations)[single[0]]
        raise InputError(f"{example} lacks its {'.mat' if single[0] in photos else '.jpg'} ({len(single)} unpaired)")
    return [(photos[stem], annotations[stem]) for stem in sorted(photos)]


def _read_annotation(path: Path) -> tuple[np.ndarray, float]:
    """Landmarks (68, 3) in the image frame, and yaw in degrees."""
    try:
        fields = loadmat(str(path), variable_names=["pt3d_68", "Pose_Para"])
        points, pose = fields["pt3d_68"].T.astype(np.float32), fields["Pose_Para"].ravel()
        yaw, scale = float(pose[1]), float(pose[6])
    except KeyError as error:
        raise InputError(f"{path} has no {error}, so it is not an AFLW2000-3D annotation") from error
    except (MatReadError, OSError, ValueError, IndexError, TypeError, NotImplementedError, zlib.error) as error:
        raise InputError(f"{path} can't be read as a MATLAB file ({error})") from error
    if points.shape != (LANDMARK_COUNT, 3) or not np.isfinite(points).all() or np.ptp(points[:, :2], axis=0).min() < 2:
        raise InputError(f"{path}: pt3d_68 must be 3×68 finite pixel coordinates that span a face")
    # The file's pixels count from 1, and its z points toward the viewer.
    points = (points - np.array([1, 1, 0], np.float32)) * np.array([1, 1, -1], np.float32)
    if scale < 0:  # an upside-down face, annotated inside out: right in the picture, mirrored in depth
        points[:, 2] *= -1
        yaw = -yaw
    return points, float(np.degrees(np.arcsin(np.sin(yaw))))  # some are stored as -351° or the like
