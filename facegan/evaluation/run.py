"""One evaluation, from its settings to its files."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from rich.progress import track

from facegan.errors import InputError
from facegan.evaluation import protocol
from facegan.evaluation.heat_maps import face_tiles
from facegan.evaluation.page import Portrayal, write_page
from facegan.evaluation.plots import draw_plots
from facegan.evaluation.report import LABELS
from facegan.evaluation.robustness import summarise_sweeps, sweep
from facegan.evaluation.scorer import Scorer
from facegan.evaluation.selection import Selection, select
from facegan.evaluation.settings import EvaluateSettings
from facegan.evaluation.summary import Bootstrap, Row, summarise
from facegan.evaluation.systems import BASELINES, FLOOR, LANDMARK_FIT, MODEL, Systems
from facegan.inference.reconstructor import Reconstructor
from facegan.io.atomic import write_atomically
from facegan.io.images import write_png
from facegan.io.landmark_files import write_pts
from facegan.io.tables import write_csv
from facegan.networks.checkpoint import Checkpoint
from facegan.networks.hardware import choose_device

_BATCH = 16


def evaluate(settings: EvaluateSettings, out_dir: Path) -> Row:
    """Writes `report.html`, `results.json` and `samples.csv`, and returns what the second holds."""
    device = choose_device("accelerator", settings.accelerator)
    checkpoints = {MODEL: Checkpoint.load(str(settings.checkpoint))}
    checkpoints |= {
        path + "/" * (path in (MODEL, FLOOR, *BASELINES)): Checkpoint.load(path) for path in settings.compare
    }
    chosen = select(settings, frozenset().union(*(checkpoint.trained_on for checkpoint in checkpoints.values())))
    models = {name: Reconstructor(checkpoint.generator, str(device)) for name, checkpoint in checkpoints.items()}
    systems = Systems(models, BASELINES if settings.baselines else (), settings.landmarks == "detected")
    scorer = Scorer(settings, systems, chosen.photos.truth)

    rows, places = _score(scorer, chosen, out_dir / "photos" if settings.save_photos else None)
    _require_usable(scorer, rows)
    swept = list(_sweep(scorer, chosen)) if settings.robustness else []
    results: Row = {
        "checkpoint": settings.checkpoint,
        "predictions": settings.predictions,
        "data": settings.data.name,
        "split": chosen.split,
        "photos": chosen.size - len(scorer.unreadable),
        "photos_trained_on": chosen.trained_on,
        "landmarks": settings.landmarks,
        "truth": chosen.photos.truth,
        "protocol": {
            "region_mm": settings.region_mm,
            "cd_points": protocol.CD_POINTS,
            "emd_points": protocol.EMD_POINTS,
            "found_nme": protocol.FOUND_NME,
            "frame_step": settings.frame_step if settings.on_video else None,
            "resampled": Bootstrap(rows).description,
            "robustness_photos": len({row["name"] for row in swept}),
        },
        "systems": summarise(rows),
        "robustness": summarise_sweeps(swept) if swept else None,
        "without_landmarks": sorted(scorer.without_landmarks),
        "skipped": [*chosen.photos.skipped, *scorer.unreadable.values()],
        "refused": list(scorer.refused.values()),
    }
    write_csv(out_dir / "samples.csv", rows)
    if swept:
        write_csv(out_dir / "robustness.csv", swept)
    write_atomically(out_dir / "results.json", json.dumps(results, indent=2, allow_nan=False).encode())
    faces = list(_portrayals(scorer, chosen, rows, places))
    write_page(out_dir / "report.html", results, draw_plots(rows, results["robustness"]), faces)
    return results


def _score(scorer: Scorer, chosen: Selection, photo_folder: Path | None) -> tuple[list[Row], dict[str, int]]:
    """The rows, and each sample's index by its name."""
    rows, places = list[Row](), dict[str, int]()
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in track(range(0, chosen.size, _BATCH), "Scoring", transient=True):
            samples = [chosen.photos[index] for index in range(start, min(start + _BATCH, chosen.size))]
            places |= {sample.name: index for index, sample in enumerate(samples, start)}
            rows += [row for own in pool.map(scorer.rows, samples, scorer.predict(samples)) for row in own]
            if photo_folder:
                for sample in samples:
                    write_png(photo_folder / f"{sample.name}.png", sample.image)
                    write_pts(photo_folder / f"{sample.name}.pts", sample.landmarks[:, :2])
    return rows, places


def _require_usable(scorer: Scorer, rows: list[Row]) -> None:
    if not rows:
        raise InputError(f"no video can be read: {next(iter(scorer.unreadable.values()))}")
    for name in scorer.theirs:
        reasons = [scorer.refused.get((name, row["name"])) for row in rows if row["system"] == name]
        if all(reasons):  # a refusal says more than a missing file
            reason = min(map(str, reasons), key=lambda reason: "has no mesh named" in reason)
            raise InputError(f"none of the meshes of {name} can be scored: {reason}")


def _sweep(scorer: Scorer, chosen: Selection) -> Iterator[Row]:
    settings, everything = scorer.settings, scorer.systems
    systems = Systems(everything.models, [LANDMARK_FIT] * settings.baselines, everything.detect)
    spread = np.linspace(0, chosen.size - 1, min(chosen.size, settings.robustness_photos)).round().astype(int).tolist()
    for sample in map(chosen.photos.__getitem__, track(spread, "Sweeping", transient=True)):
        truth = scorer.truth_of(sample) if settings.surfaces else None
        yield from (scorer.about(sample) | row for row in sweep(systems, sample, truth))


def _portrayals(scorer: Scorer, chosen: Selection, rows: list[Row], places: dict[str, int]) -> Iterator[Portrayal]:
    """Ranked by the first system: the model, unless there are other systems' meshes."""
    first = scorer.names[0]
    found = [row for row in rows if row["system"] == first and row["found"]]
    score = "aligned_surface_mm" if any("aligned_surface_mm" in row for row in found) else "nme_2d"
    ranked = sorted((row for row in found if np.isfinite(row.get(score, np.nan))), key=lambda row: row[score])
    ranks = {len(ranked) // 2: "Median", 0: "Best", len(ranked) - 1: "Worst"} if ranked else {}
    for place in sorted(ranks):
        row = ranked[place]
        sample = chosen.photos[places[row["name"]]]
        (predictions,) = scorer.predict([sample])
        usable = [own["system"] for own in rows if own["name"] == sample.name and own["found"]]
        shown = {name: predictions[name] for name in usable if name in predictions}
        if first in shown:
            tiles = face_tiles(sample, shown[first], shown, scorer.truth_of(sample))
            yield Portrayal(ranks[place], sample.name, f"{first}; {LABELS[score]}: {row[score]:.2f}", tiles)
