"""What every validation leaves behind: errors, a picture and a mesh."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
from torch import Tensor

from facegan import losses, metrics
from facegan.data.examples import Example
from facegan.facemodel.fitting import fit_landmarks
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.inference import pictures
from facegan.io.images import write_png
from facegan.io.meshes import write_obj
from facegan.networks.generator import Generator, Reconstruction
from facegan.training.datamodule import FaceData
from facegan.training.logs import Logs
from facegan.training.objective import scoring_frame

PICTURED = 8


class Validation(pl.Callback):
    """`error_mm` is the mean distance to the same true vertex or, without correspondence, to the nearest."""

    def __init__(self, generator: Generator, run_dir: Path, data: FaceData, logs: Logs) -> None:
        self.generator, self.run_dir, self.logs = generator, run_dir, logs
        self.team, self.truth, self.count = data.team, data.batches.sets[0].truth, len(data.validation_examples)
        self.first: dict[str, float] = {}  # before any training
        self.latest: dict[str, float] = {}
        self._values: dict[str, list[float]] = defaultdict(list)

    def state_dict(self) -> dict[str, Any]:
        return {"first": self.first, "latest": self.latest}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.first, self.latest = state_dict["first"], state_dict["latest"]

    def on_validation_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Each rank has its own running means. Pooled, all score the one model that is saved."""
        for name, buffer in self.generator.named_buffers():
            if name.endswith(("running_mean", "running_var")):
                buffer.copy_(trainer.strategy.reduce(buffer.clone()))

    def on_validation_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: Example, batch_idx: int, _: int = 0
    ) -> None:
        reconstruction = outputs["reconstruction"]
        frame = scoring_frame(reconstruction, batch)
        truth = frame.invert(batch.vertices)
        for name, values in self._errors(frame.invert(reconstruction.vertices), truth).items():
            self._values[name] += values
        if trainer.global_step == 0:
            fit = fit_landmarks(self.generator.face_model, batch.landmarks)
            fitted = frame.invert(fit.pose.apply(self.generator.face_model(fit.coefficients)))
            self._values["landmark_fit_mm"] += self._errors(fitted, truth)["error_mm"]
        if self.generator.template.corresponds:
            landmarks = reconstruction.vertices[:, :LANDMARK_COUNT]
            self._values["nme_3d"] += metrics.nme(_array(landmarks), _array(batch.true_landmarks)).tolist()
        if batch_idx == 0 and self.team.leads:
            self._preview(trainer.global_step, reconstruction, batch, truth)

    def on_validation_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        shares = self.team.gather(self._values)[: self.count]
        self.latest = {name: float(np.concatenate([share[name] for share in shares]).mean()) for name in self._values}
        self.first = self.first or self.latest
        self._values.clear()
        self.logs.record(trainer.global_step, {f"val/{name}": value for name, value in self.latest.items()})
        module.print(f"step {trainer.global_step}: " + ", ".join(f"{k} {v:.3f}" for k, v in self.latest.items()))

    def _errors(self, meshes: Tensor, truth: Tensor) -> dict[str, list[float]]:
        pairs = list(zip(meshes, truth, strict=True))
        chamfers = [metrics.chamfer_distances(_array(a), _array(b))[0] for a, b in pairs]
        if self.generator.template.corresponds:
            return {"error_mm": [float(losses.vertex_distance(*pair)) for pair in pairs], "chamfer_mm": chamfers}
        return {"error_mm": [chamfer / 2 for chamfer in chamfers], "chamfer_mm": chamfers}

    def _preview(self, step: int, reconstruction: Reconstruction, batch: Example, truth: Tensor) -> None:
        photos = _array(batch.image[:PICTURED].permute(0, 2, 3, 1))
        triangles, true_triangles = (_array(self.generator.triangles), self.generator.face_model.triangle_levels[-1])

        def overlays(vertices: Tensor, triangles: np.ndarray) -> list[np.ndarray]:
            return [pictures.over_photo(p, (v, triangles)) for p, v in zip(photos, _array(vertices), strict=False)]

        def views(vertices: Tensor, triangles: np.ndarray) -> list[np.ndarray]:
            return [pictures.turned((face, triangles), -35) for face in _array(vertices[:PICTURED])]

        sheet = pictures.contact_sheet(
            {
                "photo": [pictures.over_photo(photo) for photo in photos],
                f"truth ({self.truth})": overlays(batch.vertices, true_triangles),
                f"prediction at step {step}": overlays(reconstruction.vertices, triangles),
                f"truth ({self.truth}), turned": views(truth, true_triangles),
                "prediction, turned": views(reconstruction.finest, triangles),
            }
        )
        picture, mesh = self.preview_paths(step)
        write_png(picture, sheet)
        write_obj(mesh, _array(reconstruction.finest[0]), triangles)
        self.logs.record_previews(step, picture, mesh)

    def preview_paths(self, step: int) -> tuple[Path, Path]:
        """The picture, and the mesh of its first face."""
        stem = self.run_dir / "previews" / f"step_{step:06d}"
        return stem.with_suffix(".png"), stem.with_suffix(".obj")


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy()
