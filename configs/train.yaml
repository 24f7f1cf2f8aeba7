defaults:
  - _self_
  - data: synthetic
  - model: small
  - loss: face
  - logger: csv
  - experiment: quick
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: train
run_dir: ???  # optional: a new folder under runs/ if left out
resume: null  # a run's folder
init: null  # a checkpoint whose generator to start from, or `release`
pretrained: true  # without init, start the backbone from ImageNet weights
seed: 0
max_steps: 1000  # batches
batch_size: 16  # in all, split among the devices
landmark_noise_mm: 0.5  # mean spread of the errors added to training landmarks
validation_photos: 128  # at most
roughen: 0.0  # the share of the photos that get uneven light, texture, contrast and softness
mix_share: 0.5  # of each batch, from the second data set `mix`, as in +data@mix=synthetic

starts:  # shares of the training landmarks that are not the true ones
  detected: 0.0  # as the default landmarker gives them; above 0, validation uses these too
  box: 0.0  # as its detector's box alone suggests them

optimiser:
  rate: 3.0e-3
  backbone_rate: 3.0e-4
  discriminator_rate: 1.0e-3
  warmup_steps: 20
  clip_norm: 10.0

trainer:
  accelerator: auto  # or cpu, cuda
  devices: 1  # GPUs, or CPU processes, on each node
  nodes: 1  # above 1, start it with srun or torchrun
  precision: auto  # or float32, bfloat16
  workers: null  # processes that prepare batches; null is one per four cores on a CPU, and up to 16 per GPU
  validate_every: 200  # steps; each validation saves the run
  log_every: 10
  max_minutes: null

logger:  # for logger=wandb
  project: facegan
  entity: null
  offline: false

hydra:
  output_subdir: null
  run:
    dir: ${oc.select:run_dir,'runs/${name}/${now:%Y-%m-%d_%H-%M-%S_%f}'}
  sweep:
    dir: ${oc.select:run_dir,'runs/sweep/${now:%Y-%m-%d_%H-%M-%S_%f}'}
  help:
    app_name: facegan.train
