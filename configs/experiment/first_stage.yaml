# @package _global_
# The first stage of both shipped models: backbone and landmark head.
# Needs data.root, ICT-FaceKit's FaceXModel folder.
defaults:
  - override /data: ict
  - override /model: first_stage
  - override /loss: first_stage

name: first_stage
max_steps: 9500
batch_size: 32
landmark_noise_mm: 0.8
validation_photos: 250
augmentation_probability: 0.85
landmark_source:
  detected: 0.6
  box: 0.17
optimizer:
  lr: 2.0e-3
  backbone_lr: 1.0e-3
  warmup_steps: 100
trainer:
  val_check_interval: 500
  log_every_n_steps: 50
