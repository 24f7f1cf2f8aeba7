"""The results in words and tables, for the terminal and for the page."""

from collections.abc import Iterator
from typing import NamedTuple

import rich.box
import rich.table
from rich.console import RenderableType
from rich.text import Text

from facegan.evaluation.summary import Row
from facegan.evaluation.systems import FLOOR, MODEL
from facegan.metrics import YAW_BINS

LABELS = {
    "nme_2d": "2D NME, %",
    "nme_3d": "3D NME, %",
    "pose_degrees": "Pose error, degrees",
    "aligned_surface_mm": "To surface, aligned, mm",
    "found": "Found, %",
}
_ALIGNMENTS = {"posed": "As posed (only the depth offset removed)", "aligned": "Aligned (similarity, then ICP)"}
_SURFACE = {
    "cd": "CD",
    "cd_squared": "CD squared",
    "emd": "EMD",
    "surface_mm": "Surface, mm",
    "surface_rms_mm": "RMS, mm",
}
_DIGITS = {"cd": 4, "cd_squared": 5, "emd": 4}
_PAIRED = {
    ("posed", "cd"): "CD, posed",
    ("aligned", "cd"): "CD, aligned",
    ("aligned", "emd"): "EMD, aligned",
    ("aligned", "surface_mm"): LABELS["aligned_surface_mm"],
    ("nme_2d", "mean"): LABELS["nme_2d"],
    ("nme_3d", "mean"): LABELS["nme_3d"],
}
_TRUTHS = {
    "fitted": "Fitted truth is the face model fitted to the annotated landmarks: it checks pose and alignment, not "
    "fine shape, and favours predictions made from the same model.",
    "Basel": "Basel truth is the annotation's Basel Face Model parameters, decoded on the face template's vertices.",
    "scanned": "The photos are renders of the scans. Their landmarks were found by facegan, so there is no NME.",
}


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]  # each starts with its label


def headline(results: Row) -> str:
    landmarks = "given (x and y)" if results["landmarks"] == "given" else "detected (photo only)"
    items = "photos" if results["protocol"]["frame_step"] is None else "videos"
    return (
        f"{results['data']}, {results['split']} split: {results['photos']} {items}; "
        f"landmarks {landmarks}; {results['truth']} truth"
    )


def notes(results: Row) -> Iterator[str]:
    systems = results["systems"]
    if results["truth"] in _TRUTHS:
        yield _TRUTHS[results["truth"]]
    yield f"± is half the width of a 95% interval, by resampling {results['protocol']['resampled']}."
    if tracking := systems[MODEL].get("confidence_tracks_error"):
        yield f"Rank correlation between low confidence and 3D NME: {tracking:.2f}"
    if results["without_landmarks"]:
        yield f"These give no landmarks, and so no NME: {', '.join(results['without_landmarks'])}."


def warnings(results: Row) -> Iterator[str]:
    if results["photos_trained_on"]:
        yield f"A checkpoint trained on {results['photos_trained_on']} of these photos."
    if results["predictions"] and results["landmarks"] == "given":
        yield "facegan was given the true landmarks, so its rows don't compare with other systems'."
    if results["skipped"]:
        yield f"Files of the data set that were skipped: {len(results['skipped'])}. The report names them."
    if results["refused"]:
        yield f"Predictions missing or refused: {len(results['refused'])}. The first: {results['refused'][0]}"
    for system, means in results["systems"].items():
        if means["failed"]:
            yield f"{system} missed the face in {len(means['failed'])} of {results['photos']}, which its means omit."


def tables(results: Row) -> Iterator[Table]:
    systems = results["systems"]
    scored = {name: means for name, means in systems.items() if name != FLOOR}
    for alignment, title in _ALIGNMENTS.items():
        yield from _table(title, {(alignment, name): heading for name, heading in _SURFACE.items()}, systems)
    for score, label in LABELS.items():
        columns = {(score, name): f"{name}°" for name in YAW_BINS} | {(score, "mean"): "Mean of the bins"}
        if score != "found" or any(means["failed"] for means in scored.values()) or results["landmarks"] == "detected":
            yield from _table(f"{label}, by |yaw|", columns, scored)
    videos = {("by_video", name): name for means in scored.values() for name in means.get("by_video", ())}
    yield from _table(f"{LABELS['aligned_surface_mm']}, by video", videos, scored)
    differences = {name: means["minus_model"] for name, means in scored.items() if name != MODEL}
    yield from _table("Minus the model, on the faces that both found", _PAIRED, differences, sign="+")


def render(results: Row) -> Iterator[RenderableType]:
    yield Text(headline(results), "bold")
    for title, headings, rows in tables(results):
        columns = (rich.table.Column(Text(heading), overflow="fold") for heading in ("", *headings))
        table = rich.table.Table(*columns, title=title, box=rich.box.SIMPLE_HEAD, padding=0, show_edge=False)
        for label, *cells in rows:
            table.add_row(Text(label), *(cell.replace(" ", "") for cell in cells))  # to fit 80 columns
        yield from ("", table)
    yield ""
    yield from map(Text, notes(results))
    yield from (Text(warning, "bold red") for warning in warnings(results))


def _table(title: str, columns: dict[tuple[str, str], str], systems: Row, sign: str = "") -> Iterator[Table]:
    """None if it would be empty, and without the rows and columns that would be."""
    cells = {name: {key: _cell(means, *key, sign) for key in columns} for name, means in systems.items()}
    filled = [key for key in columns if any(row[key] for row in cells.values())]
    if rows := [[name, *(row[key] or "none" for key in filled)] for name, row in cells.items() if any(row.values())]:
        yield Table(title, [columns[key] for key in filled], rows)


def _cell(means: Row, group: str, name: str, sign: str) -> str:
    if (value := means.get(group, {}).get(name)) is None:
        return ""
    factor, digits = (100, 1) if group == "found" else (1, _DIGITS.get(name, 2))
    bounds = means["intervals"][group][name]
    spread = f" ± {factor * (bounds[1] - bounds[0]) / 2:.{digits}f}" if bounds else ""
    return f"{factor * value:{sign}.{digits}f}{spread}"
