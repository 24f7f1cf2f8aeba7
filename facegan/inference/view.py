"""A face as HTML that needs no network: its overlay beside a view that can be turned."""

import html
import sys
import tempfile
import webbrowser
from base64 import b64encode
from pathlib import Path

import numpy as np
from trimesh.viewer.notebook import scene_to_html

from facegan.geometry.window import Window
from facegan.io.images import encode_image
from facegan.io.meshes import Mesh, as_trimesh

_SIDE = 360


def as_html(overlay: np.ndarray, vertices: np.ndarray, mesh: Mesh, caption: str) -> str:
    """`vertices` (V, 3) say where in `overlay` the face is."""
    close_up = Window.round(vertices, 1.6, _SIDE).cut(overlay)
    picture = b64encode(encode_image(close_up, "JPEG")).decode()
    viewer = html.escape(scene_to_html(as_trimesh(mesh).scene()))
    return (
        f'<div><img src="data:image/jpeg;base64,{picture}" alt="The mesh over the photo">'
        f'<iframe srcdoc="{viewer}" width="{_SIDE}" height="{_SIDE}" style="border:none" title="Drag to turn"></iframe>'
        f"<p><code>{html.escape(caption)}</code></p></div>"
    )


def show_html(page: str) -> None:
    if "ipykernel" in sys.modules:
        from IPython.display import display_html

        display_html(page, raw=True)
        return
    with tempfile.NamedTemporaryFile("w", suffix=".html", prefix="facegan-", encoding="utf-8", delete=False) as file:
        file.write(page)
    if not webbrowser.open(Path(file.name).as_uri()):
        print(f"Open {file.name} in a browser")
