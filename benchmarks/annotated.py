"""What the AAM benchmarks share: annotated photos, shaken starts and the error."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facegan.aam import AAM
from facegan.geometry.window import turned_axes
from facegan.io.annotations import annotated_photos


@dataclass(frozen=True)
class Annotated:
    photos: list[Path]
    shapes: np.ndarray  # (B, N, 2)

    @classmethod
    def read(cls, folder: Path) -> Annotated:
        photos, shapes = annotated_photos(folder)
        return cls(photos, np.array(shapes))

    def __getitem__(self, chosen: np.ndarray) -> Annotated:
        return Annotated([self.photos[index] for index in np.flatnonzero(chosen)], self.shapes[chosen])

    def starts(self, aam: AAM) -> np.ndarray:
        """The mean shape in each true box, with uniform noise of ±5% in place and size, and ±5°."""
        random, starts = np.random.default_rng(0), []
        for shape in self.shapes:
            mean = aam.shape_in_box(shape.min(0), shape.max(0)).numpy()
            turned = (mean - mean.mean(0)) @ turned_axes(np.radians(random.uniform(-5, 5))) * random.uniform(0.95, 1.05)
            starts.append(turned + mean.mean(0) + random.uniform(-0.05, 0.05, 2) * np.ptp(shape, axis=0))
        return np.array(starts)

    def errors(self, fitted: np.ndarray) -> np.ndarray:
        """The mean point distance, in percent of the true box's mean side."""
        return 100 * np.linalg.norm(fitted - self.shapes, axis=2).mean(1) / np.ptp(self.shapes, axis=1).mean(1)
