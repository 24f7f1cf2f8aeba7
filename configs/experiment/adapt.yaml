# @package _global_
# Trains a shipped model on with your own unlabelled photos and videos. Needs data.root.
# For the larger one, add init=large model=large.
defaults:
  - override /data: unlabelled
  - override /model: release
  - override /loss: adapt
  - override /optimizer: adamw

name: adapt
init: release
max_steps: 400
batch_size: 16
landmark_noise_mm: 0.8
augmentation_probability: 0.5
model:
  freeze_first_stage: true
  temper_in_training: true
landmark_source:
  detected: 0.7
  box: 0.13
optimizer:
  lr: 3.0e-4
  weight_decay: 0.0
trainer:
  val_check_interval: 100
