# @package _global_
# The shipped model, trained on with real photos mixed with renders.
# Needs data.root, and mix.root: ICT-FaceKit's FaceXModel folder.
defaults:
  - first_stage
  - /data@mix: ict
  - override /data: aflw2000
  - override /model: release
  - override /loss: release

name: finetune
init: release
max_steps: 500
batch_size: 16
mix_share: 0.5
mix:
  render_size: 360
  renders: 4000
optimizer:
  lr: 6.0e-4
  backbone_lr: 4.0e-4
  warmup_steps: 20
trainer:
  val_check_interval: 250
