import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import hydra
import numpy as np
import pytest
import torch
from hypothesis import settings as hypothesis_settings
from PIL import Image
from scipy.io import savemat
from skimage.data import astronaut

import facegan
from facegan.cli.main import main
from facegan.config import data_settings, instantiate
from facegan.data.synthetic import SyntheticFaces
from facegan.facemodel.face import FaceModel
from facegan.io.cache import cache_folder
from facegan.landmarks.model_files import models_folder

pytest_plugins = ["tests.acted_clips"]

REAL_DATA = Path(os.environ.get("FACEGAN_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data").resolve()
TINY = [
    "pretrained=false",
    "model.backbone=mobilenetv3_small_100",
    "model.image_size=65",
    "model.widths=[8,8,8,8]",
    "batch_size=2",
    "validation_photos=2",
    "num_workers=0",
    "trainer.accelerator=cpu",
    "trainer.precision=32-true",
    "trainer.log_every_n_steps=1",
    "optimizer.warmup_steps=0",
]

# Each test has a cache of its own, but these are fetched or compiled once per machine.
os.environ["FACEGAN_MEDIAPIPE"], COMPILED = str(models_folder()), cache_folder() / "compiled"
COMPILED.mkdir(parents=True, exist_ok=True)

hypothesis_settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    if item.get_closest_marker("real_data") and not REAL_DATA.is_dir():
        pytest.skip("set FACEGAN_TEST_DATA to a folder that holds AFLW2000-3D as aflw2000-3d/")


@pytest.fixture(autouse=True)
def seeded_and_isolated(tmp_path, tmp_path_factory, monkeypatch):
    torch.manual_seed(0)
    cache = tmp_path_factory.mktemp("cache")
    (cache / COMPILED.name).symlink_to(COMPILED)
    monkeypatch.setenv("FACEGAN_CACHE", str(cache))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    return REAL_DATA


@pytest.fixture(scope="session")
def tiny():
    """Overrides that make any experiment take a moment and need no download."""
    return TINY


@pytest.fixture(scope="session")
def make_config():
    """Composes `configs/train.yaml` with overrides."""

    def make(*overrides, tiny=True):
        with hydra.initialize_config_module("facegan.configs"):
            return hydra.compose("train", [*(TINY if tiny else []), "run_dir=run", *overrides])

    return make


@pytest.fixture(scope="session")
def make_settings(make_config):
    """The `model` and `data` settings of a config."""

    def make(*overrides, tiny=True):
        config = make_config(*overrides, tiny=tiny)
        return SimpleNamespace(model=instantiate(config, "model"), data=data_settings(config, "data"))

    return make


@pytest.fixture(scope="session")
def make_batch(make_config):
    """The first training batch of a config."""
    from facegan.data.batches import TrainingBatches
    from facegan.training.build import build_datamodule

    def make(*overrides):
        config = make_config(*overrides)
        data = build_datamodule(config)
        return TrainingBatches([data.sources[0].open("train")], data.settings, config.model.image_size).batch(0)

    return make


@pytest.fixture(scope="session")
def portrait():
    """(256, 256, 3): NASA's public-domain photo of Eileen Collins."""
    return np.ascontiguousarray(astronaut()[:256, 96:352])


@pytest.fixture(scope="session")
def reconstructor():
    return facegan.Reconstructor.from_pretrained(device="cpu")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the `facegan` command in this process. Returns its status, its output and its errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["facegan", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        status, (output, errors) = stop.value.code or 0, capsys.readouterr()
        return (1, output, errors + status) if isinstance(status, str) else (status, output, errors)

    return run


@pytest.fixture(scope="session")
def face_model():
    return FaceModel.embedded()


@pytest.fixture(scope="session")
def samples():
    faces = SyntheticFaces("test", 128)
    return [faces[index] for index in range(14)]


@pytest.fixture(scope="session")
def aflw_original(tmp_path_factory, samples):
    folder = tmp_path_factory.mktemp("aflw")
    for index, sample in enumerate(samples):
        Image.fromarray(sample.image).save(folder / f"image{index:05d}.jpg", quality=95)
        points = (sample.landmarks + np.array([1, 1, 0])) * [1, 1, -1]
        pose = [[0, np.radians(sample.yaw), 0, 0, 0, 0, 1]]
        savemat(folder / f"image{index:05d}.mat", {"pt3d_68": points.T, "Pose_Para": pose})
    return folder


@pytest.fixture
def aflw_folder(aflw_original, tmp_path):
    """Renders in AFLW2000-3D's layout, free to be changed."""
    return shutil.copytree(aflw_original, tmp_path / "photos é (1)")


@pytest.fixture(scope="session")
def assert_same_function():
    def check(fast, plain, inputs, tolerance=1e-4):
        torch.testing.assert_close(fast, plain, rtol=tolerance, atol=tolerance)
        direction = torch.randn_like(plain)
        ours, theirs = (torch.autograd.grad(result, inputs, direction, retain_graph=True) for result in (fast, plain))
        for own, reference in zip(ours, theirs, strict=True):
            assert reference.abs().max() > 0
            torch.testing.assert_close(own, reference, rtol=0, atol=tolerance * float(reference.abs().max()))

    return check


class Glb:
    """A GLB file's one mesh and animation, read as the glTF specification says."""

    def __init__(self, path):
        content = Path(path).read_bytes()
        length = int.from_bytes(content[12:16], "little")
        self.tree, self._binary = json.loads(content[20 : 20 + length]), content[28 + length :]
        (self.mesh,) = self.tree["meshes"]

    def posed(self, weights):
        (primitive,) = self.mesh["primitives"]
        targets = zip(weights, primitive.get("targets", []), strict=True)
        base = self._array(primitive["attributes"]["POSITION"])
        return base + sum(weight * self._array(target["POSITION"]) for weight, target in targets)

    def track(self, path):
        """The times and the values of the channel that animates `path`."""
        (animation,) = self.tree["animations"]
        (channel,) = (own for own in animation["channels"] if own["target"]["path"] == path)
        times, values = (self._array(animation["samplers"][channel["sampler"]][key]) for key in ("input", "output"))
        return times[:, 0], values.reshape(len(times), -1)

    def _array(self, index):
        accessor = self.tree["accessors"][index]
        width = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}[accessor["type"]]
        if not (sparse := accessor.get("sparse")):
            return self._view(accessor, "<f4").reshape(-1, width)
        values = np.zeros((accessor["count"], width))
        values[self._view(sparse["indices"], "<u2")] = self._view(sparse["values"], "<f4").reshape(-1, width)
        return values

    def _view(self, holder, kind):
        view = self.tree["bufferViews"][holder["bufferView"]]
        return np.frombuffer(self._binary[view["byteOffset"] :][: view["byteLength"]], kind)


@pytest.fixture(scope="session")
def read_glb():
    return Glb
