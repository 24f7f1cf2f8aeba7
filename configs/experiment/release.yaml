# @package _global_
# The shipped model, sized for one large GPU and 16 cores. It starts from the shipped first stage or, with
# first_stage=, from a run of experiment=first_stage.
# Needs data.root, ICT-FaceKit's FaceXModel folder. Without data.skins, a folder of portraits, the renders are plain.
defaults:
  - override /data: ict
  - override /model: release
  - override /loss: release
  - override /optimizer: muon

name: release
first_stage: release
max_steps: 12000
batch_size: 128
landmark_noise_mm: 0.8
validation_photos: 250
augmentation_probability: 0.7
data:
  render_size: 320
  renders: 80000  # at 450 kB each
landmark_source:
  detected: 0.55
  box: 0.25
optimizer:
  lr: 3.0e-3
  backbone_lr: 4.0e-4
  weight_decay: 0.03
  warmup_steps: 100
trainer:
  val_check_interval: 2000
  log_every_n_steps: 50
