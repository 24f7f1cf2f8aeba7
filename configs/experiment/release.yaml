# @package _global_
# The shipped model's dense stage, on the shipped first stage or, with first_stage=, on a run of experiment=first_stage.
# Needs data.root, ICT-FaceKit's FaceXModel folder. Without data.skins, a folder of portraits, the renders are plain.
defaults:
  - override /data: ict
  - override /model: release
  - override /loss: dense
  - override /optimizer: muon

name: release
first_stage: release
max_steps: 8000
batch_size: 16
landmark_noise_mm: 0.8
validation_photos: 250
augmentation_probability: 0.6
model:
  freeze_first_stage: true
data:
  render_size: 360
  renders: 16000  # at 560 kB each
landmark_source:
  detected: 0.6
  box: 0.22
optimizer:
  lr: 3.0e-3
  weight_decay: 0.03
  warmup_steps: 100
trainer:
  val_check_interval: 1000
  log_every_n_steps: 50
