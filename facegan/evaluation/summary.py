"""Per-photo scores as means, with bootstrap confidence intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from facegan.evaluation.protocol import ALIGNMENTS, SURFACE_SCORES
from facegan.evaluation.systems import FLOOR, MODEL
from facegan.metrics import YAW_BINS

Row = dict[str, Any]
RESAMPLES, FEWEST_UNITS = 2000, 5
BY_YAW = ("nme_2d", "nme_3d", "pose_degrees", "aligned_surface_mm")
_SURFACE_KEYS = [f"{alignment}_{name}" for alignment in ALIGNMENTS for name in SURFACE_SCORES]


class Bootstrap:
    """Views of one person are alike, so people are resampled; but photos where there are too few people."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.unit = "subject" if len({row["subject"] for row in rows}) >= FEWEST_UNITS else "name"
        self._places = {name: place for place, name in enumerate(sorted({row[self.unit] for row in rows}))}
        count, photos = len(self._places), len({row["name"] for row in rows})
        self.description = f"the {count} {'subjects' if count < photos else 'samples'}"
        if self.unit == "name" and len({row["subject"] for row in rows}) < photos:
            self.description += ", which says nothing of other people"
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        self._weights = np.vstack([np.ones(count), draws])

    def means(self, rows: Sequence[Row], score: str) -> np.ndarray:
        """(1 + RESAMPLES,): the mean of the rows that have the score, then that of each resample; NaN if none has."""
        rows = [row for row in rows if np.isfinite(row.get(score, np.nan))]
        places, values = np.array([self._places[row[self.unit]] for row in rows], int), [row[score] for row in rows]
        sums, counts = (self._weights @ np.bincount(places, each, len(self._places)) for each in (values, None))
        counts[1:] *= len(set(places)) >= FEWEST_UNITS  # resampling fewer gives an interval that is far too narrow
        return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)

    def by_yaw(self, rows: Sequence[Row], score: str) -> dict[str, np.ndarray]:
        bins = {
            label: self.means([row for row in rows if low < abs(row["yaw"]) <= high], score)
            for label, (low, high) in YAW_BINS.items()
        }
        filled = [means for means in bins.values() if np.isfinite(means[0])]
        return {**bins, "mean": np.mean(filled or list(bins.values()), axis=0)}


def estimate(means: np.ndarray) -> float | None:
    return float(means[0]) if np.isfinite(means[0]) else None


def interval(means: np.ndarray) -> list[float] | None:
    """The middle 95% of the resamples; None where there are none, or they all agree."""
    resampled = means[1:][np.isfinite(means[1:])]
    return np.percentile(resampled, [2.5, 97.5]).tolist() if len(resampled) and np.ptp(resampled) > 1e-12 else None


def summarise(rows: list[Row]) -> dict[str, Row]:
    """For each system: its means over the faces that it found, None where nothing was scored, and its failures."""
    bootstrap, summary = Bootstrap(rows), {}
    ours = {row["name"]: row for row in rows if row["system"] == MODEL and row["found"]}
    for system in dict.fromkeys(row["system"] for row in rows):
        own = [row for row in rows if row["system"] == system]
        found = [row for row in own if row["found"]]
        means = _means(bootstrap, found) | {"found": bootstrap.by_yaw(own, "found")}
        summary[system] = entry = _described(means)
        if system not in (MODEL, FLOOR):
            pairs = [_difference(row, ours[row["name"]]) for row in found if row["name"] in ours]
            entry["minus_model"] = _described(_means(bootstrap, pairs))
        rated = np.array([[-row["confidence"], row["nme_3d"]] for row in found if {"confidence", "nme_3d"} <= set(row)])
        if len(rated) > 2 and np.ptp(rated, axis=0).all():
            entry["confidence_tracks_error"] = float(spearmanr(rated).statistic)
        entry["failed"] = [
            row["name"] for row in own if not row["found"] or np.isnan([row.get(key, 0) for key in _SURFACE_KEYS]).any()
        ]
    return summary


def _means(bootstrap: Bootstrap, rows: list[Row]) -> dict[str, dict[str, np.ndarray]]:
    means = {
        alignment: {name: bootstrap.means(rows, f"{alignment}_{name}") for name in SURFACE_SCORES}
        for alignment in ALIGNMENTS
    }
    if videos := sorted({row["video"] for row in rows if "video" in row}):
        groups = {video: [row for row in rows if row["video"] == video] for video in videos}
        return means | {"by_video": {name: bootstrap.means(own, "aligned_surface_mm") for name, own in groups.items()}}
    return means | {name: bootstrap.by_yaw(rows, name) for name in BY_YAW if any(name in row for row in rows)}


def _described(means: dict[str, dict[str, np.ndarray]]) -> Row:
    def each(describe: Callable[[np.ndarray], object]) -> Row:
        return {group: {name: describe(values) for name, values in own.items()} for group, own in means.items()}

    return {**each(estimate), "intervals": each(interval)}


def _difference(theirs: Row, ours: Row) -> Row:
    scores = (*BY_YAW, *_SURFACE_KEYS)
    about = {key: value for key, value in theirs.items() if key not in scores}
    return about | {key: theirs[key] - ours[key] for key in scores if key in theirs and key in ours}
