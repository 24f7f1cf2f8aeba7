"""Dense truth for photos that have only 3D landmarks: the face model fitted to them, once."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from facegan.data.splits import digest
from facegan.errors import InputError
from facegan.facemodel import fitting
from facegan.facemodel.face import FaceModel
from facegan.geometry.alignment import Similarity
from facegan.io.cache import cache_folder
from facegan.io.stored import StoredFormat

_FORMAT = StoredFormat("fitted truth", 1)


class FittedTruth:
    def __init__(self, landmarks: np.ndarray, model: FaceModel) -> None:
        """`landmarks` (N, 68, 3) float32, in the image frame."""
        self._model = model
        # The file is named by what it was made from, so any change to those makes a new one.
        inputs = landmarks.tobytes() + model.landmark_basis.numpy().tobytes() + Path(fitting.__file__).read_bytes()
        self._fits = self._load_or_fit(cache_folder() / f"fitted-{digest(inputs):016x}.safetensors", landmarks)

    def __getitem__(self, index: int) -> tuple[np.ndarray, float]:
        """The face template's vertices (V, 3) in the image frame, and pixels per nominal millimetre."""
        *pose, coefficients = (torch.tensor(self._fits[name][index]) for name in (*Similarity._fields, "coefficients"))
        return Similarity(*pose).apply(self._model(coefficients)).numpy(), float(self._fits["scale"][index])

    def _load_or_fit(self, path: Path, landmarks: np.ndarray) -> dict[str, np.ndarray]:
        with suppress(InputError):  # absent or damaged
            return _FORMAT.read(path)[0]
        fits = [fitting.fit_landmarks(self._model, rows) for rows in torch.tensor(landmarks).split(128)]
        parts = [{**fit.pose._asdict(), "coefficients": fit.coefficients} for fit in fits]
        arrays = {name: torch.cat([part[name] for part in parts]).numpy() for name in parts[0]}
        try:
            _FORMAT.write(path, arrays, {})
        except OSError as error:
            raise InputError(f"can't write to {path.parent} ({error.strerror}); set FACEGAN_CACHE") from error
        return arrays
