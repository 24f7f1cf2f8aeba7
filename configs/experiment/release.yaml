# @package _global_
# The shipped model. Needs data.root, ICT-FaceKit's FaceXModel folder.
defaults:
  - override /data: ict
  - override /model: release
  - override /loss: release

name: release
max_steps: 9500
batch_size: 32
landmark_noise_mm: 0.8
validation_photos: 250
roughen: 0.85
starts:
  detected: 0.6
  box: 0.17
optimiser:
  rate: 2.0e-3
  backbone_rate: 1.0e-3
  warmup_steps: 100
trainer:
  validate_every: 500
  log_every: 50
