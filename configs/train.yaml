defaults:
  - _self_
  - data: synthetic
  - model: small
  - loss: face
  - optimizer: adam
  - discriminator_optimizer: adam
  - scheduler: cosine
  - trainer: default
  - callbacks: default
  - logger: csv
  - experiment: quick
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: train
run_dir: ???  # optional: a new folder under runs/ if left out
resume: null  # a run's folder
init: null  # a checkpoint whose generator to start from, or `release`
first_stage: null  # without init, a checkpoint to take only the backbone, landmark head and face model from
pretrained: true  # without either, start the backbone from timm's pretrained weights
seed: 0
max_steps: 1000  # optimiser steps
batch_size: 16  # on all devices together
num_workers: null  # for each device; null is one per four cores on a CPU, and up to 16 per GPU
validation_photos: 128  # at most
landmark_noise_mm: 0.5  # mean spread of the noise added to the input landmarks
augmentation_probability: 0.0  # that a photo gets uneven light, texture, contrast and blur
mix_share: 0.5  # of each batch, from the second data set `mix`, as in +data@mix=synthetic
optimized_metric: val/error_mm  # what a run returns to a sweeper

landmark_source:  # shares of the input landmarks; the rest are the true ones with noise
  detected: 0.0  # from the default landmarker; above 0, validation uses these too
  box: 0.0  # from its detector's box alone

optimizer:  # the optimizer= group adds the optimiser's own arguments
  backbone_lr: null  # null is a tenth of lr
  warmup_steps: 20

callbacks:  # the callbacks= group adds to this
  last_checkpoint:
    _target_: facegan.training.callbacks.LastCheckpoint
    dirpath: ${run_dir}

module:
  _target_: facegan.training.ReconstructionGAN
  backbone_lr: ${optimizer.backbone_lr}

datamodule:
  _target_: facegan.training.FaceDataModule
  batch_size: ${batch_size}
  seed: ${seed}
  validation_photos: ${validation_photos}
  landmark_noise_mm: ${landmark_noise_mm}
  augmentation_probability: ${augmentation_probability}
  detected_share: ${landmark_source.detected}
  box_share: ${landmark_source.box}
  mix_share: ${mix_share}

hydra:
  output_subdir: null
  run:
    dir: ${oc.select:run_dir,'runs/${name}/${now:%Y-%m-%d_%H-%M-%S_%f}'}
  sweep:
    dir: ${oc.select:run_dir,'runs/sweep/${now:%Y-%m-%d_%H-%M-%S_%f}'}
  callbacks:
    sweep_summary:
      _target_: facegan.cli.sweep.SweepSummary
  help:
    app_name: facegan.train
