"""Training a generator that has a locator."""

import math
from dataclasses import asdict, replace

import pytest
import torch
from omegaconf import OmegaConf

from facegan.networks.checkpoint import Checkpoint
from facegan.networks.generator import Generator
from facegan.training import run
from facegan.training.batches import TrainingBatches
from facegan.training.locating import locating_losses
from facegan.training.module import ReconstructionGAN
from facegan.training.run_folder import resumed_config
from facegan.training.summary import describe_run, report_sweep


@pytest.fixture
def module_and_batch(make_settings, locating):
    settings = make_settings(*locating, "starts.detected=0", "starts.box=0", "model.blocks=1", "model.locator=16")
    batch = TrainingBatches(settings.data.open("train"), settings).batch(0)
    return ReconstructionGAN(Generator(settings.model), settings), batch


def test_each_locating_loss_is_least_at_the_truth(module_and_batch):
    module, batch = module_and_batch
    generator, result = module.generator, module(batch)
    points, side = generator.to_unit(batch.true_landmarks), result.located.heat.shape[-1]

    def score(name, batch=batch, after=result.after, **seen):
        changed = replace(result, after=after, located=result.located._replace(**seen))
        return locating_losses(generator, changed, batch)[name].item()

    def heat(points):
        across, down = ((points[..., :2, None] + 0.5) * (side - 1) - torch.arange(side)).square().unbind(2)
        return (-down[..., None] - across[..., None, :]).flatten(2).log_softmax(2).unflatten(2, (side, side))

    off = points + torch.tensor([0.03, 0.04, 0.15])  # 9.5 mm across the image, and three times that in depth
    assert score("located", points=points) < 1e-3 and score("located", points=off) == pytest.approx(19, rel=1e-3)
    assert score("heat", heat=heat(points)) < min(score("heat", heat=heat(p)) for p in (off, points[..., [1, 0]]))
    errors = torch.tensor([9.5, 28.5]).log().expand(2, 68, 2)
    low, right, high = (score("calibration", points=off, log_error=errors + math.log(k)) for k in (0.8, 1, 1.25))
    assert low > right < high
    true_shape = batch.vertices[:, : result.after[-1].shape[1]]
    assert score("shape", after=[3 * true_shape + 7]) < 1e-2 < 1 < score("shape")
    assert score("expression", expected=result.located.expected + 1) > score("expression") > 0
    assert score("expression", batch._replace(expression=batch.expression * torch.nan)) == 0


def test_the_locator_learns_to_find_landmarks_that_it_was_given_badly(module_and_batch):
    module, batch = module_and_batch
    batch = batch._replace(landmarks=batch.landmarks + 6, error_mm=torch.full((2,), 20.0))
    (optimiser,), history = module.configure_optimizers(), []
    for _ in range(30):
        module.zero_grad()
        history.append(module.compute_gradients(batch))
        module.prepare_update([optimiser], 0)
        optimiser.step()
    assert all(history[-1][name] < 0.5 * history[0][name] for name in ("located", "vertex"))


def test_the_release_experiment_trains_with_the_landmarker_in_a_worker(make_settings, locating, aflw_folder, tmp_path):
    mix = ["+data@mix=aflw2000", f"mix.root='{aflw_folder}'"]
    settings = make_settings(*locating, *mix, "max_steps=3", "validation_photos=4", "trainer.workers=1", "run_dir=run")
    outcome = run.train(settings)
    assert outcome.skipped == 0 and "landmarks detected" in describe_run(outcome, settings)
    assert set.union(*settings.mix.open("train").fingerprints()) < Checkpoint.load("run").trained_on

    assert report_sweep([([], outcome)], tmp_path).title == "Validation errors, landmarks detected"
    table = report_sweep([([], outcome), ([], replace(outcome, landmarks="given"))], tmp_path)
    assert table.title == "Validation errors" and list(table.columns[-1].cells) == ["detected", "given"]


def test_init_release_starts_from_the_shipped_model(make_settings):
    small = ["max_steps=1", "batch_size=2", "validation_photos=2", "trainer.workers=0", "trainer.accelerator=cpu"]
    settings = make_settings("experiment=release", "data=synthetic", "init=release", "run_dir=run", *small, tiny=False)
    outcome, shipped, trained = run.train(settings), Checkpoint.load("release"), Checkpoint.load("run")
    assert shipped.trained_on <= trained.trained_on and outcome.skipped == 0
    before, after = (dict(checkpoint.generator.named_parameters()) for checkpoint in (shipped, trained))
    assert 0 < max((before[name] - after[name]).abs().max() for name in before) < 1e-3
    assert resumed_config(OmegaConf.create(asdict(settings) | {"resume": "run"}), ["init"]).init == "release"
