"""Per-photo scores as means, and those as tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from facegan.evaluation.protocol import ALIGNMENTS, SURFACE_SCORES
from facegan.metrics import YAW_BINS

Row = dict[str, Any]
_TITLES = {"posed": "As posed (only the depth offset removed)", "aligned": "Aligned (similarity, then ICP)"}
_HEADINGS = {"cd": ("CD", 4), "cd_squared": ("CD squared", 6), "emd": ("EMD", 4), "surface_mm": ("To surface, mm", 2)}
_NME = {"nme_2d": "2D", "nme_3d": "3D"}


def summarise(rows: list[Row]) -> dict[str, Row]:
    """For each system: its means, None where nothing was scored, and the photos that it failed on."""
    summary = {}
    for system in dict.fromkeys(row["system"] for row in rows):
        own = [row for row in rows if row["system"] == system]
        means: Row = {
            alignment: {name: _mean([row[f"{alignment}_{name}"] for row in own]) for name in SURFACE_SCORES}
            for alignment in ALIGNMENTS
        }
        for name in (name for name in _NME if name in own[0]):
            bins = {
                label: _mean([row[name] for row in own if low < abs(row["yaw"]) <= high])
                for label, (low, high) in YAW_BINS.items()
            }
            means[name] = {**bins, "mean": _mean([value for value in bins.values() if value is not None])}
        failed = [row["name"] for row in own if np.isnan([row[f"{a}_cd"] for a in ALIGNMENTS]).any()]
        summary[system] = {**means, "failed": failed}
    return summary


def render(results: Row) -> Iterator[RenderableType]:
    yield Text(
        f"{results['data']}, {results['split']} split: {results['photos']} photos; "
        f"landmarks {results['landmarks']} (x and y); {results['truth']} truth"
    )
    if results["truth"] == "fitted":
        yield "Fitted truth is the face model fitted to 3D landmarks: it checks pose and alignment, not fine shape."
    if results["photos_trained_on"]:
        yield f"[bold red]The checkpoint trained on {results['photos_trained_on']} of these photos."
    systems = results["systems"]
    for alignment in ALIGNMENTS:
        table = Table("", *(heading for heading, _ in _HEADINGS.values()), title=_TITLES[alignment])
        for system, means in systems.items():
            table.add_row(system, *(_cell(means[alignment][name], digits) for name, (_, digits) in _HEADINGS.items()))
        yield table
    table = Table("", "", *(f"{label}°" for label in YAW_BINS), "Mean", title="NME in percent, by |yaw|")
    for name, label in _NME.items():
        for system in (system for system in systems if name in systems[system]):
            table.add_row(label, system, *(_cell(value, 2) for value in systems[system][name].values()))
    yield table
    if "nme_3d" not in systems["model"]:
        yield "The half sphere has no landmarks, and so no NME."
    for system, means in systems.items():
        if means["failed"]:
            yield f"[bold red]{system} missed the face in {len(means['failed'])} photos, which its means leave out."


def _mean(values: list[float]) -> float | None:
    scored = [value for value in values if np.isfinite(value)]
    return float(np.mean(scored)) if scored else None


def _cell(value: float | None, digits: int) -> str:
    return "none" if value is None else f"{value:.{digits}f}"
