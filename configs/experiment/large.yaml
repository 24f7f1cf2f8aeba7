# @package _global_
# The shipped `large` model's dense stage. It needs what experiment=release needs.
defaults:
  - release
  - override /model: large

name: large
max_steps: 10000
augmentation_probability: 0.15
data:
  renders: 23000  # at 1 MB each
  encoder: ${model.encoder}
optimizer:
  lr: 2.5e-3
  weight_decay: 0.05
