"""Learning from photos and videos that have no labels."""

import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from facegan import InputError, losses
from facegan.facemodel.head import load_head_model
from facegan.facemodel.render.portrait import Acting, render_portrait
from facegan.io.video import write_video
from facegan.networks.checkpoint import Checkpoint
from facegan.networks.superposition import superpose
from facegan.training import run, unlabelled
from facegan.training.unlabelled import UnlabelledPeople


def photo(seed, yaw):
    acting = Acting(np.zeros(52, np.float32), (yaw, 0, 0), np.zeros(3, np.float32), glasses=False)
    return render_portrait(load_head_model(), np.random.default_rng(seed), 256, acting=acting).image


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    """One person's folder, with a damaged photo and one of a wall."""
    (folder := tmp_path_factory.mktemp("album") / "ann").mkdir()
    for yaw in (0, 30, -35):
        Image.fromarray(photo(1, yaw)).save(folder / f"{yaw}.png")
    Image.new("RGB", (99, 99)).save(folder / "wall.png")
    (folder / "cut.jpg").write_bytes(b"\xff\xd8")
    return folder.parent


@pytest.fixture(scope="module")
def labelled(album):
    return UnlabelledPeople(album, "release", "train")


def test_a_persons_photos_share_one_shape_and_bad_files_are_named(labelled):
    assert len(labelled) == 3 and len({sample.subject for sample in labelled}) == 1
    assert sorted("wall" in line or "cut.jpg" in line for line in labelled.skipped) == [True, True]
    meshes = torch.tensor(np.array([sample.vertices / sample.pixels_per_mm for sample in labelled]))
    assert (superpose(meshes, meshes[0]) - meshes[0]).norm(dim=2).mean() < 2  # expression and perspective differ
    assert len(pickle.loads(pickle.dumps(labelled))) == 3


def test_the_photometric_loss_is_least_where_the_mesh_lies_over_the_face(labelled):
    image, vertices, texture = (
        torch.tensor(getattr(labelled[1], name))[None] for name in ("image", "vertices", "texture")
    )
    shifts = torch.tensor([[0, 0, 0], [4, 0, 0], [-4, 0, 0], [0, 4, 0], [0, -4, 0]])
    values = [losses.photometric(image.permute(0, 3, 1, 2), vertices + shift, texture) for shift in shifts]
    assert np.argmin(values) == 0
    assert losses.photometric(image.permute(0, 3, 1, 2), vertices, texture * torch.nan) == 0


def test_a_video_gives_several_views_of_its_person():
    Path("films").mkdir()
    with write_video(Path("films/a.mp4"), Fraction(25)) as add:
        for number, yaw in enumerate(range(-20, 21, 5)):
            add(photo(1, yaw), number / 25)
    people = UnlabelledPeople("films", "release", "train")
    assert len({sample.subject for sample in people}) == 1 and np.ptp([sample.yaw for sample in people]) > 20


def test_the_experiment_trains_the_shipped_model_on(make_config, album):
    small = ["max_steps=2", "batch_size=2", "num_workers=0", "trainer.accelerator=cpu", f"data.root={album}"]
    assert run.train(make_config("experiment=adapt", *small, tiny=False))["skipped"] == 0
    shipped, adapted = Checkpoint.load("release"), Checkpoint.load("run")
    change = adapted.generator.dense.head.per_vertex.weight - shipped.generator.dense.head.per_vertex.weight
    assert 0 < change.abs().max() < 0.01 and len(adapted.trained_on - shipped.trained_on) == 5


def test_folders_that_it_cannot_use_are_refused_by_cause(album, monkeypatch):
    Path("empty").mkdir()
    for root, cause in ((None, "must be a folder"), ("empty", "no photos or videos")):
        with pytest.raises(InputError, match=cause):
            UnlabelledPeople(root, "release", "train")
    with pytest.raises(InputError, match="no truth"):
        UnlabelledPeople(album, "release", "test")
    monkeypatch.setattr(unlabelled, "MAX_FILES", 4)
    with pytest.raises(InputError, match="more than 4"):
        UnlabelledPeople(album, "release", "train")
