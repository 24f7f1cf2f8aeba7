# @package _global_
# The shipped `large` model. It needs what experiment=release needs.
# On a CPU, add data.encoder=dinov2_small, which keeps the encoder's features with the renders.
defaults:
  - release
  - override /model: large

name: large
