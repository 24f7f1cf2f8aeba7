import csv
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from facegan.errors import InputError
from facegan.networks.checkpoint import Checkpoint
from facegan.training import module as module_file
from facegan.training import run
from facegan.training.datamodule import TrainingBatches


def train(settings, run_dir):
    """Resumes if the folder is there."""
    return run.train(replace(settings, run_dir=str(run_dir), resume=str(run_dir) if run_dir.exists() else None))


def resume_state(run_dir):
    return torch.load(Path(run_dir) / "last.ckpt", weights_only=True)


def metrics(run_dir):
    return list(csv.DictReader((Path(run_dir) / "metrics.csv").read_text().splitlines()))


def spoil_batches(monkeypatch, steps, spoil):
    clean = TrainingBatches.batch
    monkeypatch.setattr(
        TrainingBatches, "batch", lambda self, s: spoil(clean(self, s)) if s in steps else clean(self, s)
    )


def test_max_steps_counts_batches_and_each_validation_leaves_its_files(make_settings):
    outcome = train(make_settings("max_steps=5", "trainer.validate_every=2"), Path("run"))
    for optimiser in resume_state("run")["optimizer_states"]:
        assert {int(state["step"]) for state in optimiser["state"].values()} == {5}
    assert len(resume_state("run")["optimizer_states"]) == 2
    assert [row["step"] for row in metrics("run") if row["val/error_mm"]] == ["0", "2", "4", "5"]
    assert [row["step"] for row in metrics("run") if row["train/discriminator"]] == list("12345")
    assert len(list(Path("run/previews").glob("*.png"))) == len(list(Path("run/previews").glob("*.obj"))) == 4
    assert outcome.picture.name == "step_000005.png"


def test_the_face_template_learns(make_settings):
    settings = make_settings(
        "max_steps=60", "batch_size=4", "validation_photos=8", "model.blocks=1", "model.widths=[64]"
    )
    outcome = train(settings, Path("run"))
    assert outcome.latest["error_mm"] < 0.93 * outcome.first["error_mm"]


def test_the_half_sphere_learns_without_a_discriminator(make_settings):
    settings = make_settings(
        "experiment=paper_no_discriminator", "model.blocks=2", "max_steps=40", "optimiser.rate=0.01"
    )
    outcome = train(settings, Path("run"))
    assert outcome.latest["error_mm"] < 0.7 * outcome.first["error_mm"]
    assert len(resume_state("run")["optimizer_states"]) == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda batch: batch._replace(vertices=batch.vertices * torch.nan),
        lambda batch: batch._replace(landmarks=batch.landmarks * torch.inf),
        lambda batch: batch._replace(landmarks=batch.landmarks * 0),
    ],
    ids=["NaN truth", "infinite landmarks", "collapsed landmarks"],
)
def test_a_bad_batch_never_reaches_the_weights(make_settings, monkeypatch, spoil):
    train(make_settings("max_steps=1"), Path("run"))
    before = resume_state("run")
    spoil_batches(monkeypatch, {1}, spoil)
    train(make_settings("max_steps=2"), Path("run"))
    after = resume_state("run")
    assert (after["global_step"], after["state_dict"]["skipped"]) == (2, 1)
    for name, tensor in after["state_dict"].items():
        assert tensor.isfinite().all()
        if name.endswith(("weight", "bias")):
            assert torch.equal(tensor, before["state_dict"][name])


def test_degenerate_triangles_leave_the_weights_finite(make_settings, monkeypatch):
    spoil_batches(monkeypatch, {0, 1}, lambda batch: batch._replace(vertices=(batch.vertices / 12).round() * 12))
    for experiment in ("quick", "paper"):
        train(make_settings(f"experiment={experiment}", "max_steps=2"), Path(experiment))
        state = resume_state(experiment)["state_dict"]
        assert state["skipped"] == 0 and all(tensor.isfinite().all() for tensor in state.values())


def test_endless_bad_batches_stop_the_run(make_settings, monkeypatch):
    monkeypatch.setattr(module_file, "MAX_SKIPPED_IN_A_ROW", 3)
    spoil_batches(monkeypatch, range(9), lambda batch: batch._replace(vertices=batch.vertices * torch.nan))
    with pytest.raises(InputError, match="3 batches in a row"):
        train(make_settings("max_steps=9"), Path("run"))


def test_a_time_limit_ends_with_a_validation_and_resumes_to_the_same_end(make_settings):
    train(make_settings("max_steps=5", "trainer.validate_every=2"), Path("whole"))
    stopped = train(make_settings("max_steps=5", "trainer.validate_every=2", "trainer.max_minutes=0.0001"), Path("run"))
    assert stopped.steps == 1 and stopped.picture.exists()
    train(make_settings("max_steps=5", "trainer.validate_every=2"), Path("run"))
    torch.testing.assert_close(resume_state("run")["state_dict"], resume_state("whole")["state_dict"], rtol=0, atol=0)
    assert [row["step"] for row in metrics("run") if row["val/error_mm"]] == ["0", "1", "2", "4", "5"]


def test_init_keeps_the_record_of_what_was_trained_on(make_settings, aflw_folder):
    first = train(make_settings("max_steps=1", "data=aflw2000", f"data.root='{aflw_folder}'"), Path("first"))
    train(make_settings("max_steps=1", "init=first"), Path("second"))
    assert first.truth == "fitted"
    assert Checkpoint.load("first").trained_on < Checkpoint.load("second").trained_on
    with pytest.raises(InputError, match=r"model\.blocks=2"):
        train(make_settings("init=first", "model.blocks=3"), Path("third"))


def test_a_photo_spoilt_during_a_run_and_met_in_a_worker_is_still_one_line(make_settings, aflw_folder, monkeypatch):
    settings = make_settings("data=aflw2000", f"data.root='{aflw_folder}'", "trainer.workers=1", "max_steps=20")
    photo = aflw_folder / f"{settings.data.open('train')[0].name}.jpg"
    monkeypatch.setattr(module_file.ReconstructionGAN, "on_fit_start", lambda _: photo.write_bytes(b""))
    with pytest.raises(InputError, match=r"^[^\n]*\.jpg can't be read[^\n]*$"):
        train(settings, Path("run"))


def test_resuming_reads_its_checkpoint_once(make_settings, monkeypatch):
    train(make_settings("max_steps=1"), Path("run"))
    load, reads = torch.load, []
    monkeypatch.setattr(torch, "load", lambda path, **options: reads.append(path) or load(path, **options))
    assert train(make_settings("max_steps=2"), Path("run")).steps == 2
    assert len(reads) == 1
