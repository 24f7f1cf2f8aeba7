"""Per-photo scores as means, and those as tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from scipy.stats import rankdata

from facegan.evaluation.protocol import ALIGNMENTS, SURFACE_SCORES
from facegan.metrics import YAW_BINS

Row = dict[str, Any]
_TITLES = {"posed": "As posed (only the depth offset removed)", "aligned": "Aligned (similarity, then ICP)"}
_HEADINGS = {"cd": ("CD", 4), "cd_squared": ("CD squared", 6), "emd": ("EMD", 4), "surface_mm": ("To surface, mm", 2)}
_NME = {"nme_2d": "2D", "nme_3d": "3D"}


def summarise(rows: list[Row]) -> dict[str, Row]:
    """For each system: its means over the faces that it found, None where nothing was scored, and its failures."""
    summary = {}
    for system in dict.fromkeys(row["system"] for row in rows):
        own = [row for row in rows if row["system"] == system]
        found = [row for row in own if row["found"]]
        means: Row = {
            alignment: {
                name: _mean([row.get(f"{alignment}_{name}", np.nan) for row in found]) for name in SURFACE_SCORES
            }
            for alignment in ALIGNMENTS
        }
        means |= {name: _by_yaw(found, name) for name in _NME if any(name in row for row in found)}
        means["found"] = _by_yaw(own, "found")
        if len(found) > 2 and {"confidence", "nme_3d"} <= found[0].keys():
            ranks = rankdata([[-row["confidence"], row["nme_3d"]] for row in found], axis=0)
            means["confidence_tracks_error"] = float(np.corrcoef(ranks.T)[0, 1]) if np.ptp(ranks[:, 0]) else None
        failed = [r["name"] for r in own if not r["found"] or np.isnan([r.get(f"{a}_cd", 0) for a in ALIGNMENTS]).any()]
        summary[system] = {**means, "failed": failed}
    return summary


def _by_yaw(rows: list[Row], name: str) -> dict[str, float | None]:
    bins = {
        label: _mean([r[name] for r in rows if low < abs(r["yaw"]) <= high]) for label, (low, high) in YAW_BINS.items()
    }
    return {**bins, "mean": _mean([value for value in bins.values() if value is not None])}


def render(results: Row) -> Iterator[RenderableType]:
    landmarks = "given (x and y)" if results["landmarks"] == "given" else "detected (photo only)"
    yield Text(
        f"{results['data']}, {results['split']} split: {results['photos']} photos; "
        f"landmarks {landmarks}; {results['truth']} truth"
    )
    if results["truth"] == "fitted":
        yield "Fitted truth is the face model fitted to 3D landmarks: it checks pose and alignment, not fine shape."
    if results["photos_trained_on"]:
        yield f"[bold red]The checkpoint trained on {results['photos_trained_on']} of these photos."
    systems = results["systems"]
    for alignment in ALIGNMENTS if "sampling floor" in systems else ():
        table = Table("", *(heading for heading, _ in _HEADINGS.values()), title=_TITLES[alignment])
        for system, means in systems.items():
            table.add_row(system, *(_cell(means[alignment][name], digits) for name, (_, digits) in _HEADINGS.items()))
        yield table
    table = Table("", "", *(f"{label}°" for label in YAW_BINS), "Mean", title="NME in percent, by |yaw|")
    for name, label in _NME.items():
        for system in (system for system in systems if name in systems[system]):
            table.add_row(label, system, *(_cell(value, 2) for value in systems[system][name].values()))
    for system in systems if results["landmarks"] == "detected" else ():
        if system != "sampling floor":
            table.add_row(
                "Found", system, *(_cell(share and 100 * share, 1) for share in systems[system]["found"].values())
            )
    yield table
    if tracking := systems["model"].get("confidence_tracks_error"):
        yield f"Rank correlation between low confidence and 3D NME: {tracking:.2f}"
    if "nme_3d" not in systems["model"] and "nme_3d" in systems["landmark fit"]:
        yield "The half sphere has no landmarks, and so no NME."
    for system, means in systems.items():
        if means["failed"]:
            yield f"[bold red]{system} missed the face in {len(means['failed'])} photos; results.json names them."


def _mean(values: list[float]) -> float | None:
    scored = [value for value in values if np.isfinite(value)]
    return float(np.mean(scored)) if scored else None


def _cell(value: float | None, digits: int) -> str:
    return "none" if value is None else f"{value:.{digits}f}"
