# model=release with a wider dense stage, which takes two steps and also sees a frozen DINOv2.
defaults:
  - release

widths: [32, 24]
dense: 128
dense_channels: [32, 48, 128]
dense_iterations: 2
encoder: dinov2_small
freeze_first_stage: true
temperature: 3.0
