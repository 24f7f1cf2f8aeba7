"""A user's own photos: `NAME.jpg`, beside its surface in the image frame, or its 68 landmarks, or both."""

from pathlib import Path

import numpy as np

from facegan.data.detections import default_landmarker
from facegan.data.index_file import INDEX_FILE, Index
from facegan.data.inventory import Files, Inventory
from facegan.data.pairing import files_by_stem, pair_up, require_some
from facegan.data.registering import fit_face, lay_template, lift_landmarks
from facegan.data.sample import Sample
from facegan.data.splits import digest
from facegan.errors import InputError
from facegan.facemodel.face import FaceModel
from facegan.facemodel.given_landmarks import repair_landmarks
from facegan.facemodel.landmarks import JAW, LANDMARK_COUNT, NOSE_TIP
from facegan.geometry.alignment import similarity_between
from facegan.geometry.pose import angles_of_rotation
from facegan.geometry.surface import Surface, depth_at
from facegan.io.cache import Arrays, cache_key, cached_arrays, code_key, file_stamps
from facegan.io.folders import folder_holding
from facegan.io.images import PHOTO_SUFFIXES, read_image
from facegan.io.landmark_files import LANDMARK_SUFFIXES, read_landmarks
from facegan.io.meshes import MESH_SUFFIXES, Mesh, read_mesh

MIXED_TRUTH = "exact and fitted"
_NEAR_MM = 8  # the nose tip's landmark, and most of the others, must be this close to the surface
_MISFIT_MM = 15  # any face's landmarks are closer than this to the average ones


class PhotoFolder:
    """Each photo's truth is its mesh, or else the face model fitted to its landmarks.

    Meshes may have any topology: they are scored as they are, and trained on with the template laid on them.
    """

    endless = False

    def __init__(self, root: Path, split: str, model: FaceModel, scoring: bool) -> None:
        folder = folder_holding(root, PHOTO_SUFFIXES, "photos")
        stems = files_by_stem(folder, PHOTO_SUFFIXES, MESH_SUFFIXES, LANDMARK_SUFFIXES)
        stems = {stem: paths for stem, paths in stems.items() if paths[0] or stem != Path(INDEX_FILE).stem}
        self.skipped: list[str] = []
        self._index = Index(folder, {stem for stem, (photos, *_) in stems.items() if photos})
        self._index.report_ignored_columns()
        groups = [
            pair_up(paths, ("photo", None, None if paths[1] else "mesh or landmarks"), self.skipped)
            for stem, paths in stems.items()
            if self._index.holds(split, stem)
        ]
        items = list(filter(None, groups))
        if not all(landmarks for *_, landmarks in items):
            default_landmarker()  # a missing download is no fault of any one photo
        self._model, self._scoring = model, scoring
        self._key = cache_key(model.coarse_basis.numpy(), code_key(__name__))
        self._items = Inventory(items, self._read, cache_key(self._key, scoring))
        self.skipped += self._items.skipped
        require_some(len(self), self.skipped, root, split)
        kinds = {"exact" if has_mesh else "fitted" for has_mesh in self._items.column("has_mesh")}
        self.truth = kinds.pop() if len(kinds) == 1 else MIXED_TRUTH

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Sample:
        files, row = self._items[index]
        photo, landmarks, triangles = Path(files[0]), row["landmarks"], None
        if not files[1]:
            vertices = fit_face(self._model, landmarks).vertices
        elif self._scoring:
            mesh = read_mesh(Path(files[1]))
            vertices, triangles = mesh.vertices, mesh.triangles
        else:
            vertices = self._on_template(files, landmarks)
        scale = self._index.pixels_per_mm.get(photo.stem) or float(row["scale"])
        return Sample(
            *(photo.stem, read_image(photo), landmarks, vertices, scale, float(row["yaw"])),
            triangles=triangles,
            subject=self._index.subject(photo.stem),
            annotated_axes=int(row["axes"]),
        )

    def fingerprints(self) -> list[set[int]]:
        """For each sample, the digests by which a checkpoint can tell that it trained on it."""
        return self._items.fingerprints()

    def _read(self, files: Files) -> Arrays:
        photo, mesh_file, landmark_file = files
        image, mesh = read_image(Path(photo)), read_mesh(Path(mesh_file)) if mesh_file else None
        given = read_landmarks(Path(landmark_file), image.shape[:2], LANDMARK_COUNT) if landmark_file else None
        given = given if given is None else _repaired(given, landmark_file)
        try:
            landmarks = self._with_depth(given, image, mesh).astype(np.float32)
            pose, average = fit_face(self._model, landmarks).pose, self._model.landmark_mean.numpy()
            if (
                not np.linalg.norm(similarity_between(average, landmarks).invert(landmarks) - average, axis=1).mean()
                < _MISFIT_MM
            ):
                raise InputError("the landmarks aren't a face's in iBUG order, with z in pixels away from the camera")
            if mesh:
                gaps = Surface(mesh.vertices, mesh.triangles).distances(landmarks) / pose.scale
                if max(gaps[NOSE_TIP], np.median(gaps[len(JAW) :])) > _NEAR_MM:
                    raise InputError("the mesh doesn't lie over the landmarks; it must be in the image frame")
        except InputError as error:
            raise InputError(f"{mesh_file or landmark_file}: {error}") from error
        if mesh and not self._scoring:
            self._on_template(files, landmarks)
        digests = [
            digest(Path(photo).read_bytes()),
            digest((landmarks if given is None else given).astype("f4").tobytes()),
        ]
        about = {"scale": pose.scale, "yaw": angles_of_rotation(pose.rotation)[0], "fingerprints": digests}
        about |= {"landmarks": landmarks, "axes": 0 if given is None else given.shape[1], "has_mesh": bool(mesh)}
        return {name: np.asarray(value) for name, value in about.items()}

    def _with_depth(self, given: np.ndarray | None, image: np.ndarray, mesh: Mesh | None) -> np.ndarray:
        if given is None:
            assert mesh is not None
            return lift_landmarks(self._model, mesh, _found_under(mesh, image), rough=True)
        if given.shape[1] == 3:
            return given
        points = self._model.sliding_jaw.fixed(given).astype(np.float32)
        if mesh:
            return lift_landmarks(self._model, mesh, points, rough=False)
        return np.column_stack([points, fit_face(self._model, points).vertices[:LANDMARK_COUNT, 2]])

    def _on_template(self, files: Files, landmarks: np.ndarray) -> np.ndarray:
        def make() -> Arrays:
            return {"vertices": lay_template(self._model, read_mesh(Path(files[1])), landmarks)[0]}

        return cached_arrays("registered", cache_key(self._key, file_stamps(files)), make)["vertices"]


def _repaired(given: np.ndarray, file: str) -> np.ndarray:
    """(68, 2 or 3). The depth is dropped if it is constant, or if a point had to be replaced."""
    try:
        points = repair_landmarks(given[:, :2])
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    return given if np.ptp(given[:, 2:], axis=0).any() and (points == given[:, :2]).all() else points


def _found_under(mesh: Mesh, image: np.ndarray) -> np.ndarray:
    """The landmarks (68, 2) of the face that `mesh` lies over."""
    for found in default_landmarker().find(image):
        if found.confirmed and np.isfinite(depth_at(mesh.vertices, mesh.triangles, found.points)).mean() > 0.5:
            return found.points
    raise InputError("the landmarker finds no face under the mesh; put it in the image frame, or add a landmark file")
