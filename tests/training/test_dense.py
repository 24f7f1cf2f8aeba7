"""Training a generator that has a dense stage."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import default_collate

from facegan.data.crop import Crop
from facegan.data.encoded import crop_for_training, with_features
from facegan.data.examples import make_example
from facegan.data.skins import skin_maps
from facegan.data.synthetic import as_sample
from facegan.errors import InputError
from facegan.facemodel.head import load_head_model
from facegan.facemodel.render.portrait import Realism, render_portrait
from facegan.landmarks.protocol import Detection
from facegan.losses import dense
from facegan.networks.checkpoint import Checkpoint
from facegan.networks.generator import GeneratorSettings
from facegan.networks.superposition import superpose
from facegan.training import ReconstructionGAN, run

SETTINGS = GeneratorSettings(image_size=98, locator=8, dense=16, widths=[8, 8], freeze_first_stage=True)
REALISM = Realism(soft_light_share=1, perspective=True)


def rendered(seed, realism=REALISM):
    return as_sample("", render_portrait(load_head_model(), np.random.default_rng(seed), 128, realism=realism))


def as_batch(samples, size=SETTINGS.image_size):
    detections = [Detection(sample.landmarks[:, :2] + 2, 4.0) for sample in samples]
    return default_collate(
        [make_example(s, d, Crop.around(d.points, size)) for s, d in zip(samples, detections, strict=True)]
    )


def test_the_truth_without_perspective_is_the_face_that_an_orthographic_camera_shows():
    near, far = as_batch([rendered(3)]), as_batch([rendered(3, Realism())])
    assert near.focal_px.isfinite() and far.focal_px.isinf()
    truth = dense.true_shape(far, 446)
    as_seen, undone = (superpose(mesh, truth) - truth for mesh in (near.vertices[:, :446], dense.true_shape(near, 446)))
    assert undone.norm(dim=2).mean() < 0.25 * as_seen.norm(dim=2).mean()


def test_every_part_learns_but_the_frozen_first_stage():
    module, batch = ReconstructionGAN(SETTINGS), as_batch([rendered(seed) for seed in (0, 1)])
    before = {name: tensor.clone() for name, tensor in module.generator.state_dict().items()}
    optimizer, history = torch.optim.Adam([p for p in module.parameters() if p.requires_grad], 5e-3), []
    for _ in range(40):
        optimizer.zero_grad()
        loss, values = module.compute_losses(batch)
        loss.backward()
        optimizer.step()
        history.append(values)
    falling = ("points", "fit", "mask", "dense_expression", "conditional_expression")
    assert all(history[-1][name] < 0.75 * history[0][name] for name in falling)
    changed = {name for name, tensor in module.generator.state_dict().items() if not tensor.equal(before[name])}
    assert {name.split(".")[0] for name in changed} == {"dense", "blocks"}


def test_dense_losses_name_the_setting_that_they_need():
    with pytest.raises(InputError, match=r"model\.dense"):
        ReconstructionGAN(loss="dense")


def test_stored_features_give_the_live_result_and_stay_out_of_the_checkpoint(tmp_path):
    module = ReconstructionGAN(replace(SETTINGS, encoder="dinov2_small")).eval()
    crop = crop_for_training(np.random.default_rng(0), rendered(0), SETTINGS.image_size)
    batch = as_batch(with_features([crop], "dinov2_small"))

    def context(features):
        return module(batch._replace(features=features)).dense.pyramid.maps[-1]

    with torch.no_grad():
        stored, live, blank = context(batch.features), context(torch.zeros(0)), context(0 * batch.features)
    assert (stored - live).norm() < 0.15 * (stored - blank).norm()
    module.save_generator("model.safetensors")
    assert (tmp_path / "model.safetensors").stat().st_size < 20e6
    loaded = Checkpoint.load("model.safetensors").generator.dense.encoder.network
    assert loaded.cls_token.equal(module.generator.dense.encoder.network.cls_token)


def test_the_large_experiment_grows_the_default_model(make_config):
    small = ["max_steps=2", "batch_size=2", "validation_photos=2", "num_workers=0", "trainer.accelerator=cpu"]
    plain = ["data=synthetic", "model.encoder=null", "model.dense=16"]
    assert run.train(make_config("experiment=large", *plain, *small, tiny=False))["skipped"] == 0
    shipped, trained = (Checkpoint.load(path).generator for path in ("release", "run"))
    assert trained.locator.heat.weight.equal(shipped.locator.heat.weight) and trained.dense.head.per_vertex.weight.any()


def test_a_portrait_gives_a_skin_with_dark_eyes_and_a_photo_of_no_one_is_named(tmp_path, portrait):
    (folder := tmp_path / "skins").mkdir()
    Image.fromarray(portrait).save(folder / "a.png")
    maps = skin_maps(folder, load_head_model())
    eye, cheek = maps[0, 140:150, 236:246].mean(), maps[0, 195:205, 255:265].mean()
    assert eye < -0.4 < -0.2 < cheek and not maps[0, :20].any()
    painted, skinned = (rendered(5, Realism(maps, share)) for share in (0, 1))
    assert np.array_equal(painted.vertices, skinned.vertices) and not np.array_equal(painted.image, skinned.image)
    Image.new("RGB", (64, 64)).save(folder / "wall.png")
    with pytest.raises(InputError, match=r"wall\.png shows 0 faces"):
        skin_maps(folder, load_head_model())
