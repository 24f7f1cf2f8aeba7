# model=first_stage, then a narrow dense stage that sees twice the resolution.
defaults:
  - first_stage

image_size: 226
widths: [32, 16]
offset_mm: 1.0
landmark_iterations: 1
dense: 64
dense_channels: [16, 32, 64]
dense_iterations: 1
temperature: 5.0
encoder: null
freeze_first_stage: false
temper_in_training: false
