"""One evaluation, from its settings to its files."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rich.progress import track

from facegan.data.catalogue import DataSettings
from facegan.data.sample import Sample
from facegan.data.splits import SPLITS
from facegan.errors import InputError, require_one_of, require_within
from facegan.evaluation import protocol
from facegan.evaluation.report import Row, summarise
from facegan.evaluation.systems import SYSTEMS, predict_all
from facegan.facemodel.face import FaceModel
from facegan.inference.reconstructor import Reconstructor
from facegan.io.atomic import write_atomically
from facegan.io.tables import write_csv
from facegan.networks.checkpoint import Checkpoint
from facegan.networks.hardware import choose_device

_BATCH = 16


@dataclass
class EvaluateSettings:
    checkpoint: str
    data: DataSettings
    split: str
    landmarks: str
    region_mm: float
    surfaces: bool
    limit: int | None
    allow_training_photos: bool
    accelerator: str
    out_dir: str

    def __post_init__(self) -> None:
        require_one_of("split", self.split, (*SPLITS, "all"))
        require_one_of("landmarks", self.landmarks, ("given", "detected"))
        require_within("region_mm", self.region_mm, 20, 500)
        if self.limit is not None:
            require_within("limit", self.limit, 1)


def evaluate(settings: EvaluateSettings, out_dir: Path) -> dict[str, Any]:
    """Writes `results.json` and `samples.csv`, and returns what the first holds."""
    device = choose_device("accelerator", settings.accelerator)
    checkpoint, photos = Checkpoint.load(settings.checkpoint), settings.data.open(settings.split)
    if photos.endless and settings.limit is None:
        raise InputError(f"split={settings.split} of data={settings.data.name} is endless; set limit=")
    count = min(len(photos), settings.limit or len(photos))
    seen = [not marks.isdisjoint(checkpoint.trained_on) for marks in photos.fingerprints()][:count]
    trained_on = sum(seen) * count // len(seen)  # a rendered split has one fingerprint for all its photos
    if trained_on and not settings.allow_training_photos:
        raise InputError(
            f"{settings.checkpoint} trained on {trained_on} of these {count} photos; "
            "use split=test, or allow_training_photos=true for a figure that says nothing of new photos"
        )

    model, detect = Reconstructor(checkpoint.generator, str(device)), settings.landmarks == "detected"
    template = FaceModel.embedded().triangle_levels[-1]

    def score(sample: Sample, predictions: dict[str, protocol.Prediction]) -> list[Row]:
        scores = {system: _landmark_row(predictions.get(system), sample) for system in SYSTEMS}
        if settings.surfaces:
            truth = protocol.Truth(
                sample, template if sample.triangles is None else sample.triangles, settings.region_mm
            )
            for system in (system for system in SYSTEMS if scores[system]["found"]):
                scores[system] |= truth.score(predictions[system])
            scores["sampling floor"] = {"found": True, **truth.floor()}
        about = {
            "name": sample.name,
            "yaw": round(sample.yaw, 1),
            "truth": photos.truth,
            "landmarks": settings.landmarks,
        }
        return [{**about, "system": system, **values} for system, values in scores.items()]

    rows: list[Row] = []
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in track(range(0, count, _BATCH), "Scoring", transient=True):
            samples = [photos[index] for index in range(start, min(start + _BATCH, count))]
            predictions = predict_all(model, samples, detect)
            rows += [row for sample_rows in pool.map(score, samples, predictions) for row in sample_rows]

    results = {
        "checkpoint": settings.checkpoint,
        "data": settings.data.name,
        "split": settings.split,
        "photos": count,
        "photos_trained_on": trained_on,
        "landmarks": settings.landmarks,
        "truth": photos.truth,
        "protocol": {
            "region_mm": settings.region_mm,
            "cd_points": protocol.CD_POINTS,
            "emd_points": protocol.EMD_POINTS,
        },
        "systems": summarise(rows),
    }
    write_csv(out_dir / "samples.csv", rows)
    write_atomically(out_dir / "results.json", json.dumps(results, indent=2, allow_nan=False).encode())
    return results


def _landmark_row(prediction: protocol.Prediction | None, sample: Sample) -> Row:
    if prediction is None:
        return {"found": False}
    scores = {} if prediction.landmarks is None else protocol.landmark_scores(prediction.landmarks, sample.landmarks)
    sureness = {} if prediction.confidence is None else {"confidence": prediction.confidence}
    return {"found": scores.get("nme_2d", 0) < protocol.FOUND_NME, **scores, **sureness}
