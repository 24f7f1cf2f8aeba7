"""facegan's own layout: `NAME.jpg`, its surface `NAME.ply` in the image frame, and 68 rows of x y z in `NAME.txt`."""

import csv
from pathlib import Path

import numpy as np
import torch

from facegan.data.sample import Sample
from facegan.data.splits import digest, split_of
from facegan.errors import InputError
from facegan.facemodel.face import FaceModel
from facegan.facemodel.fitting import fit_landmarks
from facegan.facemodel.landmarks import LANDMARK_COUNT, NOSE_TIP
from facegan.geometry.pose import angles_of_rotation
from facegan.io.folders import files_in, folder_holding, partner_of
from facegan.io.images import PHOTO_SUFFIXES, read_image
from facegan.io.landmark_files import LANDMARK_SUFFIXES, read_landmarks
from facegan.io.meshes import MESH_SUFFIXES, read_mesh

_NEAR_MM = 15  # the nose tip's landmark must be this close to the surface


class PhotoFolder:
    """Meshes may have any topology. An optional `index.csv` gives `pixels_per_mm`, `subject` and `split` by `name`."""

    truth = "exact"
    endless = False

    def __init__(self, root: Path, split: str) -> None:
        folder = folder_holding(root, PHOTO_SUFFIXES, "photos")
        self._index, self._model = _read_index(folder / "index.csv"), FaceModel.embedded()
        groups = [
            (photo, partner_of(photo, folder, MESH_SUFFIXES), partner_of(photo, folder, LANDMARK_SUFFIXES))
            for photo in files_in(folder, PHOTO_SUFFIXES)
        ]
        self._files = [files for files in groups if split in ("all", self._split(files[0].stem))]
        if not self._files:
            raise InputError(f"none of the {len(groups)} photos in {root} falls in the {split} split; try split=all")

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> Sample:
        photo, mesh_file, landmark_file = self._files[index]
        image, mesh = read_image(photo), read_mesh(mesh_file)
        landmarks = read_landmarks(landmark_file, image.shape[:2], LANDMARK_COUNT).astype(np.float32)
        if landmarks.shape[1] != 3:
            raise InputError(f"{landmark_file} needs x, y and z for each landmark")
        pose = fit_landmarks(self._model, torch.from_numpy(landmarks[None])).pose
        scale = self._scale(photo.stem) or float(pose.scale)
        if np.linalg.norm(mesh.vertices - landmarks[NOSE_TIP], axis=1).min() > _NEAR_MM * scale:
            raise InputError(f"{mesh_file} doesn't lie over its photo and landmarks; it must be in the image frame")
        yaw = angles_of_rotation(pose.rotation[0].numpy())[0]
        return Sample(photo.stem, image, landmarks, mesh.vertices, scale, yaw, triangles=mesh.triangles)

    def fingerprints(self) -> list[set[int]]:
        return [{digest(photo.read_bytes())} for photo, *_ in self._files]

    def _split(self, name: str) -> str:
        row = self._index.get(name, {})
        return row.get("split") or split_of(row.get("subject") or name)

    def _scale(self, name: str) -> float:
        text = self._index.get(name, {}).get("pixels_per_mm") or "0"
        try:
            return float(text)
        except ValueError as error:
            raise InputError(f"index.csv gives {name} the pixels_per_mm {text!r}, which is not a number") from error


def _read_index(path: Path) -> dict[str, dict[str, str]]:
    if not path.is_file():
        return {}
    rows = csv.DictReader(path.read_text(encoding="utf-8-sig", errors="replace").splitlines())
    if "name" not in (rows.fieldnames or []):
        raise InputError(f"{path} must start with a header, separated by commas, that has a column `name`")
    return {row["name"]: row for row in rows}
