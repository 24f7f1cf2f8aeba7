import csv
import importlib.util
import json
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import trimesh
from PIL import Image

from facegan.io.video import Video, write_video


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_one_bad_file_is_reported_and_the_rest_go_on(cli, portrait):
    Path("in").mkdir()
    Path("in/a.jpg").write_bytes(b"not a photo")
    Image.new("RGB", (99, 99)).save("in/b.png")
    Image.fromarray(portrait).save("in/c.png")
    status, _, errors = cli("reconstruct", "in", "-o", "out", "--format", "obj", "--overlay")
    assert status == 1 and "a.jpg can't be read" in errors and "b.png: no face found" in errors
    assert {path.name.split(".")[0] for path in Path("out").glob("[!.]*")} == {"c"} and Path("out/c.obj").exists()
    assert float(rows_of("out/c.faces.csv")[0]["mouthSmileLeft"]) > 0.3


def test_a_landmark_file_takes_the_place_of_detection(cli, samples):
    Image.fromarray(samples[0].image).save("photo.png")
    np.savetxt("points.txt", samples[0].landmarks[:, :2])
    assert cli("reconstruct", "photo.png", "-o", "out", "--landmarks", "points.txt")[0] == 0
    assert float(rows_of("out/photo.faces.csv")[0]["x_30"]) == pytest.approx(samples[0].landmarks[30, 0], abs=1.5)


def test_a_video_is_steadied_and_keeps_its_ids(cli, portrait):
    random, pair = np.random.default_rng(0), np.hstack([portrait, portrait[:, ::-1] // 4 * 3])
    with write_video(Path("pair.mp4"), Fraction(30)) as add:
        for frame in range(12):
            add((pair + random.normal(0, 12, pair.shape)).clip(0, 255).astype(np.uint8), frame / 30)
    jitter = {}
    for name in ("smooth", "no-smooth"):
        assert cli("reconstruct", "pair.mp4", "-o", name, f"--{name}", "--every", 12, "--overlay")[0] == 0
        noses = [[float(row["x_30"]) for row in rows_of(f"{name}/pair/faces.csv") if row["face_id"] == n] for n in "01"]
        assert np.shape(noses) == (2, 12) and np.ptp(noses, axis=1).max() < 10
        jitter[name] = abs(np.diff(noses)[:, 2:-2]).mean()
    assert jitter["smooth"] < 0.6 * jitter["no-smooth"]
    assert len(list(Video("smooth/pair/overlay.mp4"))) == 12 and Path("smooth/pair/face1_000000.glb").exists()


def test_maps_and_parameters_are_those_of_the_face(cli, reconstructor, portrait):
    Image.fromarray(portrait).save("a.png")
    options = ("--maps", "--parameters", "--neutral", "--face-only", "--format", "ply")
    assert cli("reconstruct", "a.png", "-o", "out", *options)[0] == 0
    (face,), written = reconstructor(portrait), json.loads(Path("out/a.parameters.json").read_text())
    np.testing.assert_array_equal(Image.open("out/a.depth.tiff"), face.depth())
    np.testing.assert_array_equal(np.array(Image.open("out/a.mask.png")) > 0, face.mask())
    column, row = face.landmarks[30, :2].astype(int)
    assert np.array(Image.open("out/a.normals.png"))[row, column, 2] > 220
    np.testing.assert_allclose(
        trimesh.load_mesh("out/a.ply", process=False).vertices * [1, -1, -1], face.neutral, atol=1e-3
    )
    camera = [np.array(written["camera"][key]) for key in ("rvec", "tvec", "matrix", "distortion")]
    np.testing.assert_allclose(cv2.projectPoints(face.shape, *camera)[0][:, 0], face.vertices[:, :2], atol=0.02)
    assert written["identity"] == face.identity.tolist() and written["gaze"]["yaw"] == face.gaze.yaw


def test_an_animation_is_one_file_that_moves_as_the_head_does(cli, portrait, read_glb):
    with write_video(Path("clip.mp4"), Fraction(10)) as add:
        for frame in range(8):
            add(np.roll(portrait, 4 * frame, axis=1), frame / 10)
    assert cli("reconstruct", "clip.mp4", "-o", "out", "--animation")[0] == 0
    assert {path.name for path in Path("out/clip").glob("[!.]*")} == {"face0.glb", "faces.csv"}
    glb = read_glb("out/clip/face0.glb")
    times, places = glb.track("translation")
    np.testing.assert_allclose(times, np.arange(8) / 10, atol=1e-3)
    assert places[-1, 0] - places[0, 0] == pytest.approx(0.04, abs=0.008) and "images" in glb.tree
    assert glb.track("weights")[1][:, glb.mesh["extras"]["targetNames"].index("mouthSmileLeft")].min() > 0.3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["a.png"], "needs a video"), (["a.mp4", "--fuse"], "--fuse"), (["a.mp4", "--format", "obj"], "GLB")],
)
def test_an_animation_that_cannot_be_written_is_refused(cli, arguments, message):
    status, _, errors = cli("reconstruct", *arguments, "--animation", "-o", "out")
    assert status == 1 and message in errors


def test_the_exported_model_takes_any_batch_and_equals_the_reconstructor(cli, reconstructor, samples):
    assert cli("export", "-o", "model.onnx")[0] == 0
    assert str(Path(__file__).parents[2]).encode() not in Path("model.onnx").read_bytes()
    assert {node.domain for node in onnx.load("model.onnx").graph.node} == {""}
    spec = importlib.util.spec_from_file_location("example", Path(__file__).parents[2] / "examples" / "onnx_alone.py")
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    session, sample = onnxruntime.InferenceSession("model.onnx"), samples[2]
    ours = example.reconstruct(session, sample.image, sample.landmarks[:, :2])
    (theirs,) = reconstructor(sample.image, sample.landmarks[:, :2])
    np.testing.assert_allclose(ours["vertices"], theirs.vertices, atol=0.1)
    np.testing.assert_allclose(ours["expression"], theirs.weights, atol=0.02)

    crops = np.stack([own.image[:113, :113].repeat(2, 0).repeat(2, 1) for own in samples[:3]])
    landmarks = np.stack([2 * own.landmarks[:, :2] for own in samples[:3]], dtype="f4")
    inputs = (crops, landmarks, np.ones(3, "f4"), np.zeros(3, "f4"))
    batch = session.run(None, dict(zip(("crops", "landmarks", "landmark_error_mm", "focal_px"), inputs, strict=True)))
    batch = [values for output, values in zip(session.get_outputs(), batch, strict=True) if output.name != "vertices"]
    for exported, own in zip(batch, reconstructor.estimator.engine(*inputs), strict=True):
        np.testing.assert_allclose(exported, own, atol=max(0.02, 2e-3 * abs(own).max()))  # the Hessian is large
