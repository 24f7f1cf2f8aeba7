"""The report as one HTML file that needs nothing else."""

from base64 import b64encode
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from matplotlib.colors import to_hex

from facegan.evaluation import heat_maps, report
from facegan.evaluation.summary import Row
from facegan.io.atomic import write_atomically
from facegan.io.images import encode_image


class Portrayal(NamedTuple):
    rank: str  # best, median or worst
    name: str
    error: str
    tiles: dict[str, np.ndarray]  # by caption


def write_page(path: Path, results: Row, plots: dict[str, bytes], faces: list[Portrayal]) -> None:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("facegan.evaluation", "."), autoescape=True)
    environment.filters["svg"] = lambda svg: f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    environment.filters["jpeg"] = lambda image: (
        f"data:image/jpeg;base64,{b64encode(encode_image(image, 'JPEG')).decode()}"
    )
    page = environment.get_template("page.html").render(
        results=results,
        headline=report.headline(results),
        notes=report.notes(results),
        warnings=report.warnings(results),
        tables=report.tables(results),
        plots=plots,
        faces=faces,
        scale=[to_hex(heat_maps.COLOURS(share)) for share in np.linspace(0, 1, 9)],
        hottest_mm=heat_maps.HOTTEST_MM,
        version=version("facegan"),
    )
    write_atomically(path, page.encode(errors="replace"))  # a file's name need not be valid Unicode
