import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from skimage import data

import facegan
from facegan.io.video import Video
from facegan.metrics import nme
from facegan.networks.checkpoint import Checkpoint
from facegan.networks.generator import Generator
from facegan.networks.weights_file import weights_file


def test_a_portrait_gives_one_face_that_lies_over_it(reconstructor, portrait):
    (face,) = reconstructor(portrait)
    assert face.vertices.shape == (6776, 3) and face.triangles.max() == 6775
    eyes = [face.landmarks[eye, :2].mean(0) for eye in (slice(36, 42), slice(42, 48))]
    np.testing.assert_allclose(eyes, [[107, 101], [150, 103]], atol=3)
    assert face.landmarks[30, 2] < face.landmarks[0, 2] - 30  # the nose is nearer than the ears
    assert abs(face.pose.yaw) < 12 and face.confidence > 0.6
    assert face.expression["mouthSmileLeft"] > 0.3 > face.expression["mouthPucker"]


def test_the_shipped_model_is_small_and_accurate_on_new_renders(reconstructor, samples):
    assert weights_file("release").stat().st_size <= 15_000_000
    found = reconstructor.batch([sample.image for sample in samples])
    errors = [
        nme(faces[0].landmarks[:, :2], own.landmarks[:, :2]) for faces, own in zip(found, samples, strict=True) if faces
    ]
    assert len(errors) >= 11 and np.median(errors) < 3.5


def test_the_compiled_model_and_torch_agree(reconstructor, portrait):
    in_torch = facegan.Reconstructor.from_pretrained(device="cpu", compiled=False)
    assert type(in_torch.estimator.engine) is not type(reconstructor.estimator.engine)
    (ours,), (theirs,) = reconstructor(portrait), in_torch(portrait)
    np.testing.assert_allclose(ours.vertices, theirs.vertices, atol=0.02)
    np.testing.assert_allclose(ours.weights, theirs.weights, atol=2e-3)
    np.testing.assert_allclose(ours.uv, theirs.uv, atol=1e-6)


def test_a_photo_needs_no_torch_with_or_without_landmarks(reconstructor, portrait):
    Image.fromarray(portrait).save("photo.png")
    code = "import sys, facegan; model = facegan.Reconstructor.from_pretrained(device='cpu');"
    code += "model('photo.png', model('photo.png')[0].landmarks[:, :2])[0].save('face.glb');"
    run = subprocess.run([sys.executable, "-c", code + "print({'torch', 'av'} & {*sys.modules})"], capture_output=True)
    assert (run.stdout.strip(), run.stderr) == (b"set()", b"")


@pytest.mark.parametrize("scene", [data.coffee, data.rocket, data.text, lambda: np.zeros((90, 90, 3), np.uint8)])
def test_a_picture_without_a_face_gives_none(reconstructor, scene):
    assert reconstructor(scene()) == []


def test_every_face_is_found_and_the_largest_comes_first(reconstructor, portrait):
    group = np.zeros((256, 416, 3), np.uint8)
    group[:160, :160], group[:, 160:] = Image.fromarray(portrait).resize((160, 160)), portrait
    large, small = reconstructor(group)
    assert (large.id, small.id) == (0, 1) and small.landmarks[:, 0].max() < 160 < large.landmarks[:, 0].min()


def test_given_landmarks_load_no_detector_and_are_kept(samples):
    model, sample = facegan.Reconstructor.from_pretrained(device="cpu"), samples[0]
    (face,) = model(sample.image, landmarks=sample.landmarks[:, :2])
    assert "landmarker" not in vars(model) and nme(face.landmarks[:, :2], sample.landmarks[:, :2]) < 1.5


def test_any_landmarker_can_stand_in(samples):
    class Known:
        def find(self, image):
            return [facegan.Detection(samples[1].landmarks[:, :2])]

    (face,) = facegan.Reconstructor.from_pretrained(device="cpu", landmarker=Known())(samples[1].image)
    assert nme(face.landmarks[:, :2], samples[1].landmarks[:, :2]) < 1.5


def test_confidence_falls_as_the_face_is_hidden(reconstructor, portrait):
    (clear,), hidden = reconstructor(portrait), portrait.copy()
    hidden[112:, :] = 90
    rough = facegan.Detection(clear.landmarks[:, :2], error_mm=8)
    seen, guessed = reconstructor.estimator([(portrait, rough), (hidden, rough)])
    assert guessed.error_mm > 1.2 * seen.error_mm and guessed.confidence < seen.confidence


def test_the_half_sphere_model_loads_too(make_settings, portrait, tmp_path):
    Checkpoint(Generator(make_settings("experiment=paper").model), frozenset()).save(tmp_path / "model.safetensors")
    (face,) = facegan.Reconstructor.from_pretrained(tmp_path, "cpu")(portrait)
    face.save("face.glb")
    assert face.vertices.shape == (6833, 3) and face.landmarks.shape == (68, 3)
    with pytest.raises(facegan.InputError, match="half sphere"):
        face.save("face.glb", morph_targets=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"checkpoint": "absent"}, "no such checkpoint"), ({"device": "tpu"}, "tpu"), ({"landmarker": "x"}, "mediapipe")],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(facegan.InputError, match=message):
        facegan.Reconstructor.from_pretrained(**arguments)


@pytest.mark.real_data
def test_a_skull_on_a_shirt_is_not_a_second_face(reconstructor, real_data):
    frames = list(Video(real_data / "video" / "asl" / "no.mkv"))
    assert [len(reconstructor(frames[number].image)) for number in (27, 29, 30, 63)] == [1] * 4
